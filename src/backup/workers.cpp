#include "backup/workers.h"

#include <csignal>

#include "base/process.h"

namespace etcdop::backup {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than the stores and etcd take to give up, since they can name the cause.
constexpr Duration kStallTimeout = 5min;
// For abandoning an upload tidily.
constexpr Duration kGrace = 3s;

Error cancelled() { return {Code::Unavailable, "cancelled"}; }

}  // namespace

Result<Outcome> supervise(const Task& task, const Reporter& report, const std::stop_token& stop, Duration timeout) {
  auto worker = TRY(Process::start({sibling_program(kWorkerProgram), "serve"}, {{STDIN_FILENO, STDOUT_FILENO}}));
  RETURN_IF_ERROR(worker.channel().write_all(encode(task) + "\n"));
  const auto started = Clock::now();
  auto last_heard = started;
  std::optional<Error> given_up;
  std::string pending;
  while (const auto output = worker.read(100ms)) {
    const auto now = Clock::now();
    pending += *output;
    for (std::size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
      if (!given_up) last_heard = now;
      if (auto outcome = decode_answer(std::string_view(pending).substr(0, end), report))
        return *outcome || !given_up ? std::move(*outcome) : fail(*given_up);
    }
    if (given_up) {
      if (now - last_heard > kGrace) break;
      continue;
    }
    if (stop.stop_requested()) given_up = cancelled();
    if (now - last_heard > kStallTimeout)
      given_up = {Code::Unavailable, "timed out: no progress for " + format_duration(kStallTimeout)};
    if (timeout > 0s && now - started > timeout)
      given_up = {Code::Unavailable, "timed out after " + format_duration(timeout) + " (timeoutInSecond)"};
    if (given_up) {
      worker.close_input();
      last_heard = now;
    }
  }
  if (given_up) return fail(*given_up);
  const int code = worker.wait();
  return fail(Code::Internal, std::string(kWorkerProgram) + " ended with code " + std::to_string(code) +
                                  (code == 128 + SIGKILL ? "; the operator's memory limit may be too low" : ""));
}

Result<Outcome> Workers::run(const Task& task, const Reporter& report, const std::stop_token& stop, Duration timeout) {
  std::unique_lock lock(mutex_);
  waiting_.push_back(&task);
  const auto its_turn = [&] { return running_ < most_at_once_ && waiting_.front() == &task; };
  if (!its_turn()) {
    lock.unlock();
    report({api::Phase::Queued});
    lock.lock();
  }
  const bool admitted = changed_.wait(lock, stop, its_turn) && !stop.stop_requested();
  std::erase(waiting_, &task);
  changed_.notify_all();
  if (!admitted) return fail(cancelled());
  ++running_;
  lock.unlock();
  auto outcome = supervise(task, report, stop, timeout);
  lock.lock();
  --running_;
  changed_.notify_all();
  return outcome;
}

}  // namespace etcdop::backup
