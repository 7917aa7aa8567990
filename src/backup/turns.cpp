#include "backup/turns.h"

#include <set>

namespace etcdop::backup {

const Turns::Turn* Turns::next() const {
  std::multiset<std::string_view> busy;
  int brisk = 0;
  for (const Turn& turn : turns_) {
    if (!turn.started) continue;
    busy.insert(turn.store);
    if (Clock::now() - *turn.started < slow_after_) ++brisk;
  }
  const bool has_spare = brisk < most_at_once_ && std::ssize(busy) < 4L * most_at_once_;
  // A store that has no task running goes first, so that a long queue for one holds up no other.
  const Turn* first = nullptr;
  for (const Turn& turn : turns_) {
    if (turn.started) continue;
    if (has_spare && !busy.contains(turn.store)) return &turn;
    if (first == nullptr) first = &turn;
  }
  return std::ssize(busy) < most_at_once_ ? first : nullptr;
}

Result<std::shared_ptr<void>> Turns::take(const protocol::Location& location, const protocol::Reporter& report,
                                          const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto turn = turns_.insert(
      turns_.end(),
      {location.tenant.name.empty() ? location.store.endpoint + "/" + location.store.bucket : location.tenant.name});
  lock.unlock();
  std::shared_ptr<void> held(nullptr, [this, turn](void*) {
    const std::scoped_lock giving_back(mutex_);
    turns_.erase(turn);
    changed_.notify_all();
  });
  std::unique_lock waiting(mutex_);
  const auto is_next = [&] { return next() == &*turn; };
  // Nothing tells us when a transfer has become slow.
  for (; !is_next() && !stop.stop_requested(); changed_.wait_for(waiting, stop, slow_after_ / 4, is_next)) {
    waiting.unlock();
    report({api::Phase::Queued});
    waiting.lock();
  }
  if (stop.stop_requested()) return fail(Code::Unavailable, "cancelled");
  turn->started = Clock::now();
  changed_.notify_all();
  return held;
}

}  // namespace etcdop::backup
