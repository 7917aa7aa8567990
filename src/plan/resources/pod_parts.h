#pragma once

#include "plan/resources/manifests.h"

// What all of the operator's pods have in common. `policy` is a cluster's `spec.pod`.
namespace etcdop::plan {

// With no containers and no volumes yet. It meets the `restricted` Pod Security Standard, unless `policy` says
// otherwise.
Json pod_spec(const Json& policy, const Platform& platform);
Json container(const char* name, const std::string& image, const Json& argv, const Json& policy);
Json mount(const char* volume, const char* path);
// For a pod that is no member: it may run on the same nodes, and beside any member.
void keep_node_affinity(const Json& policy, Json& spec);

Json overridden(Json defaults, const Json& given);

}  // namespace etcdop::plan
