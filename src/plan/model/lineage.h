#pragma once

#include "plan/model/view.h"

namespace etcdop::plan {

// With no cluster ID until a quorum has been seen.
protocol::Lineage lineage_of(const Observed& observed);
protocol::Lineage lineage_of(const Observed& observed, const ClusterState& state);

// For the epoch that follows the present one, if there is one. Without a `seed` it starts empty.
std::vector<protocol::Ancestor> ancestors_of_next(const View& view, const std::optional<protocol::Ancestor>& seed);
// Adds what a standby descends from through its source. An epoch that the source replaced stays the source's own.
void inherit_seeds(const protocol::Lineage& source, std::vector<protocol::Ancestor>& ancestors);

// For a pod that has member metadata.
bool may_have_run(const Pod& pod);
// Whether pods or PVCs show a later epoch or a promotion, as they do once an old copy of the EtcdCluster is applied.
bool is_outdated(const ClusterState& state, const Observed& observed);

}  // namespace etcdop::plan
