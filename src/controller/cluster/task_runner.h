#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "controller/cluster/tasks.h"
#include "controller/observe/access.h"

namespace etcdop::controller {

// Runs the tasks that one cluster's reconciles ask for, each on a thread of its own, and shows their outcomes to later
// reconciles. Losing all of this only means that the tasks are run again.
class TaskRunner {
 public:
  // `wake` is called when a task ends.
  TaskRunner(TaskContext& shared, std::function<void()> wake) : shared_(shared), wake_(std::move(wake)) {}

  // Fills in `observed.recovery`, once the members have answered to questions that were put at `asked`.
  void inform(plan::Observed& observed, const api::ClusterSpec& spec, Time asked);
  void follow(const plan::AsyncTasks& tasks, const plan::Observed& observed, const api::ClusterSpec& spec,
              const Access& access);

  // For a cluster that has gone.
  void abandon(const Key& cluster, const std::string& uid);

 private:
  struct Run {
    plan::AsyncTask task;
    std::optional<Result<plan::TaskResult>> result;  // kept while it runs again
    bool running = false;
    int failures = 0;
    Time wanted_since = wall_time();
    Time again;
    std::jthread thread;
  };

  void start(Run& run, Assignment assignment);
  bool equip_rescue(Assignment& assignment, const Access& access, const Run& run);
  bool make_handover();

  TaskContext& shared_;
  std::function<void()> wake_;
  std::string scope_;
  bool may_have_scratch_ = true;  // from before a restart, too
  std::uint64_t sampled_cluster_ = 0;
  std::vector<plan::QuorumSample> samples_;
  std::string backup_problem_;
  Time backup_checked_ = wall_time();
  Result<std::vector<std::string>> other_backups_;
  Time backups_listed_;
  std::vector<std::string> current_backups_;
  Time current_listed_;
  std::optional<protocol::HandoverClient> handover_;
  protocol::HandoverConfig handover_config_;

  std::mutex mutex_;  // for the fields of the runs
  std::list<Run> runs_;
};

}  // namespace etcdop::controller
