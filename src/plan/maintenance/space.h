#pragma once

#include "plan/maintenance/policy.h"

// Keeps the databases small, and gets a cluster that has hit its quota to take writes again.
namespace etcdop::plan {

// Notes the outcome of a defragmentation that has ended.
std::optional<Advice> conclude_defragmentation(const Patient& patient);
Advice care_for_space(const Patient& patient);
api::Condition space_condition(const Patient& patient);

// Rounded up to two digits of MiB, so that a status does not follow every write.
std::string rough_size(std::int64_t bytes);

}  // namespace etcdop::plan
