#include "controller/work_queue.h"

namespace etcdop::controller {

WorkQueue::WorkQueue(Pass pass, std::size_t most_threads) : pass_(std::move(pass)), most_threads_(most_threads) {
  const std::scoped_lock lock(mutex_);
  threads_.emplace_back([this] { work(); });
}

WorkQueue::~WorkQueue() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  threads_.clear();
}

void WorkQueue::wake(const Key& key, Duration delay) {
  const std::scoped_lock lock(mutex_);
  if (const auto running = running_.find(key); running != running_.end()) {
    running->second = true;
  } else {
    schedule(key, Clock::now() + delay);
  }
}

void WorkQueue::schedule(const Key& key, Clock::time_point when) {
  const auto [entry, is_new] = due_at_.try_emplace(key, when);
  if (!is_new && entry->second <= when) return;
  agenda_.erase({entry->second, key});
  entry->second = when;
  agenda_.emplace(when, key);
  changed_.notify_one();
}

void WorkQueue::work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (agenda_.empty()) {
      changed_.wait(lock);
      continue;
    }
    const auto [when, key] = *agenda_.begin();
    if (when > Clock::now()) {
      changed_.wait_until(lock, when);
      continue;
    }
    agenda_.erase(agenda_.begin());
    due_at_.erase(key);
    running_[key] = false;
    if (running_.size() == threads_.size() && threads_.size() < most_threads_)
      threads_.emplace_back([this] { work(); });
    changed_.notify_one();  // someone must now watch the agenda

    lock.unlock();
    const std::optional<Duration> again = pass_(key);
    lock.lock();

    if (running_.extract(key).mapped()) {
      schedule(key, Clock::now());
    } else if (again) {
      schedule(key, Clock::now() + *again);
    }
  }
}

}  // namespace etcdop::controller
