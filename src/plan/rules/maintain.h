#pragma once

#include "plan/maintenance/policy.h"
#include "plan/rules/rules.h"

// Applies the maintenance policy to an EtcdCluster.
namespace etcdop::plan {

Decision maintain(const View& view);

MaintenanceInput maintenance_input_of(const View& view);
// It does not answer, and is not to be taken for dead.
bool defragmenting(const View& view, const MemberView& member);

}  // namespace etcdop::plan
