#pragma once

#include "e2e/harness/cluster.h"

// What Kubernetes and etcd alone cost.
namespace etcdop::bench {

inline constexpr char kFloorTitle[] = "Floor: three lone etcd pods";

void wait_for_three_ready(const e2e::Namespace& ns, const std::string& labels);
// Three members of one cluster in a StatefulSet, with no operator.
e2e::Cluster start_plain_cluster(const e2e::Namespace& ns);
// In seconds. `name` must be new.
double time_floor(const e2e::Namespace& ns, const std::string& name);

}  // namespace etcdop::bench
