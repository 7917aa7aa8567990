#pragma once

#include "backup/workers.h"
#include "controller/runtime/work_queue.h"
#include "controller/storage/location.h"
#include "plan/model/observed.h"

namespace etcdop::controller {

// What the tasks of all clusters share.
struct TaskContext {
  const Context& context;
  BackupOptions options;
  backup::Workers workers;
};

using NamedTargets = std::map<std::string, etcd::Target>;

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

// Deletes the snapshots that the operator's own disk holds for a cluster.
void clear_scratch(const std::string& cluster_uid);

// Why an EtcdBackup would be of no use in a recovery. Empty if it works, or if that cannot be found out.
std::string backup_problem(const Context& context, const Key& backup);

}  // namespace etcdop::controller
