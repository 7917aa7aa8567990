#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/cluster_status.h"
#include "api/maintenance.h"
#include "plan/model/action.h"
#include "plan/model/databases.h"

// When to defragment, compact, disarm an alarm or give up a corrupt member. One policy serves both kinds of cluster.
namespace etcdop::plan {

inline constexpr int kNearQuotaPercent = 80;

// A cluster, as maintenance sees it.
struct MaintenanceInput {
  std::optional<api::MaintenancePolicy> policy;  // with none, it is only reported on
  std::vector<Voter> voters;
  DatabaseStatus databases;
  std::vector<ChangeLog> change_logs;
  MaintenanceLog log;
  DefragmentRequest request;
  Time now;
  bool quiet = false;        // nothing else is under way, so there is time for what is not urgent
  bool may_replace = false;  // its members are the operator's own
  std::string raise_quota;   // how the user can, for those

  [[nodiscard]] const Voter* voter(std::uint64_t id) const;
  // Its ID, for one that is not a voter.
  [[nodiscard]] std::string name_of(std::uint64_t id) const;
};

// The next thing to do. At most one of the first three is set.
struct MaintenanceDecision {
  std::optional<Operation> operation;
  std::uint64_t defragment = 0;  // these two are members, and need a permit
  std::uint64_t expel = 0;
  std::optional<MaintenanceLog> log;
  std::string reason;
  std::vector<Event> events;
  std::string waiting;  // for what, if there is work that cannot be done yet

  // The log is written first, except where it says that the operation has been done.
  [[nodiscard]] bool logs_afterwards() const { return operation.has_value(); }
};

MaintenanceDecision decide_maintenance(const MaintenanceInput& input);

// Adds HasSpace and Consistent, the alarms and the members' sizes. Degraded follows if writes are refused or unsafe.
void describe_maintenance(const MaintenanceInput& input, api::ClusterStatus& status);
// The conditions among those that need a person.
std::vector<Event> maintenance_notices(const api::ClusterStatus& status);

// Keeps the databases small, and gets a cluster that has hit its quota to take writes again.
// Notes the outcome of a defragmentation that has ended.
std::optional<MaintenanceDecision> conclude_defragmentation(const MaintenanceInput& input);
MaintenanceDecision care_for_space(const MaintenanceInput& input);
Condition space_condition(const MaintenanceInput& input);

// Rounded up to two digits of MiB, so that a status does not follow every write.
std::string rough_size(std::int64_t bytes);

// Drops old revisions before they fill the quota.

// Empty if there is nothing to drop.
std::optional<MaintenanceDecision> care_for_history(const MaintenanceInput& input);
// The revision up to which there is history that may be dropped, or 0.
std::int64_t compactable(const MaintenanceInput& input);
MaintenanceDecision compact_to(const MaintenanceInput& input, std::int64_t revision);
// False while every member uses under half its quota. No history is dropped to make room then.
bool may_need_compaction(const DatabaseStatus& status);
// How soon the database must be looked at again, so that busy clients cannot fill it unseen.
Duration time_to_fill(const DatabaseStatus& status);

// Finds a member whose data differs from the majority's.
// Empty if the members are sound, as far as is known.
std::optional<MaintenanceDecision> care_for_consistency(const MaintenanceInput& input);
Condition consistency_condition(const MaintenanceInput& input);

bool all_equal(const std::vector<Fingerprint>& fingerprints);

}  // namespace etcdop::plan
