// etcd's CORRUPT alarm names a member that differs from the leader, and the leader may be the one at fault. So nothing
// is done on its word alone: the members' own hashes decide.

#include "plan/maintenance/policy.h"

#include <algorithm>

#include "plan/model/view.h"

namespace etcdop::plan {
namespace {

// Should hashes ever differ for a harmless reason, this keeps a cluster from replacing its members without pause.
constexpr Duration kExpulsionInterval = 1h;

struct Comparison {
  enum class Kind { Unknown, Equal, Outvoted, Split };
  Kind kind = Kind::Unknown;
  std::uint64_t dissenter = 0;

  bool operator==(const Comparison&) const = default;
};

Comparison compare(const MaintenanceInput& input, std::vector<Fingerprint> all) {
  std::erase_if(all, [&](const Fingerprint& one) { return input.voter(one.member) == nullptr; });
  const auto in_majority = [&](const Fingerprint& one) {
    return std::ranges::count(all, one.value, &Fingerprint::value) >= quorum_of(static_cast<int>(input.voters.size()));
  };
  if (std::ranges::none_of(all, in_majority))
    return {all_equal(all) ? Comparison::Kind::Unknown : Comparison::Kind::Split};
  const auto odd = std::ranges::find_if_not(all, in_majority);
  return odd == all.end() ? Comparison{Comparison::Kind::Equal} : Comparison{Comparison::Kind::Outvoted, odd->member};
}

// A difference counts once it has been seen twice, since a hash can race with a compaction.
Comparison comparison_of(const MaintenanceInput& input) {
  // A member has nobody to differ from, though it may be corrupt.
  if (input.voters.size() == 1) return {Comparison::Kind::Equal};
  const Comparison last = compare(input, input.databases.fingerprints);
  const bool stands =
      last.kind == Comparison::Kind::Equal || last == compare(input, input.databases.earlier_fingerprints);
  return stands ? last : Comparison{};
}

// The culprit has left, and etcd keeps the alarm all the same.
bool is_outdated(const MaintenanceInput& input, const Alarm& alarm) {
  const auto has_left = [&](std::uint64_t id) { return id != 0 && input.voter(id) == nullptr; };
  return has_left(alarm.member) || has_left(input.log.expelled);
}

const Voter* suspect(const MaintenanceInput& input, const Comparison& comparison) {
  if (comparison.kind == Comparison::Kind::Outvoted) return input.voter(comparison.dissenter);
  if (comparison.kind == Comparison::Kind::Split) return nullptr;
  for (const Alarm& alarm : input.databases.raised(Alarm::Kind::Corrupt))
    if (!is_outdated(input, alarm) && alarm.member != 0) return input.voter(alarm.member);
  return nullptr;
}

std::string evidence(const Comparison& comparison) {
  return comparison.kind == Comparison::Kind::Outvoted ? "its data differs from the majority's"
                                                       : "etcd's CORRUPT alarm names it";
}

bool can_replace(const MaintenanceInput& input) { return input.may_replace && input.voters.size() >= 3; }

MaintenanceDecision expel(const MaintenanceInput& input, const Voter& voter, const Comparison& comparison) {
  if (comparison.kind == Comparison::Kind::Unknown) return {.waiting = "the members' hashes to be compared"};
  MaintenanceDecision decision{
      .expel = voter.id,
      .reason = evidence(comparison),
      .events = {
          {"ReplacingCorruptMember", "Member " + voter.name + " is being replaced: " + evidence(comparison), true}}};
  if (input.log.expelled == voter.id) return decision;
  const Time allowed = input.log.expelled_at + kExpulsionInterval;
  if (input.now < allowed && input.databases.raised(Alarm::Kind::Corrupt).empty())
    return {.waiting = format_time(allowed) + " to replace another corrupt member"};
  decision.log = input.log;
  decision.log->expelled = voter.id;
  decision.log->expelled_at = input.now;
  return decision;
}

}  // namespace

bool all_equal(const std::vector<Fingerprint>& fingerprints) {
  return std::ranges::adjacent_find(fingerprints, std::not_equal_to(), &Fingerprint::value) == fingerprints.end();
}

std::optional<MaintenanceDecision> care_for_consistency(const MaintenanceInput& input) {
  const Comparison comparison = comparison_of(input);
  if (const Voter* voter = suspect(input, comparison))
    return can_replace(input) ? expel(input, *voter, comparison) : MaintenanceDecision{};
  if (comparison.kind == Comparison::Kind::Split) return MaintenanceDecision{};

  const std::vector<Alarm> alarms = input.databases.raised(Alarm::Kind::Corrupt);
  const auto healthy = std::ranges::find(input.voters, true, &Voter::healthy);
  if (alarms.empty()) {
    if (input.log.expelled == 0) return std::nullopt;
    MaintenanceDecision decision{.log = input.log, .reason = "recording that the members agree again"};
    decision.log->expelled = 0;
    return decision;
  }
  if (!input.may_replace || comparison.kind != Comparison::Kind::Equal || !is_outdated(input, alarms.front()) ||
      healthy == input.voters.end()) {
    return MaintenanceDecision{};
  }
  return MaintenanceDecision{
      .operation = Operation{.kind = Operation::Kind::Disarm, .member = healthy->id, .alarm = alarms.front()},
      .reason = "disarming the CORRUPT alarm",
      .events = {{"AlarmDisarmed", "The corrupt member has left, and the others agree"}}};
}

Condition consistency_condition(const MaintenanceInput& input) {
  const Comparison comparison = comparison_of(input);
  const bool alarmed = !input.databases.raised(Alarm::Kind::Corrupt).empty();
  if (const Voter* voter = suspect(input, comparison)) {
    std::string fix = "remove it, and add it again with an empty data directory";
    if (alarmed) fix += ", then run etcdctl alarm disarm";
    if (can_replace(input)) fix = "it will be replaced";
    if (input.voters.size() < 3) fix = "no majority can vouch for another copy, so restore a backup";
    return {Type::Consistent, false, Reason::MemberCorrupt,
            "member " + voter->name + " is corrupt: " + evidence(comparison) + "; " + fix};
  }
  if (comparison.kind == Comparison::Kind::Split) {
    return {Type::Consistent, false, Reason::MembersDisagree,
            "the members' data differ, and no majority agrees; restore a backup"};
  }
  if (alarmed) {
    return {Type::Consistent, false, Reason::CorruptAlarm,
            "etcd refuses writes under a CORRUPT alarm that names no present member; it can be disarmed once etcdctl "
            "endpoint hashkv --cluster shows equal hashes"};
  }
  if (comparison.kind == Comparison::Kind::Unknown)
    return {Type::Consistent, false, Reason::NotCompared, "no majority of the members has given a hash of its data yet",
            true};
  return {Type::Consistent, true, Reason::NoDifferenceFound, ""};
}

}  // namespace etcdop::plan
