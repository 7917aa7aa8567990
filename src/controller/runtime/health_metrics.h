#pragma once

#include <vector>

#include "api/cluster_status.h"
#include "controller/runtime/metrics.h"

namespace etcdop::controller {

// Shows a cluster's status on /metrics, under the labels `cluster`. The quorum alerts are built on these.
void export_health(Metrics& metrics, const Metrics::Labels& cluster, const std::vector<api::MemberDetails>& members,
                   const std::vector<api::Condition>& conditions);

}  // namespace etcdop::controller
