#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>

#include "protocol/worker.h"

namespace etcdop::backup {

using namespace protocol;

inline constexpr char kWorkerProgram[] = "etcd-backup-worker";

// Where a worker runs a scratch etcd. Without these it does so beside itself.
struct ScratchPods {
  // Returns once the pod listens.
  std::function<Result<ScratchPod>(std::int64_t bytes, const std::stop_token& stop)> create;
  std::function<void(const ScratchPod&)> remove;
};

struct Supervision {
  Duration timeout{};  // zero means none
  ScratchPods scratch;
};

// Runs a task in a process of its own, so that the SDKs take no memory at rest, and a crash or a hang in one of them
// ends one task and nothing else. It fails when it stands still for minutes, or has run for too long.
Result<Outcome> supervise(const Task& task, const Reporter& report, const std::stop_token& stop,
                          const Supervision& how = {});

// Limits how many tasks run at once. Safe to share between threads.
//
// A task that takes longer than `slow_after` holds up only those for its own store. Another store may then have one
// task beyond the limit, up to four times the limit in all. All the stores of one tenant count as one.
class Workers {
 public:
  explicit Workers(int most_at_once, Duration slow_after = 20s)
      : most_at_once_(most_at_once), slow_after_(slow_after) {}

  // Waits its turn, and then supervises the task.
  Result<Outcome> run(const Task& task, const Reporter& report, const std::stop_token& stop,
                      const Supervision& how = {});
  // The same for a job that may go out of date while it waits, as the addresses of pods do.
  Result<Outcome> run(const Location& location, const std::function<Result<Task>()>& make_task, const Reporter& report,
                      const std::stop_token& stop, const Supervision& how = {});

 private:
  struct Turn {
    std::string store;
    std::optional<std::chrono::steady_clock::time_point> started;
  };
  [[nodiscard]] const Turn* next() const;

  const int most_at_once_;
  const Duration slow_after_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Turn> turns_;  // in the order in which they came
};

// Limits how many change logs, or standbys, each tenant keeps. Safe to share between threads.
class LogSlots {
 public:
  // The slot is held until the result is destroyed. Without a `tenant` there is no limit.
  Result<std::shared_ptr<void>> take(const std::string& tenant, int most, std::string_view what = "continuous backups");

 private:
  std::mutex mutex_;
  std::multiset<std::string> taken_;
};

}  // namespace etcdop::backup
