#pragma once

#include "plan/model/observed.h"
#include "plan/model/spec_fields.h"

// Compares a spec with what the legacy operator's members run.
namespace etcdop::plan {

// What the pod has, for each field in which it falls short of the spec. `pvc` is the pod's, if that was seen.
Fields shortfall_of(const Observed& observed, const Pod& pod, const Pvc* pvc);
// The same for a member of which only the PVC is left.
Fields shortfall_of(const Observed& observed, const Pvc& pvc);

}  // namespace etcdop::plan
