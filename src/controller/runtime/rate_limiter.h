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

  // The first free slot from `earliest` on.
  Clock::time_point take_turn(Clock::time_point earliest) {
    const std::scoped_lock lock(mutex_);
    return last_ = std::max(earliest, last_ + between_turns_);
  }

 private:
  Duration between_turns_;
  std::mutex mutex_;
  Clock::time_point last_;
};

}  // namespace etcdop::controller
