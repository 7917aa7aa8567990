#pragma once

#include "plan/maintenance/policy.h"

// Finds a member whose data differs from the majority's.
namespace etcdop::plan {

// Empty if the members are sound, as far as is known.
std::optional<MaintenanceDecision> care_for_consistency(const MaintenanceInput& input);
Condition consistency_condition(const MaintenanceInput& input);

bool all_equal(const std::vector<Fingerprint>& fingerprints);

}  // namespace etcdop::plan
