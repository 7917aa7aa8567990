#include "backup/worker/requests.h"

namespace etcdop::backup {

template <typename T>
Result<T> Requests::ask(const protocol::Progress& request, Answer<T>& answer, const std::stop_token& stop,
                        const Alive& alive) {
  std::unique_lock lock(mutex_);
  ++answer.outstanding;
  lock.unlock();
  to_operator_(request);
  while (!stop.stop_requested()) {
    alive();
    lock.lock();
    if (answered_.wait_for(lock, stop, 1s, [&] { return answer.outstanding == 0; })) return answer.last;
    lock.unlock();
  }
  return fail(Code::Unavailable, "cancelled");
}

Result<protocol::ScratchPod> Requests::borrow_pod(std::int64_t bytes, const std::stop_token& stop, const Alive& alive) {
  return ask({.scratch_bytes = bytes}, pod_, stop, alive);
}

Result<> Requests::announce_pruning(const protocol::Outcome& newest, const std::stop_token& stop, const Alive& alive) {
  return ask({.before_pruning = newest}, receipt_, stop, alive);
}

void Requests::hear(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  if (auto receipt = protocol::decode_receipt(line))
    receipt_ = {receipt_.outstanding - 1, std::move(*receipt)};
  else
    pod_ = {pod_.outstanding - 1, protocol::decode_scratch_pod(line)};
  answered_.notify_all();
}

}  // namespace etcdop::backup
