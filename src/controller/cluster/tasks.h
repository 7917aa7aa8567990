#pragma once

#include "backup/workers.h"
#include "controller/cluster/survivor_copies.h"
#include "controller/observe/access.h"
#include "controller/runtime/work_queue.h"
#include "plan/model/observed.h"

namespace etcdop::controller {

// What the tasks of all clusters share.
struct TaskContext {
  const Context& context;
  BackupOptions options;
  backup::Workers workers;
  backup::LogSlots standbys;

  [[nodiscard]] SurvivorCopies survivor_copies(ScratchOwner cluster) const {
    return {context, options, std::move(cluster)};
  }
};

using NamedTargets = std::map<std::string, etcd::Target>;

// Of this epoch, and in touch with a quorum.
NamedTargets healthy_targets(const plan::Observed& observed, const Access& access);

// One task, with all that it needs of the reconcile that asked for it.
struct Assignment {
  plan::AsyncTask task;
  plan::Observed observed;
  api::ClusterSpec spec;
  // For a rescue. Without a handover, the survivor's etcd is asked.
  etcd::Target survivor;
  std::optional<protocol::HandoverClient> handover;
  NamedTargets members;  // that are in touch with a quorum
};

// Takes as long as its transfer does.
Result<plan::TaskResult> run_task(TaskContext& shared, const Assignment& assignment, const std::stop_token& stop);

// Why an EtcdBackup would be of no use in a recovery. Empty if it works, or if that cannot be found out.
std::string backup_problem(const Context& context, const Key& backup);

// The tasks around a change of etcd's minor version. A finding is for a person, and empty if there is none.
Result<std::string> find_v2_keys(const etcd::Pool& pool, const NamedTargets& members);

// Returns once each member has saved a raft snapshot, from which it will start the next time.
Result<> flush_logs(const etcd::Pool& pool, const NamedTargets& members, const std::stop_token& stop);

// Stores a snapshot beside one of the cluster's backups, and returns the object. Empty if the cluster has no store.
Result<std::string> preserve(TaskContext& shared, const Assignment& assignment, int next_minor,
                             const std::stop_token& stop);

Result<std::string> check_logins(const etcd::Pool& pool, const NamedTargets& members, const std::stop_token& stop);

}  // namespace etcdop::controller
