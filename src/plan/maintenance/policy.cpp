#include "plan/maintenance/policy.h"

#include <algorithm>

#include "api/quantity.h"
#include "base/text.h"

namespace etcdop::plan {

const Voter* MaintenanceInput::voter(std::uint64_t id) const {
  const auto found = std::ranges::find(voters, id, &Voter::id);
  return found == voters.end() ? nullptr : &*found;
}

std::string MaintenanceInput::name_of(std::uint64_t id) const {
  return voter(id) != nullptr ? voter(id)->name : to_hex(id);
}

MaintenanceDecision decide_maintenance(const MaintenanceInput& input) {
  if (auto decision = conclude_defragmentation(input)) return *decision;
  const bool may_act = input.policy && !input.voters.empty() && !input.databases.databases.empty();
  for (const Voter& voter : input.voters) {
    if (!input.log.excuses(voter.id, input.now)) continue;
    // That can take minutes, in which clients go on filling the other members.
    const auto compacting = may_act && input.databases.alarms.empty() ? care_for_history(input) : std::nullopt;
    return compacting.value_or(MaintenanceDecision{.waiting = voter.name + " to finish defragmenting"});
  }
  if (!may_act) return {};
  if (auto decision = care_for_consistency(input)) return *decision;
  return care_for_space(input);
}

void describe_maintenance(const MaintenanceInput& input, api::ClusterStatus& status) {
  if (input.databases.databases.empty()) return;
  for (api::MemberDetails& member : status.members) {
    const Database* database = input.databases.database(member.id);
    if (database == nullptr) continue;
    member.db_size = rough_size(database->size);
    if (database->quota != 0) member.quota = api::format_quantity(database->quota);
  }
  for (const Alarm& alarm : input.databases.alarms)
    status.alarms.push_back({alarm.kind == Alarm::Kind::NoSpace ? "NOSPACE" : "CORRUPT", input.name_of(alarm.member)});
  std::ranges::sort(status.alarms);

  for (const Condition& condition : {consistency_condition(input), space_condition(input)}) {
    const auto degraded = std::ranges::find(status.conditions, Type::Degraded, &Condition::type);
    if (condition.fails() && condition.reason != Reason::NearQuota && degraded != status.conditions.end() &&
        !degraded->holds)
      *degraded = {Type::Degraded, true, condition.reason, condition.message};
    status.conditions.push_back(condition);
  }
}

std::vector<Event> maintenance_notices(const api::ClusterStatus& status) {
  std::vector<Event> notices;
  for (const Type type : {Type::Consistent, Type::HasSpace}) {
    const Condition* condition = api::find_condition(status.conditions, type);
    if (condition != nullptr && condition->fails())
      notices.push_back({name_of(condition->reason), condition->message, true});
  }
  return notices;
}

}  // namespace etcdop::plan
