#include "e2e/harness/wait.h"

#include <atomic>
#include <iostream>
#include <thread>

namespace etcdop::e2e {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<Duration> poll_interval = 500ms;

}  // namespace

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw Failure(otherwise);
}

void step(const std::string& what) { std::cerr << format_time(wall_time()).substr(11, 8) + " " + what + "\n"; }

void eventually(const std::string& what, const std::function<bool()>& holds, Duration timeout) {
  step("  waiting until " + what);
  std::string obstacle;
  for (const auto deadline = Clock::now() + timeout; Clock::now() < deadline;) {
    try {
      if (holds()) return;
      obstacle.clear();
    } catch (const Failure& failure) {
      obstacle = std::string(": ") + failure.what();
    }
    std::this_thread::sleep_for(poll_interval.load());
  }
  throw Failure("waited " + format_duration(timeout) + " in vain until " + what + obstacle);
}

void throughout(Duration span, const std::string& what, const std::function<bool()>& holds) {
  step("  watching that " + what);
  for (const auto end = Clock::now() + span; Clock::now() < end;) {
    require(holds(), "it stopped being true that " + what);
    std::this_thread::sleep_for(poll_interval.load());
  }
}

void set_poll_interval(Duration interval) { poll_interval = interval; }

}  // namespace etcdop::e2e
