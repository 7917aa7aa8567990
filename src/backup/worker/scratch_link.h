#pragma once

#include <thread>

#include "backup/streams.h"
#include "protocol/restore_channel.h"
#include "protocol/worker.h"

namespace etcdop::backup {

using namespace protocol;

// A worker's end of the connection to a scratch server. Nothing here grows with the database.
class ScratchLink {
 public:
  static Result<ScratchLink> to_pod(const ScratchPod& pod, const std::stop_token& stop);
  static Result<ScratchLink> to_thread(const std::stop_token& stop);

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
