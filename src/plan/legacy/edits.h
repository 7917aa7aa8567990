#pragma once

#include <optional>
#include <string>

#include "plan/model/decision.h"
#include "plan/model/observed.h"
#include "plan/model/spec_fields.h"
#include "plan/model/view.h"

// The legacy operator took most edits in silence, and applied them only to pods that it made later. Following them now
// would restart members, and perhaps change what clients rely on, only because the operator has changed. So they are
// held.
namespace etcdop::plan {

// Gives each legacy member in `state` the spec that it really runs, and records the edits.
Result<> hold_ignored_edits(const View& view, ClusterState& state);

// What is left of the holds, after what the user has done since.
std::optional<Adoption> remaining_holds(const View& view);
// The value of the `approve` annotation that lets these edits go ahead.
std::string incident_of(const Adoption& adoption);
// The fields, for a person.
std::string list_edits(const Adoption& adoption);

// Compares a spec with what the legacy operator's members run.
// What the pod has, for each field in which it falls short of the spec. `pvc` is the pod's, if that was seen.
Fields shortfall_of(const Observed& observed, const Pod& pod, const Pvc* pvc);
// The same for a member of which only the PVC is left.
Fields shortfall_of(const Observed& observed, const Pvc& pvc);

// For `initialize`, when `state` has members that coreos/etcd-operator made.
Decision take_over(const View& view, ClusterState state);
// Marks its pods and PVCs, and releases held edits.
Decision adopt(const View& view);

}  // namespace etcdop::plan
