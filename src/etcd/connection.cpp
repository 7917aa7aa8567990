#include "etcd/connection.h"

#include <absl/log/globals.h>
#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/text.h"
#include "etcd/errors.h"
#include "pki/certificate.h"

namespace etcdop::etcd {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than between two health checks, unless a fleet is so large that keeping its channels would not pay.
constexpr Duration kIdleAfter = 20s;

void start_grpc() {
  [[maybe_unused]] static const bool started = [] {
    // gRPC logs each failed handshake in a format of its own, and our errors say the same.
    if (std::getenv("GRPC_VERBOSITY") == nullptr) absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
    // Never undone, or gRPC would stop and start its threads whenever no channel is open.
    grpc_init();
    return true;
  }();
}

std::shared_ptr<grpc::Channel> dial(const Target& target, int largest_message) {
  start_grpc();
  grpc::ChannelArguments arguments;
  // Connections shared between channels would carry a failed channel's back-off into its replacement.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // Pings find a dead member under a quiet watch. etcd hangs up on more than one in five seconds.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 15'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetMaxReceiveMessageSize(largest_message);

  auto credentials = grpc::InsecureChannelCredentials();
  if (const auto& tls = target.tls) {
    credentials = grpc::SslCredentials(
        {.pem_root_certs = tls->ca, .pem_private_key = tls->key, .pem_cert_chain = tls->certificate});
    if (!tls->server_name.empty()) arguments.SetSslTargetNameOverride(tls->server_name);
  }
  const char* resolver = "dns:///";
  if (pki::is_ip_address(target.address)) resolver = target.address.contains(':') ? "ipv6:" : "ipv4:";
  return grpc::CreateCustomChannel(resolver + host_and_port(target.address, target.port), credentials, arguments);
}

gpr_timespec to_grpc(Deadline deadline) {
  if (deadline == Deadline::max()) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  const auto left = std::chrono::ceil<Duration>(deadline - Clock::now());
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(left.count(), GPR_TIMESPAN));
}

Code code_of(grpc::StatusCode status) {
  switch (status) {
    case grpc::INVALID_ARGUMENT:
    case grpc::OUT_OF_RANGE:
    case grpc::FAILED_PRECONDITION:
    case grpc::RESOURCE_EXHAUSTED:
      return Code::Invalid;
    case grpc::NOT_FOUND:
      return Code::NotFound;
    case grpc::ALREADY_EXISTS:
      return Code::AlreadyExists;
    case grpc::PERMISSION_DENIED:
      return Code::Forbidden;
    case grpc::UNAUTHENTICATED:
      return Code::Unauthenticated;
    case grpc::UNIMPLEMENTED:
      return Code::Unsupported;
    case grpc::DATA_LOSS:
      return Code::Corrupt;
    default:  // the call's fate is unknown
      return Code::Unavailable;
  }
}

std::string text_of(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  if (!buffer.DumpToSingleSlice(&slice).ok()) return "";
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

// Drives one asynchronous call from the calling thread, since only that API can time out a single read.
class Stream {
 public:
  Stream(const std::shared_ptr<grpc::Channel>& channel, const Exchange& exchange, const std::string& token)
      : exchange_(exchange), deadline_(exchange.deadline) {
    if (!exchange.is_stream) context_.set_deadline(to_grpc(deadline_));
    if (!token.empty()) context_.AddMetadata("token", token);
    if (exchange.is_watch) context_.AddMetadata("hasleader", "true");
    call_ = grpc::GenericStub(channel).PrepareCall(&context_, "/etcdserverpb." + exchange.method, &queue_);
  }

  Result<> run() {
    const std::stop_callback cancel(exchange_.stop, [this] { context_.TryCancel(); });
    const Result<> received = send() ? receive() : Result<>();
    if (!received) context_.TryCancel();
    grpc::Status status;
    call_->Finish(&status, this);
    completed();
    RETURN_IF_ERROR(received);
    if (status.ok()) return {};
    if (exchange_.stop.stop_requested()) return fail(Code::Unavailable, "stopped");
    if (timed_out_ || status.error_code() == grpc::DEADLINE_EXCEEDED)
      return fail({Code::Unavailable, "no answer in time", /*timed_out=*/true});
    return fail(classify(status.error_message(), code_of(status.error_code())), status.error_message());
  }

 private:
  bool send() {
    call_->StartCall(this);
    if (!completed()) return false;
    const grpc::Slice slice(exchange_.request);
    const grpc::ByteBuffer request(&slice, 1);
    call_->Write(request, exchange_.is_watch ? grpc::WriteOptions() : grpc::WriteOptions().set_last_message(), this);
    completed();  // a server that has answered already fails the write, and its answer is still to be read
    return true;
  }

  Result<> receive() {
    while (true) {
      grpc::ByteBuffer response;
      call_->Read(&response, this);
      if (!completed(exchange_.gather)) return {};
      RETURN_IF_ERROR(exchange_.receive(text_of(response)));
      if (exchange_.is_stream)
        deadline_ = exchange_.stall_timeout ? Clock::now() + *exchange_.stall_timeout : Deadline::max();
    }
  }

  // Waits for the one operation under way, and tells whether it succeeded.
  bool completed(Duration gather = 0s) {
    void* tag = nullptr;
    bool succeeded = false;
    if (gather > 0s) {
      if (queue_.AsyncNext(&tag, &succeeded, gpr_inf_past(GPR_CLOCK_MONOTONIC)) == grpc::CompletionQueue::GOT_EVENT)
        return succeeded;
      std::this_thread::sleep_for(gather);
    }
    if (queue_.AsyncNext(&tag, &succeeded, to_grpc(deadline_)) == grpc::CompletionQueue::TIMEOUT) {
      timed_out_ = true;
      context_.TryCancel();
      queue_.Next(&tag, &succeeded);
    }
    return succeeded;
  }

  const Exchange& exchange_;
  Deadline deadline_;
  bool timed_out_ = false;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

}  // namespace

Result<> Connection::exchange(const Exchange& exchange, const std::string& token) {
  // gRPC would end the process.
  if (const auto& tls = target_.tls; tls && tls->certificate.empty() != tls->key.empty())
    return fail(Code::Invalid, "a client certificate and its key must be given together");
  const auto used = channel();
  Result<> result = Stream(used, exchange, token).run();
  // The channel may be backing off, or be talking to a node that is gone.
  if (failed_with(result, Code::Unavailable)) discard(used);
  return result;
}

std::shared_ptr<grpc::Channel> Connection::channel() {
  const std::scoped_lock lock(mutex_);
  if (!channel_ || channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE)
    channel_ = dial(target_, largest_message_);
  idle_from_ = Clock::now() + kIdleAfter;
  return channel_;
}

void Connection::hang_up_if_idle() {
  const std::scoped_lock lock(mutex_);
  if (Clock::now() >= idle_from_) channel_.reset();
}

void Connection::discard(const std::shared_ptr<grpc::Channel>& channel) {
  const std::scoped_lock lock(mutex_);
  if (channel_ == channel) channel_.reset();
}

std::string Connection::token() const {
  const std::scoped_lock lock(mutex_);
  return token_;
}

void Connection::set_token(std::string token) {
  const std::scoped_lock lock(mutex_);
  token_ = std::move(token);
}

std::shared_ptr<Connection> ConnectionCache::get(const Target& target) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(newest_first_, target, &Connection::target);
  if (found != newest_first_.end())
    newest_first_.splice(newest_first_.begin(), newest_first_, found);
  else
    newest_first_.push_front(std::make_shared<Connection>(target, largest_message_));
  auto connection = newest_first_.front();
  for (const auto& other : newest_first_)
    if (other != connection) other->hang_up_if_idle();
  if (newest_first_.size() > capacity_) newest_first_.pop_back();
  return connection;
}

std::size_t ConnectionCache::size() const {
  const std::scoped_lock lock(mutex_);
  return newest_first_.size();
}

}  // namespace etcdop::etcd
