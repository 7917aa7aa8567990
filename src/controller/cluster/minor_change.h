#pragma once

#include "controller/cluster/tasks.h"

// The tasks around a change of etcd's minor version. A finding is for a person, and empty if there is none.
namespace etcdop::controller {

Result<std::string> find_v2_keys(const etcd::Pool& pool, const NamedTargets& members);

// Returns once each member has saved a raft snapshot, from which it will start the next time.
Result<> flush_logs(const etcd::Pool& pool, const NamedTargets& members, const std::stop_token& stop);

// Stores a snapshot beside one of the cluster's backups, and returns the object. Empty if the cluster has no store.
Result<std::string> preserve(TaskContext& shared, const Assignment& assignment, int next_minor,
                             const std::stop_token& stop);

Result<std::string> check_logins(const etcd::Pool& pool, const NamedTargets& members, const std::stop_token& stop);

}  // namespace etcdop::controller
