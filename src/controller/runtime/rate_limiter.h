#pragma once

#include <chrono>
#include <mutex>

#include "base/time.h"

namespace etcdop::controller {

// Hands out time slots that are a fixed time apart, so that work which can wait costs the same however many ask for it.
class RateLimiter {
 public:
  using Clock = std::chrono::steady_clock;

  explicit RateLimiter(Duration between_turns) : between_turns_(between_turns) {}

  // The first free slot from `earliest` on. Work that takes several slots has them at once, and others wait for longer.
  Clock::time_point take_turn(Clock::time_point earliest, int slots = 1) {
    const std::scoped_lock lock(mutex_);
    const Clock::time_point turn = std::max(earliest, free_from_);
    free_from_ = turn + (slots * between_turns_);
    return turn;
  }

  // False if it is stopped first.
  bool await_turn(const std::stop_token& stop) {
    const Clock::time_point now = Clock::now();
    return pause_for(take_turn(now) - now, stop);
  }

  // Whether a turn that was taken now would have to wait.
  bool is_busy() {
    const std::scoped_lock lock(mutex_);
    return free_from_ > Clock::now();
  }

 private:
  Duration between_turns_;
  std::mutex mutex_;
  Clock::time_point free_from_;
};

}  // namespace etcdop::controller
