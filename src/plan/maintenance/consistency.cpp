// etcd's CORRUPT alarm names a member that differs from the leader, and the leader may be the one at fault. So nothing
// is done on its word alone: the members' own hashes decide.

#include "plan/maintenance/consistency.h"

#include <algorithm>

#include "plan/view.h"

namespace etcdop::plan {
namespace {

// Should hashes ever differ for a harmless reason, this keeps a cluster from replacing its members without pause.
constexpr Duration kExpulsionInterval = 1h;

struct Verdict {
  enum class Kind { Unknown, Equal, Outvoted, Split };
  Kind kind = Kind::Unknown;
  std::uint64_t dissenter = 0;

  bool operator==(const Verdict&) const = default;
};

Verdict compare(const Patient& patient, std::vector<Fingerprint> all) {
  std::erase_if(all, [&](const Fingerprint& one) { return patient.voter(one.member) == nullptr; });
  const auto in_majority = [&](const Fingerprint& one) {
    return std::ranges::count(all, one.value, &Fingerprint::value) >=
           quorum_of(static_cast<int>(patient.voters.size()));
  };
  if (std::ranges::none_of(all, in_majority)) return {all_equal(all) ? Verdict::Kind::Unknown : Verdict::Kind::Split};
  const auto odd = std::ranges::find_if_not(all, in_majority);
  return odd == all.end() ? Verdict{Verdict::Kind::Equal} : Verdict{Verdict::Kind::Outvoted, odd->member};
}

// A difference counts once it has been seen twice, since a hash can race with a compaction.
Verdict verdict_on(const Patient& patient) {
  // A member has nobody to differ from, though it may be corrupt.
  if (patient.voters.size() == 1) return {Verdict::Kind::Equal};
  const Verdict last = compare(patient, patient.checkup.fingerprints);
  const bool stands =
      last.kind == Verdict::Kind::Equal || last == compare(patient, patient.checkup.earlier_fingerprints);
  return stands ? last : Verdict{};
}

// The culprit has left, and etcd keeps the alarm all the same.
bool is_outdated(const Patient& patient, const Alarm& alarm) {
  const auto has_left = [&](std::uint64_t id) { return id != 0 && patient.voter(id) == nullptr; };
  return has_left(alarm.member) || has_left(patient.log.expelled);
}

const Voter* suspect(const Patient& patient, const Verdict& verdict) {
  if (verdict.kind == Verdict::Kind::Outvoted) return patient.voter(verdict.dissenter);
  if (verdict.kind == Verdict::Kind::Split) return nullptr;
  for (const Alarm& alarm : patient.checkup.raised(Alarm::Kind::Corrupt)) {
    if (!is_outdated(patient, alarm) && alarm.member != 0) return patient.voter(alarm.member);
  }
  return nullptr;
}

std::string evidence(const Verdict& verdict) {
  return verdict.kind == Verdict::Kind::Outvoted ? "its data differs from the majority's"
                                                 : "etcd's CORRUPT alarm names it";
}

bool can_replace(const Patient& patient) { return patient.may_replace && patient.voters.size() >= 3; }

Advice expel(const Patient& patient, const Voter& voter, const Verdict& verdict) {
  if (verdict.kind == Verdict::Kind::Unknown) return {.waiting = "the members' hashes to be compared"};
  Advice advice{.expel = voter.id,
                .reason = evidence(verdict),
                .events = {{"ReplacingCorruptMember",
                            "Member " + voter.name + " is being replaced: " + evidence(verdict), true}}};
  if (patient.log.expelled == voter.id) return advice;
  const Time allowed = patient.log.expelled_at + kExpulsionInterval;
  if (patient.now < allowed && patient.checkup.raised(Alarm::Kind::Corrupt).empty())
    return {.waiting = format_time(allowed) + " to replace another corrupt member"};
  advice.log = patient.log;
  advice.log->expelled = voter.id;
  advice.log->expelled_at = patient.now;
  return advice;
}

}  // namespace

bool all_equal(const std::vector<Fingerprint>& fingerprints) {
  return std::ranges::adjacent_find(fingerprints, std::not_equal_to(), &Fingerprint::value) == fingerprints.end();
}

std::optional<Advice> care_for_consistency(const Patient& patient) {
  const Verdict verdict = verdict_on(patient);
  if (const Voter* voter = suspect(patient, verdict))
    return can_replace(patient) ? expel(patient, *voter, verdict) : Advice{};
  if (verdict.kind == Verdict::Kind::Split) return Advice{};

  const std::vector<Alarm> alarms = patient.checkup.raised(Alarm::Kind::Corrupt);
  const auto healthy = std::ranges::find(patient.voters, true, &Voter::healthy);
  if (alarms.empty()) {
    if (patient.log.expelled == 0) return std::nullopt;
    Advice advice{.log = patient.log, .reason = "recording that the members agree again"};
    advice.log->expelled = 0;
    return advice;
  }
  if (!patient.may_replace || verdict.kind != Verdict::Kind::Equal || !is_outdated(patient, alarms.front()) ||
      healthy == patient.voters.end()) {
    return Advice{};
  }
  return Advice{.chore = Chore{.kind = Chore::Kind::Disarm, .member = healthy->id, .alarm = alarms.front()},
                .reason = "disarming the CORRUPT alarm",
                .events = {{"AlarmDisarmed", "The corrupt member has left, and the others agree"}}};
}

api::Condition consistency_condition(const Patient& patient) {
  const Verdict verdict = verdict_on(patient);
  const bool alarmed = !patient.checkup.raised(Alarm::Kind::Corrupt).empty();
  if (const Voter* voter = suspect(patient, verdict)) {
    std::string mend = "remove it, and add it again with an empty data directory";
    if (alarmed) mend += ", then run etcdctl alarm disarm";
    if (can_replace(patient)) mend = "it will be replaced";
    if (patient.voters.size() < 3) mend = "no majority can vouch for another copy, so restore a backup";
    return {"Consistent", false, "MemberCorrupt",
            "member " + voter->name + " is corrupt: " + evidence(verdict) + "; " + mend};
  }
  if (verdict.kind == Verdict::Kind::Split) {
    return {"Consistent", false, "MembersDisagree",
            "the members' data differ, and no majority agrees; restore a backup"};
  }
  if (alarmed) {
    return {"Consistent", false, "CorruptAlarm",
            "etcd refuses writes under a CORRUPT alarm that names no present member; it can be disarmed once etcdctl "
            "endpoint hashkv --cluster shows equal hashes"};
  }
  if (verdict.kind == Verdict::Kind::Unknown)
    return {"Consistent", false, "NotCompared", "no majority of the members has given a hash of its data yet", true};
  return {"Consistent", true, "NoDifferenceFound", ""};
}

}  // namespace etcdop::plan
