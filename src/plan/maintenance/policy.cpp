#include "plan/maintenance/policy.h"

#include <algorithm>

#include "api/quantity.h"
#include "base/text.h"
#include "plan/maintenance/consistency.h"
#include "plan/maintenance/space.h"

namespace etcdop::plan {

const Voter* Patient::voter(std::uint64_t id) const {
  const auto found = std::ranges::find(voters, id, &Voter::id);
  return found == voters.end() ? nullptr : &*found;
}

std::string Patient::name_of(std::uint64_t id) const { return voter(id) != nullptr ? voter(id)->name : to_hex(id); }

Advice advise(const Patient& patient) {
  if (auto advice = conclude_defragmentation(patient)) return *advice;
  for (const Voter& voter : patient.voters) {
    if (patient.log.excuses(voter.id, patient.now)) return {.waiting = voter.name + " to finish defragmenting"};
  }
  if (!patient.policy || patient.voters.empty() || patient.checkup.databases.empty()) return {};
  if (auto advice = care_for_consistency(patient)) return *advice;
  return care_for_space(patient);
}

void describe_upkeep(const Patient& patient, api::ClusterStatus& status) {
  if (patient.checkup.databases.empty()) return;
  for (api::MemberDetails& member : status.members) {
    const Database* database = patient.checkup.database(member.id);
    if (database == nullptr) continue;
    member.db_size = rough_size(database->size);
    if (database->quota != 0) member.quota = api::format_quantity(database->quota);
  }
  for (const Alarm& alarm : patient.checkup.alarms)
    status.alarms.push_back(
        {alarm.kind == Alarm::Kind::NoSpace ? "NOSPACE" : "CORRUPT", patient.name_of(alarm.member)});
  std::ranges::sort(status.alarms);

  for (const api::Condition& condition : {consistency_condition(patient), space_condition(patient)}) {
    const auto degraded = std::ranges::find(status.conditions, "Degraded", &api::Condition::type);
    if (condition.fails() && condition.reason != "NearQuota" && degraded != status.conditions.end() && !degraded->holds)
      *degraded = {"Degraded", true, condition.reason, condition.message};
    status.conditions.push_back(condition);
  }
}

std::vector<Event> upkeep_notices(const api::ClusterStatus& status) {
  std::vector<Event> notices;
  for (const char* type : {"Consistent", "HasSpace"}) {
    const api::Condition* condition = api::find_condition(status.conditions, type);
    if (condition != nullptr && condition->fails()) notices.push_back({condition->reason, condition->message, true});
  }
  return notices;
}

}  // namespace etcdop::plan
