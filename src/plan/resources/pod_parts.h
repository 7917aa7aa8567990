#pragma once

#include "plan/resources/manifests.h"

// What all of the operator's pods have in common. `policy` is a cluster's `spec.pod`.
namespace etcdop::plan {

// With no containers and no volumes yet. It meets the `restricted` Pod Security Standard, unless `policy` says
// otherwise.
Json pod_spec(const Json& policy, const Platform& platform);
Json container(const char* name, const std::string& image, const Json& argv, const Json& policy);
Json mount(const char* volume, const char* path);
// For a pod that is no member. It is labelled and placed as the members are, but may run beside any of them, and has
// none of their sidecars.
void follow_members(const Json& policy, Json& pod);
// As `kubectl patch` would. Lists of containers, volumes and the like are merged entry by entry.
void apply_overrides(const Json& overrides, Json& spec);

// 0 if there is none.
int metrics_port(const api::PodPolicy& policy, const Defaults& defaults);

Json overridden(Json defaults, const Json& given);

}  // namespace etcdop::plan
