#pragma once

#include "plan/maintenance/policy.h"
#include "plan/model/decision.h"

// Applies the maintenance policy to an EtcdCluster.
namespace etcdop::plan {

Decision maintain(const View& view);

MaintenanceInput maintenance_input_of(const View& view);

// Restarts one etcd whose volume can hold more, or less, than when it started.
Decision load_quota(const View& view);

}  // namespace etcdop::plan
