#pragma once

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

}  // namespace etcdop::plan
