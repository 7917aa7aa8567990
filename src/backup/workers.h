#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "protocol/worker.h"

namespace etcdop::backup {

using namespace protocol;

inline constexpr char kWorkerProgram[] = "etcd-backup-worker";

// Runs a task in a process of its own, so that the SDKs take no memory at rest, and a crash or a hang in one of them
// ends one task and nothing else. It fails when it stands still for minutes, or has run for `timeout` unless that is
// zero.
Result<Outcome> supervise(const Task& task, const Reporter& report, const std::stop_token& stop, Duration timeout = {});

// Limits how many tasks run at once. Safe to share between threads.
class Workers {
 public:
  explicit Workers(int most_at_once) : most_at_once_(most_at_once) {}

  // Waits its turn, and then supervises the task.
  Result<Outcome> run(const Task& task, const Reporter& report, const std::stop_token& stop, Duration timeout = {});

 private:
  int most_at_once_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int running_ = 0;
  std::vector<const Task*> waiting_;  // first come, first served
};

}  // namespace etcdop::backup
