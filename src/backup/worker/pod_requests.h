#pragma once

#include <condition_variable>
#include <mutex>

#include "protocol/worker.h"

namespace etcdop::backup {

// A worker has no access to Kubernetes, so it asks the operator for a scratch pod. It has at most one at a time.
class PodRequests {
 public:
  explicit PodRequests(protocol::Reporter to_operator) : to_operator_(std::move(to_operator)) {}

  // `alive` is called while it waits.
  Result<protocol::ScratchPod> borrow(std::int64_t bytes, const std::stop_token& stop,
                                      const std::function<void()>& alive);
  void give_back() const { to_operator_({.scratch_bytes = 0}); }
  // For each line from the operator, on another thread.
  void hear(std::string_view line);

 private:
  protocol::Reporter to_operator_;
  std::mutex mutex_;
  std::condition_variable_any answered_;
  int unanswered_ = 0;  // the answer to a request that was given up still comes
  Result<protocol::ScratchPod> answer_;
};

}  // namespace etcdop::backup
