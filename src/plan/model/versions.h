#pragma once

#include <string>
#include <vector>

#include "plan/model/view.h"

// The way from the etcd that the members run to the one that the spec asks for.
namespace etcdop::plan {

// The oldest minor that can run on the members' data.
int lowest_safe_minor(const View& view);
api::Version present_version(const View& view);
api::Version final_version(const View& view, const api::ClusterSpec& spec);
// The next version on the way, or why there is no safe way.
Result<api::Version> next_version(const View& view, const api::ClusterSpec& spec);
// Whether members may be started on `version` now. A change of minor has to be prepared first.
bool may_start_on(const View& view, const api::Version& version);
// Whether the rules need to know which cluster version this pod's etcd shows. Asking takes a call of its own.
bool needs_cluster_version(const ClusterState& state, const Pod& pod);
// The version in which to open data of this minor: the spec's, or the last that ran, if either fits.
api::Version version_for_data(const View& view, int minor);

// Every version on the way, `wanted` included.
std::vector<api::Version> upgrade_path(const api::Version& present, const api::Version& wanted,
                                       const Settings& settings);

// A password that is set now would be stored as an empty one by some members.
bool auth_must_wait(const View& view);
// Why each of the variables in `pod.etcdEnv` that `version` ignores has no effect.
std::vector<std::string> ignored_settings(const api::PodPolicy& pod, const api::Version& version);
// The condition VersionSupported.
Condition version_supported(const api::Version& version);

}  // namespace etcdop::plan
