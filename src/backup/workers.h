#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "backup/task.h"

namespace etcdop::backup {

inline constexpr char kWorkerProgram[] = "etcd-backup-worker";

// Runs each task in a process of its own, so that the SDKs take no memory at rest, and a crash or a hang in one of them
// ends one task and nothing else. Safe to share between threads.
class Workers {
 public:
  explicit Workers(int most_at_once) : most_at_once_(most_at_once) {}

  // Waits its turn first. A task fails when it stands still for minutes, or has run for `timeout` unless that is zero.
  Result<Outcome> run(const Task& task, const Reporter& report, const std::stop_token& stop, Duration timeout = {});

 private:
  int most_at_once_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int running_ = 0;
  std::vector<const Task*> waiting_;  // first come, first served
};

}  // namespace etcdop::backup
