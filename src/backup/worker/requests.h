#pragma once

#include <condition_variable>
#include <mutex>

#include "protocol/worker.h"

namespace etcdop::backup {

// A worker has no access to Kubernetes, so it asks the operator. Each wait calls `alive` every second.
class Requests {
 public:
  using Alive = std::function<void()>;

  explicit Requests(protocol::Reporter to_operator) : to_operator_(std::move(to_operator)) {}

  // At most one at a time.
  Result<protocol::ScratchPod> borrow_pod(std::int64_t bytes, const std::stop_token& stop, const Alive& alive);
  void give_back_pod() const { to_operator_({.scratch_bytes = 0}); }
  // Succeeds once the status shows that snapshot, and all that was reported before.
  Result<> announce_pruning(const protocol::Outcome& newest, const std::stop_token& stop, const Alive& alive);

  // For each line from the operator, on another thread.
  void hear(std::string_view line);

 private:
  template <typename T>
  struct Answer {
    int outstanding = 0;  // the answer to a request that was given up still comes
    Result<T> last;
  };

  template <typename T>
  Result<T> ask(const protocol::Progress& request, Answer<T>& answer, const std::stop_token& stop, const Alive& alive);

  protocol::Reporter to_operator_;
  std::mutex mutex_;
  std::condition_variable_any answered_;
  Answer<protocol::ScratchPod> pod_;
  Answer<void> receipt_;
};

}  // namespace etcdop::backup
