#include "backup/workers.h"

#include <csignal>
#include <format>
#include <set>
#include <thread>

#include "base/contain.h"
#include "base/process.h"

namespace etcdop::backup {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than the stores and etcd take to give up, since they can name the cause.
constexpr Duration kStallTimeout = 5min;
// For abandoning an upload tidily.
constexpr Duration kGrace = 3s;

Error cancelled() { return {Code::Unavailable, "cancelled"}; }

// Gives the worker a pod, and keeps that until the thread is stopped.
std::jthread lend_pod(const ScratchPods& pods, std::int64_t bytes, const Process& worker) {
  return std::jthread([&pods, bytes, &worker](const std::stop_token& stop) {
    Result<ScratchPod> pod;
    if (const Result<> ran = contain([&] { pod = pods.create(bytes, stop); }); !ran) pod = fail(ran.error());
    if (worker.channel().write_all(encode(pod) + "\n")) pause_for(24h * 365, stop);
    if (pod) (void)contain([&] { pods.remove(*pod); });
  });
}

}  // namespace

Result<Outcome> supervise(const Task& task, const Reporter& report, const std::stop_token& stop,
                          const Supervision& how) {
  auto worker = TRY(Process::start({sibling_program(kWorkerProgram), "serve"}, {{STDIN_FILENO, STDOUT_FILENO}}));
  RETURN_IF_ERROR(
      worker.channel().write_all(encode(Task{task.location, task.job, how.scratch.create != nullptr}) + "\n"));
  std::jthread lender;
  const auto hear = [&](const Progress& progress) {
    if (!progress.scratch_bytes) return report(progress);
    lender = {};
    if (*progress.scratch_bytes > 0) lender = lend_pod(how.scratch, *progress.scratch_bytes, worker);
  };
  const auto started = Clock::now();
  auto last_heard = started;
  std::optional<Error> given_up;
  std::string pending;
  while (const auto output = worker.read(100ms)) {
    const auto now = Clock::now();
    pending += *output;
    for (std::size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
      if (!given_up) last_heard = now;
      if (auto outcome = decode_answer(std::string_view(pending).substr(0, end), hear))
        return *outcome || !given_up ? std::move(*outcome) : fail(*given_up);
    }
    if (given_up) {
      if (now - last_heard > kGrace) break;
      continue;
    }
    if (stop.stop_requested()) given_up = cancelled();
    if (now - last_heard > kStallTimeout)
      given_up = {Code::Unavailable, "timed out: no progress for " + format_duration(kStallTimeout)};
    if (how.timeout > 0s && now - started > how.timeout)
      given_up = {Code::Unavailable, "timed out after " + format_duration(how.timeout) + " (timeoutInSecond)"};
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

const Workers::Turn* Workers::next() const {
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

Result<Outcome> Workers::run(const Task& task, const Reporter& report, const std::stop_token& stop,
                             const Supervision& how) {
  return run(task.location, [&] { return task; }, report, stop, how);
}

Result<Outcome> Workers::run(const Location& location, const std::function<Result<Task>()>& make_task,
                             const Reporter& report, const std::stop_token& stop, const Supervision& how) {
  std::unique_lock lock(mutex_);
  const auto turn = turns_.insert(
      turns_.end(),
      {location.tenant.name.empty() ? location.store.endpoint + "/" + location.store.bucket : location.tenant.name});
  const auto is_next = [&] { return next() == &*turn; };
  // Nothing tells us when a task has become slow.
  for (; !is_next() && !stop.stop_requested(); changed_.wait_for(lock, stop, slow_after_ / 4, is_next)) {
    lock.unlock();
    report({api::Phase::Queued});
    lock.lock();
  }
  Result<Outcome> outcome = fail(cancelled());
  if (!stop.stop_requested()) {
    turn->started = Clock::now();
    changed_.notify_all();
    lock.unlock();
    outcome = make_task().and_then([&](const Task& task) { return supervise(task, report, stop, how); });
    lock.lock();
  }
  turns_.erase(turn);
  changed_.notify_all();
  return outcome;
}

Result<std::shared_ptr<void>> LogSlots::take(const std::string& tenant, int most, std::string_view what) {
  const std::scoped_lock lock(mutex_);
  if (!tenant.empty() && std::cmp_greater_equal(taken_.count(tenant), most)) {
    return fail(Code::Invalid, std::format("namespace {} has reached its limit of {} {}; delete one, or "
                                           "have the operator's --max-change-logs-per-namespace raised",
                                           tenant, most, what));
  }
  return std::shared_ptr<void>(nullptr, [this, slot = taken_.insert(tenant)](void*) {
    const std::scoped_lock giving_back(mutex_);
    taken_.erase(slot);
  });
}

}  // namespace etcdop::backup
