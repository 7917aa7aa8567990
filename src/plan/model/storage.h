#pragma once

#include "plan/model/observed.h"
#include "plan/model/settings.h"

// The storage of a cluster whose spec names none. It stays what it is, so a field that goes missing moves no data.
namespace etcdop::plan {

// What such a spec gets. No value means an emptyDir.
std::optional<api::PvcPolicy> default_storage(const Observed& observed, const ClusterState* state,
                                              const Settings& settings);

// The class and size of the PVCs that have held the cluster's latest data. No value if there are none.
std::optional<api::PvcPolicy> policy_of_found_pvcs(const Observed& observed);

// The spec with this in place of the storage that it names, if that is valid. Without a `policy` it stays as it is.
Result<api::ClusterSpec> on_pvcs(const api::ClusterSpec& spec, const std::optional<api::PvcPolicy>& policy);

}  // namespace etcdop::plan
