#pragma once

#include "e2e/harness/namespace.h"

// What Kubernetes and etcd alone cost.
namespace etcdop::bench {

inline constexpr char kFloorTitle[] = "Floor: three lone etcd pods";

void wait_for_three_ready(const e2e::Namespace& ns, const std::string& labels);
// In seconds. `name` must be new.
double time_floor(const e2e::Namespace& ns, const std::string& name);

}  // namespace etcdop::bench
