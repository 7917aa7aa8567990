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

#include "base/result.h"
#include "base/time.h"

namespace etcdop::controller {

struct Key {
  std::string ns;
  std::string name;

  auto operator<=>(const Key&) const = default;
  [[nodiscard]] std::string text() const { return ns + "/" + name; }
};

// Runs reconciles, never two at once for one key. A thread is added whenever all are busy, so that an object whose
// calls hang delays no other.
class WorkQueue {
 public:
  // Returns when to run again without being woken, if at all.
  using Reconcile = std::function<std::optional<Duration>(const Key&)>;

  // Called in place of a reconcile that has thrown. The key is then tried again with a growing delay.
  using Broken = std::function<void(const Key&, const Error&)>;

  // Every namespace but `own_namespace` gets at most a quarter of the threads.
  WorkQueue(Reconcile reconcile, Broken broken, std::size_t most_threads, std::string own_namespace);
  // Waits for the reconciles under way.
  ~WorkQueue();

  // A key that is woken during its reconcile gets another straight after.
  void wake(const Key& key, Duration delay = {});

 private:
  using Clock = std::chrono::steady_clock;

  void schedule(const Key& key, Clock::time_point when);
  [[nodiscard]] bool has_used_its_share(const std::string& ns) const;
  void work();
  Result<std::optional<Duration>> run(const Key& key) const;

  Reconcile reconcile_;
  Broken broken_;
  std::size_t most_threads_;
  std::string own_namespace_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Key, Clock::time_point> due_at_;
  std::set<std::pair<Clock::time_point, Key>> agenda_;
  std::map<Key, bool> running_;  // and whether woken since
  std::map<Key, int> failures_;  // in a row
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace etcdop::controller
