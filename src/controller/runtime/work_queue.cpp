#include "controller/runtime/work_queue.h"

#include "base/contain.h"
#include "base/log.h"

namespace etcdop::controller {

WorkQueue::WorkQueue(Reconcile reconcile, Broken broken, std::size_t most_threads, std::string own_namespace)
    : reconcile_(std::move(reconcile)),
      broken_(std::move(broken)),
      most_threads_(most_threads),
      own_namespace_(std::move(own_namespace)) {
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
  if (const auto running = running_.find(key); running != running_.end())
    running->second = true;
  else
    schedule(key, Clock::now() + delay);
}

void WorkQueue::schedule(const Key& key, Clock::time_point when) {
  const auto [entry, is_new] = due_at_.try_emplace(key, when);
  if (!is_new && entry->second <= when) return;
  agenda_.erase({entry->second, key});
  entry->second = when;
  agenda_.emplace(when, key);
  changed_.notify_one();
}

Result<std::optional<Duration>> WorkQueue::run(const Key& key) const {
  std::optional<Duration> again;
  const Result<> ran = contain([&] { again = reconcile_(key); });
  if (ran) return again;
  log::error("internal error", {{"object", key.text()}, {"error", ran.error().message}});
  if (const Result<> reported = contain([&] { broken_(key, ran.error()); }); !reported)
    log::error("cannot report an internal error", {{"object", key.text()}, {"error", reported.error().message}});
  return fail(ran.error());
}

bool WorkQueue::has_used_its_share(const std::string& ns) const {
  const auto running = std::distance(running_.lower_bound({ns, ""}), running_.lower_bound({ns, "\x7f"}));
  return ns != own_namespace_ && std::cmp_greater_equal(running, most_threads_ / 4);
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
    if (has_used_its_share(key.ns)) {
      schedule(key, Clock::now() + 250ms);
      continue;
    }
    running_[key] = false;
    if (running_.size() == threads_.size() && threads_.size() < most_threads_)
      threads_.emplace_back([this] { work(); });
    changed_.notify_one();  // someone must now watch the agenda

    lock.unlock();
    const auto ran = run(key);
    lock.lock();

    if (ran) failures_.erase(key);
    const std::optional<Duration> again = ran ? *ran : backoff(++failures_[key], 250ms, 1min);
    if (running_.extract(key).mapped())
      schedule(key, Clock::now());
    else if (again)
      schedule(key, Clock::now() + *again);
  }
}

}  // namespace etcdop::controller
