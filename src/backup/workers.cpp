#include "backup/workers.h"

#include <sys/socket.h>

#include <csignal>
#include <format>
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

std::optional<Error> reason_to_give_up(const std::stop_token& stop, const Supervision& how, Clock::duration age,
                                       Clock::duration silence) {
  if (stop.stop_requested()) return Error{Code::Unavailable, "cancelled"};
  if (how.timeout > 0s && age > how.timeout)
    return Error{Code::Unavailable, "timed out after " + format_duration(how.timeout) + " (timeoutInSecond)"};
  if (silence > kStallTimeout)
    return Error{Code::Unavailable, "timed out: no progress for " + format_duration(kStallTimeout)};
  return std::nullopt;
}

// Gives the worker a pod, and keeps that until the thread is stopped.
std::jthread lend_pod(const ScratchPods& pods, std::int64_t bytes, const FileDescriptor& worker) {
  return std::jthread([&pods, bytes, &worker](const std::stop_token& stop) {
    Result<ScratchPod> pod;
    if (const Result<> ran = contain([&] { pod = pods.create(bytes, stop); }); !ran) pod = fail(ran.error());
    if (worker.write_all(encode(pod) + "\n")) pause_for(24h * 365, stop);
    if (pod) (void)contain([&] { pods.remove(*pod); });
  });
}

}  // namespace

std::optional<Result<Outcome>> converse(const FileDescriptor& worker, const Task& task, const Reporter& report,
                                        const std::stop_token& stop, const Supervision& how) {
  if (!worker.write_all(encode(Task{task.location, task.job, how.scratch.create != nullptr}) + "\n"))
    return std::nullopt;
  const auto tell_to_stop = [&] { shutdown(worker.get(), SHUT_WR); };
  const std::stop_callback on_stop(stop, tell_to_stop);
  std::jthread lender;
  const auto hear = [&](const Progress& progress) {
    if (progress.before_pruning)
      return (void)worker.write_all(encode_receipt(how.before_pruning(*progress.before_pruning)) + "\n");
    if (!progress.scratch_bytes) return report(progress);
    lender = {};
    if (*progress.scratch_bytes > 0) lender = lend_pod(how.scratch, *progress.scratch_bytes, worker);
  };
  const auto started = Clock::now();
  auto last_heard = started;
  std::optional<Error> given_up;
  std::string pending;
  while (const auto output = read_within(1s, worker)) {
    const auto now = Clock::now();
    if (!given_up) {
      if (!output->empty()) last_heard = now;
      given_up = reason_to_give_up(stop, how, now - started, now - last_heard);
      if (given_up) {
        tell_to_stop();
        last_heard = now;
      }
    }
    pending += *output;
    for (std::size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1))
      if (auto outcome = decode_answer(std::string_view(pending).substr(0, end), hear))
        return *outcome || !given_up ? std::move(*outcome) : fail(*given_up);
    if (given_up && now - last_heard >= kGrace) break;
  }
  return given_up.transform([](const Error& error) { return Result<Outcome>(fail(error)); });
}

Error worker_ended(int code) {
  return {Code::Internal, std::string(kWorkerProgram) + " ended with code " + std::to_string(code) +
                              (code == 128 + SIGKILL ? "; the operator's memory limit may be too low" : "")};
}

Result<Outcome> supervise(const Task& task, const Reporter& report, const std::stop_token& stop,
                          const Supervision& how) {
  auto worker = TRY(Process::start({sibling_program(kWorkerProgram), "serve"}, {{STDIN_FILENO}}));
  auto outcome = converse(worker.channel(), task, report, stop, how);
  return outcome ? std::move(*outcome) : fail(worker_ended(worker.wait()));
}

Result<Outcome> Workers::run(const Task& task, const Reporter& report, const std::stop_token& stop,
                             const Supervision& how) {
  return run(task.location, [&] { return task; }, report, stop, how);
}

Result<Outcome> Workers::run(const Location& location, const std::function<Result<Task>()>& make_task,
                             const Reporter& report, const std::stop_token& stop, const Supervision& how) {
  const auto turn = TRY(turns_.take(location, report, stop));
  return supervise(TRY(make_task()), report, stop, how);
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
