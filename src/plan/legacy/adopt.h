#pragma once

#include "plan/model/decision.h"

namespace etcdop::plan {

// For `initialize`, when `state` has members that coreos/etcd-operator made.
Decision take_over(const View& view, ClusterState state);
// Marks its pods and PVCs, and releases held edits.
Decision adopt(const View& view);

}  // namespace etcdop::plan
