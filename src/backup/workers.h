#pragma once

#include <set>

#include "backup/turns.h"
#include "base/file.h"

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
  // Puts a new snapshot in the status, with all that was reported before. Retention deletes nothing unless it succeeds.
  std::function<Result<>(const Outcome& newest)> before_pruning = [](const Outcome&) { return Result<>(); };
};

// Runs a task in a process of its own, so that the SDKs take no memory at rest, and a crash or a hang in one of them
// ends one task and nothing else. It fails when it stands still for minutes, or has run for too long.
Result<Outcome> supervise(const Task& task, const Reporter& report, const std::stop_token& stop,
                          const Supervision& how = {});

// What `supervise` says and hears over the socket to a worker. No value if that ends without an answer.
std::optional<Result<Outcome>> converse(const FileDescriptor& worker, const Task& task, const Reporter& report,
                                        const std::stop_token& stop, const Supervision& how);
Error worker_ended(int code);

// Runs tasks by turns. Safe to share between threads.
class Workers {
 public:
  explicit Workers(int most_at_once, Duration slow_after = 20s) : turns_(most_at_once, slow_after) {}

  // Waits its turn, and then supervises the task.
  Result<Outcome> run(const Task& task, const Reporter& report, const std::stop_token& stop,
                      const Supervision& how = {});
  // The same for a job that may go out of date while it waits, as the addresses of pods do.
  Result<Outcome> run(const Location& location, const std::function<Result<Task>()>& make_task, const Reporter& report,
                      const std::stop_token& stop, const Supervision& how = {});

 private:
  Turns turns_;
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
