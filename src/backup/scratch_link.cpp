#include "backup/scratch_link.h"

#include <sys/socket.h>

#include <array>
#include <format>

#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

// Its container may have started a moment ago.
constexpr Duration kTimeToListen = 30s;

Result<RestoreChannel> greet(FileDescriptor socket, const std::string& fingerprint, const std::string& token) {
  auto channel = TRY(RestoreChannel::offer(std::move(socket), fingerprint, kScratchGreeting));
  RETURN_IF_ERROR(send_message(channel, token));
  return channel;
}

class Holder : public store::Store {
 public:
  Holder(ScratchPod pod, std::stop_token stop) : pod_(std::move(pod)), stop_(std::move(stop)) {}

  Result<> put(const std::string& /*key*/, const store::Labels& /*labels*/, const Source& source) override {
    return TRY(ScratchLink::to_pod(pod_, stop_)).save(source);
  }
  Result<> get(const std::string& /*key*/, const Sink& sink) override {
    return TRY(ScratchLink::to_pod(pod_, stop_)).fetch(sink);
  }
  Result<> create_bucket() override { return {}; }
  Result<store::Labels> labels(const std::string& /*key*/) override { return {}; }
  Result<std::vector<store::Object>> list(const std::string& /*prefix*/) override { return {}; }
  Result<> remove(const std::string& /*key*/) override { return fail(Code::Unsupported, "it goes with its pod"); }

 private:
  ScratchPod pod_;
  std::stop_token stop_;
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

Result<ScratchLink> ScratchLink::to_pod(const ScratchPod& pod, const std::stop_token& stop) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeToListen;
  auto socket = dial(pod.address, pod.port);
  while (!socket && std::chrono::steady_clock::now() < deadline && pause_for(20ms, stop))
    socket = dial(pod.address, pod.port);
  auto channel = std::move(socket).and_then(
      [&](FileDescriptor open) { return greet(std::move(open), pod.fingerprint, pod.token); });
  if (channel) return ScratchLink("scratch pod " + pod.name, {}, std::move(*channel), stop);
  return fail(Code::Unavailable,
              std::format("scratch pod {}: {}; a NetworkPolicy must let the operator reach its port {}", pod.name,
                          channel.error().message, pod.port));
}

Result<ScratchLink> ScratchLink::to_thread(Server serve, const std::stop_token& stop) {
  const Identity identity = TRY(make_identity());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail(system_error("socketpair"));
  std::jthread server(serve, FileDescriptor(ends[1]), identity.pair, pki::sha256_hex(""));
  auto channel = TRY(greet(FileDescriptor(ends[0]), identity.fingerprint, ""));
  return ScratchLink("the scratch etcd", std::move(server), std::move(channel), stop);
}

Result<> ScratchLink::use(const std::function<Result<>()>& exchange) {
  const std::stop_callback interrupt(stop_, [this] { channel_.interrupt(); });
  const Result<> done = exchange();
  if (done) return {};
  is_broken_ = true;
  if (stop_.stop_requested()) return fail(Code::Unavailable, "cancelled");
  return fail(Code::Unavailable,
              name_ + ": " + done.error().message + "; it may have been evicted, or run out of memory");
}

Result<Outcome> ScratchLink::await_outcome(const std::function<void()>& alive) {
  std::optional<Result<Outcome>> outcome;
  const auto hear = [&](const std::string& line) { outcome = decode_answer(line, [&](const Progress&) { alive(); }); };
  while (!outcome) RETURN_IF_ERROR(use([&] { return receive_message(channel_).transform(hear); }));
  return *outcome;
}

Result<Outcome> ScratchLink::ask(const char* verb, std::string_view argument, const std::function<void()>& alive) {
  RETURN_IF_ERROR(
      use([&] { return send_message(channel_, verb).and_then([&] { return send_message(channel_, argument); }); }));
  return await_outcome(alive);
}

// A snapshot that breaks off is ended like any other, so that the next can follow it.
Result<> ScratchLink::save(const Source& snapshot) {
  RETURN_IF_ERROR(use([&] { return send_message(channel_, verb::kSave); }));
  Result<> sent;
  const Result<> read =
      snapshot([&](std::string_view bytes) { return sent = use([&] { return channel_.send(bytes); }); });
  RETURN_IF_ERROR(sent);
  RETURN_IF_ERROR(use([&] { return channel_.finish(); }));
  const Result<Outcome> saved = await_outcome([] {});
  return read ? without_value(saved) : read;
}

Result<> ScratchLink::fetch(const Sink& sink) {
  RETURN_IF_ERROR(ask(verb::kSend, ""));
  Result<> taken;
  const Result<> received =
      use([&] { return channel_.receive([&](std::string_view bytes) { return taken = sink(bytes); }); });
  return taken ? received : taken;
}

std::unique_ptr<store::Store> open_holder(const ScratchPod& pod, const std::stop_token& stop) {
  return std::make_unique<Holder>(pod, stop);
}

}  // namespace etcdop::backup
