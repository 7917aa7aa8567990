#pragma once

#include <thread>

#include "backup/streams.h"
#include "protocol/restore_channel.h"
#include "protocol/worker.h"

namespace etcdop::backup {

using namespace protocol;

// A scratch server and its caller take turns at sending messages. After the token, the caller sends a verb and then its
// argument. The server sends progress while it works, and then an outcome.
namespace verb {
inline constexpr char kSave[] = "save";           // a snapshot, in place of all that it had
inline constexpr char kStart[] = "start";         // the snapshot's minor
inline constexpr char kReplay[] = "replay";       // a segment
inline constexpr char kCount[] = "count";         // the outcome has `verified`
inline constexpr char kHash[] = "hash";           // of every key, with its value, revisions and lease
inline constexpr char kRead[] = "read";           // the outcome has a `page` of keys
inline constexpr char kSetAside[] = "set-aside";  // keeps this etcd for reading, beside the next
inline constexpr char kFinish[] = "finish";       // stops etcd, and makes a snapshot of its data
inline constexpr char kAnswer[] = "answer";       // adds to the answer to a query
inline constexpr char kSend[] = "send";           // after the outcome: that answer or snapshot, or else what was saved
}  // namespace verb

inline constexpr char kScratchGreeting[] = "scratch";

Result<> send_message(RestoreChannel& channel, std::string_view message);
Result<std::string> receive_message(RestoreChannel& channel);

// The caller's end of the connection. Nothing here grows with the database.
class ScratchLink {
 public:
  static Result<ScratchLink> to_pod(const ScratchPod& pod, const std::stop_token& stop);
  using Server = void (*)(FileDescriptor socket, const pki::KeyPair& identity, const std::string& token_hashes);
  static Result<ScratchLink> to_thread(Server serve, const std::stop_token& stop);

  // `alive` is called while the server works.
  Result<Outcome> ask(const char* verb, std::string_view argument, const std::function<void()>& alive = [] {});
  Result<> save(const Source& snapshot);
  Result<> fetch(const Sink& sink);

  // Then it is of no more use.
  [[nodiscard]] bool is_broken() const { return is_broken_; }

 private:
  ScratchLink(std::string name, std::jthread server, RestoreChannel channel, std::stop_token stop)
      : name_(std::move(name)), stop_(std::move(stop)), server_(std::move(server)), channel_(std::move(channel)) {}

  Result<> use(const std::function<Result<>()>& exchange);
  Result<Outcome> await_outcome(const std::function<void()>& alive);

  std::string name_;
  std::stop_token stop_;
  std::jthread server_;  // ends once the channel is closed
  RestoreChannel channel_;
  bool is_broken_ = false;
};

// The one object that a scratch pod holds, whatever its key.
std::unique_ptr<store::Store> open_holder(const ScratchPod& pod, const std::stop_token& stop);

}  // namespace etcdop::backup
