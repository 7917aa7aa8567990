#include "backup/worker/scratch_server.h"

#include <format>
#include <future>

#include "backup/worker/replayer.h"
#include "backup/worker/scratch_etcd.h"
#include "base/text.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

using protocol::Outcome;
using protocol::RestoreChannel;

// The operator gives up on a pod sooner.
constexpr Duration kLongestWaitForWorker = 5min;
constexpr std::size_t kLongestToken = 256;
constexpr std::int64_t kKeysAtOnce = 16;  // of up to 1.5 MiB each
constexpr std::int64_t kMostKeysAtOnce = 16'384;
constexpr std::size_t kBytesAtOnce = 4 << 20;

Result<std::string> hash_keys(const etcd::Client& client, const std::stop_token& stop) {
  pki::Sha256 hash;
  etcd::KeyRange rest = etcd::KeyRange::all();
  for (std::int64_t limit = kKeysAtOnce; !stop.stop_requested();) {
    const etcd::Page page = TRY(client.range(rest, {.limit = limit, .serializable = true}));
    std::size_t bytes = 0;
    for (const etcd::KeyValue& item : page.items) {
      hash.add(std::format("{} {} {} {} {} {} ", item.key.size(), item.value.size(), item.create_revision,
                           item.mod_revision, item.version, item.lease));
      hash.add(item.key);
      hash.add(item.value);
      bytes += item.value.size();
    }
    if (!page.more) return pki::hex_encode(hash.so_far());
    rest.key = page.items.back().key + '\0';
    // etcd counts the whole range for each page, so small pages of small keys would take quadratic time.
    limit = bytes < kBytesAtOnce ? std::min(limit * 2, kMostKeysAtOnce) : std::max(limit / 2, kKeysAtOnce);
  }
  return fail(Code::Unavailable, "cancelled");
}

class ScratchServer {
 public:
  // False if the caller was not our worker.
  bool serve(FileDescriptor socket, const pki::KeyPair& identity, const std::string& token_hash) {
    auto channel = RestoreChannel::accept(std::move(socket), identity, kScratchGreeting);
    std::string token;
    const auto take = [&](std::string_view bytes) {
      token += bytes;
      return token.size() <= kLongestToken ? Result<>() : fail(Code::Invalid, "that is no token");
    };
    if (!channel || !channel->receive(take) || pki::sha256_hex(token) != token_hash) return false;
    while (answer(*channel)) {
    }
    return true;
  }

 private:
  Result<> answer(RestoreChannel& channel) {
    const std::string verb = TRY(receive_message(channel));
    if (verb == verb::kSave) return save(channel);
    const std::string argument = TRY(receive_message(channel));
    auto running = std::async(std::launch::async, [&] { return run(verb, argument); });
    // That also shows when the worker has gone.
    while (running.wait_for(500ms) == std::future_status::timeout)
      if (!send_message(channel, encode(protocol::Progress{}))) stop_.request_stop();
    const Result<Outcome> outcome = running.get();
    RETURN_IF_ERROR(send_message(channel, encode(outcome)));
    if (verb != verb::kSend || !outcome) return {};
    RETURN_IF_ERROR(snapshot_([&](std::string_view bytes) { return channel.send(bytes); }));
    return channel.finish();
  }

  // After a failure the rest is read all the same, so that the worker gets to hear the cause.
  Result<> save(RestoreChannel& channel) {
    replayer_.reset();
    client_.reset();
    stop_ = {};
    etcd_.emplace(stop_.get_token());
    snapshot_ = etcd_->saved();
    std::optional<Result<>> received;
    const Result<> saved = etcd_->save([&](const Sink& sink) {
      Result<> written;
      received = channel.receive([&](std::string_view bytes) {
        if (written) written = sink(bytes);
        return Result<>();
      });
      return written;
    });
    if (!received) received = channel.receive([](std::string_view) { return Result<>(); });
    RETURN_IF_ERROR(*received);
    return send_message(channel, encode(saved.transform([] { return Outcome{}; })));
  }

  Result<Outcome> run(const std::string& verb, const std::string& argument) {
    if (!etcd_) return fail(Code::NotFound, "the scratch pod has no snapshot");
    if (verb == verb::kSend) return Outcome{};
    if (verb == verb::kStart) client_.emplace(TRY(etcd_->start(static_cast<int>(parse_integer(argument).value_or(0)))));
    if (!client_) return fail(Code::Internal, "the scratch etcd does not run");
    return use_etcd(verb, argument).transform_error([&](const Error& error) { return etcd_->explain(error); });
  }

  Result<Outcome> use_etcd(const std::string& verb, const std::string& argument) {
    if (verb == verb::kReplay) return replay(TRY(decode_segment(argument)));
    if (verb == verb::kFinish) return finish();
    Outcome outcome{.revision = TRY(client_->status()).revision};
    if (verb == verb::kHash) outcome.sha256 = TRY(hash_keys(*client_, stop_.get_token()));
    if (verb != verb::kCount) return outcome;
    const auto page = TRY(client_->range(etcd::KeyRange::all(), {.count_only = true}));
    outcome.verified = {.revision = page.revision, .keys = page.count};
    return outcome;
  }

  Result<Outcome> replay(Segment segment) {
    if (!replayer_) replayer_.emplace(*client_, TRY(client_->status()).revision, etcd_->leases());
    for (Revision& revision : segment.revisions) {
      if (stop_.stop_requested()) return fail(Code::Unavailable, "cancelled");
      RETURN_IF_ERROR(replayer_->apply(std::move(revision), segment.lifetimes));
    }
    for (const LeaseUpdate& update : segment.lease_updates) replayer_->apply(update);
    RETURN_IF_ERROR(replayer_->confirm());
    return Outcome{.revision = replayer_->revision()};
  }

  Result<Outcome> finish() {
    const Lifetimes leases = replayer_ ? replayer_->lifetimes() : etcd_->leases();
    replayer_.reset();
    client_.reset();
    snapshot_ = TRY(etcd_->finish(leases));
    return {};
  }

  std::stop_source stop_;
  std::optional<ScratchEtcd> etcd_;
  Source snapshot_;
  std::optional<etcd::Client> client_;
  std::optional<Replayer> replayer_;
};

}  // namespace

Result<> send_message(RestoreChannel& channel, std::string_view message) {
  return channel.send(message).and_then([&] { return channel.finish(); });
}

Result<std::string> receive_message(RestoreChannel& channel) {
  std::string message;
  RETURN_IF_ERROR(channel.receive([&](std::string_view bytes) {
    message += bytes;
    return Result<>();
  }));
  return message;
}

void serve_scratch(FileDescriptor socket, const pki::KeyPair& identity, const std::string& token_hash) {
  ScratchServer().serve(std::move(socket), identity, token_hash);
}

Result<> run_scratch_pod(const pki::KeyPair& identity, const std::string& token_hash, bool holds, int port) {
  const FileDescriptor listener = TRY(protocol::listen_on(port));
  std::stop_source abandoned;
  const std::jthread timer([&](const std::stop_token& stop) {
    if (!holds && pause_for(kLongestWaitForWorker, stop)) abandoned.request_stop();
  });
  ScratchServer server;
  while (auto caller = protocol::next_caller(listener, abandoned.get_token()))
    if (server.serve(std::move(*caller), identity, token_hash) && !holds) return {};
  return fail(Code::Unavailable, "no worker has come");
}

}  // namespace etcdop::backup
