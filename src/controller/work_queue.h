#pragma once

#include <chrono>
#include <compare>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/time.h"

namespace etcdop::controller {

struct Key {
  std::string ns;
  std::string name;

  auto operator<=>(const Key&) const = default;
  [[nodiscard]] std::string text() const { return ns + "/" + name; }
};

// Runs passes, never two at once for one key. A thread is added whenever all are busy, so that an object whose calls
// hang delays no other.
class WorkQueue {
 public:
  // Returns when to run again without being woken, if at all.
  using Pass = std::function<std::optional<Duration>(const Key&)>;

  WorkQueue(Pass pass, std::size_t most_threads);
  // Waits for the passes under way.
  ~WorkQueue();

  // A key that is woken during its pass gets another straight after.
  void wake(const Key& key, Duration delay = {});

 private:
  using Clock = std::chrono::steady_clock;

  void schedule(const Key& key, Clock::time_point when);
  void work();

  Pass pass_;
  std::size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Key, Clock::time_point> due_at_;
  std::set<std::pair<Clock::time_point, Key>> agenda_;
  std::map<Key, bool> running_;  // and whether woken since
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace etcdop::controller
