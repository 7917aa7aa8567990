#pragma once

#include "plan/maintenance/policy.h"

// Keeps the databases small, and gets a cluster that has hit its quota to take writes again.
namespace etcdop::plan {

// Notes the outcome of a defragmentation that has ended.
std::optional<MaintenanceDecision> conclude_defragmentation(const MaintenanceInput& input);
MaintenanceDecision care_for_space(const MaintenanceInput& input);
Condition space_condition(const MaintenanceInput& input);

// Rounded up to two digits of MiB, so that a status does not follow every write.
std::string rough_size(std::int64_t bytes);

}  // namespace etcdop::plan
