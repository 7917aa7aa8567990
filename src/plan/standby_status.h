#pragma once

#include "plan/model/decision.h"

namespace etcdop::plan {

// Adds `standby` and the condition Following, if the cluster is a standby or is meant to be.
void describe_standby(const View& view, const Decision& decision, api::ClusterStatus& status);

}  // namespace etcdop::plan
