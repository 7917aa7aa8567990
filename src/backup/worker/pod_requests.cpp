#include "backup/worker/pod_requests.h"

namespace etcdop::backup {

Result<protocol::ScratchPod> PodRequests::borrow(std::int64_t bytes, const std::stop_token& stop,
                                                 const std::function<void()>& alive) {
  std::unique_lock lock(mutex_);
  ++unanswered_;
  lock.unlock();
  to_operator_({.scratch_bytes = bytes});
  while (!stop.stop_requested()) {
    alive();
    lock.lock();
    if (answered_.wait_for(lock, stop, 1s, [this] { return unanswered_ == 0; })) return answer_;
    lock.unlock();
  }
  return fail(Code::Unavailable, "cancelled");
}

void PodRequests::hear(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  answer_ = protocol::decode_scratch_pod(line);
  --unanswered_;
  answered_.notify_all();
}

}  // namespace etcdop::backup
