#pragma once

#include <map>

#include "backup/workers.h"

namespace etcdop::backup {

// Runs change logs, which last for months, in a few processes: one each would take ten times the memory. Each task has
// a socket of its own, and is supervised like any other. Safe to share between threads.
//
// The operator's own namespace never shares a process with tenants, nor its cloud identity with other credentials.
// When a process dies, its tenants go on in two. So one whose store keeps crashing an SDK soon has a process to itself.
class SharedWorkers {
 public:
  Result<Outcome> supervise(const Task& task, const Reporter& report, const std::stop_token& stop,
                            const Supervision& how = {});

 private:
  struct Worker;

  Result<std::shared_ptr<Worker>> worker_for(const Location& location);
  Error note_end(Worker& worker);

  std::mutex mutex_;
  // A name is the kind of task, and then one bit of a hash of its tenant for each split.
  std::map<std::string, std::weak_ptr<Worker>> running_;
  std::map<std::string, Time> split_;  // since when
};

}  // namespace etcdop::backup
