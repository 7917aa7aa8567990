#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

#include "protocol/worker.h"

namespace etcdop::backup {

// Limits how many transfers run at once. Safe to share between threads.
//
// One that takes longer than `slow_after` holds up only those for its own store. Another store may then have one
// transfer beyond the limit, up to four times the limit in all. All the stores of one tenant count as one.
class Turns {
 public:
  explicit Turns(int most_at_once, Duration slow_after = 20s) : most_at_once_(most_at_once), slow_after_(slow_after) {}

  // Waits for a turn, which lasts until the result is destroyed. Fails only if it is stopped.
  Result<std::shared_ptr<void>> take(const protocol::Location& location, const protocol::Reporter& report,
                                     const std::stop_token& stop);

 private:
  using Clock = std::chrono::steady_clock;

  struct Turn {
    std::string store;
    std::optional<Clock::time_point> started;
  };
  [[nodiscard]] const Turn* next() const;

  const int most_at_once_;
  const Duration slow_after_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Turn> turns_;  // in the order in which they came
};

}  // namespace etcdop::backup
