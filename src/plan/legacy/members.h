#pragma once

#include <optional>
#include <vector>

#include "plan/model/view.h"

// The pods and PVCs that coreos/etcd-operator made. Such a pod has no launcher, and ends when its etcd does.
namespace etcdop::plan {

// What a launcher would say of an etcd that has given `pod.etcd`. With no answer, nothing is known.
std::optional<protocol::LauncherStatus> stand_in_status(const Pod& pod);

// It is the legacy operator's and this cluster's, and has no member metadata yet.
bool is_unmarked(const Pod& pod);
bool is_unmarked(const Observed& observed, const Pvc& pvc);
bool any_unmarked(const Observed& observed);
// What to ask the user, if the cluster may depend on PVCs that nothing shows to be its own.
std::string doubt_about_pvcs(const View& view);
// The member metadata that the unmarked pod or PVC of this name would have had, if we had made it.
MemberMetadata first_metadata(const View& view, const std::string& name);

// `Available` for a cluster that has not been adopted yet, going by the legacy operator's probes.
std::optional<Condition> availability_before_adoption(const View& view);
std::vector<Condition> adoption_conditions(const View& view);

}  // namespace etcdop::plan
