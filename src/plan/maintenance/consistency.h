#pragma once

#include "plan/maintenance/policy.h"

// Finds a member whose data differs from the majority's.
namespace etcdop::plan {

// Nothing if the members are sound, as far as is known.
std::optional<Advice> care_for_consistency(const Patient& patient);
api::Condition consistency_condition(const Patient& patient);

bool all_equal(const std::vector<Fingerprint>& fingerprints);

}  // namespace etcdop::plan
