#include "plan/maintenance/space.h"

#include <algorithm>
#include <format>
#include <functional>

#include "api/quantity.h"

namespace etcdop::plan {
namespace {

// A change in size below this is no change.
constexpr int kNoticeablePercent = 5;
// Any fuller, and the alarm would be back at once.
constexpr int kFullPercent = 95;
// More than one, since a call can be lost, or come before a compaction has finished.
constexpr int kMostFutileTries = 3;
constexpr Duration kUrgentRetry = 15s;
constexpr Duration kRoutineInterval = 1h;
constexpr Duration kCompactionInterval = 1min;

bool noticeable(std::int64_t change, std::int64_t size) {
  return change > 0 && change >= size / 100 * kNoticeablePercent;
}

bool is_full(const Patient& patient, const Database& database) {
  if (database.quota != 0) return database.fills(kFullPercent);
  // Its etcd does not tell its quota, but that cannot be far from the size at which it raised the alarm.
  const Defragmentation* last = patient.log.last_of(database.member);
  return last == nullptr || !noticeable(last->size_before - database.size, last->size_before);
}

bool pays(const Patient& patient, const Database& database) {
  std::int64_t waste = database.waste();
  if (const Defragmentation* last = patient.log.last_of(database.member)) {
    if (patient.now - last->started < kRoutineInterval) return false;
    if (last->futile >= kMostFutileTries) waste -= last->waste_after;
  }
  return database.size >= patient.policy->min_size && waste * 100 >= database.size * patient.policy->min_waste_percent;
}

// The size in use lags until the next write, which NOSPACE forbids, so it cannot show that there is nothing to gain.
bool is_untried(const Patient& patient, const Database& database) {
  const Defragmentation* last = patient.log.last_of(database.member);
  return last == nullptr || database.compact_revision > last->compact_revision ||
         noticeable(database.waste() - last->waste_after, database.size) ||
         noticeable(database.size - last->size_after, database.size);
}

bool deserves_retry(const Patient& patient, const Database& database) {
  const Defragmentation* last = patient.log.last_of(database.member);
  return last != nullptr && last->futile < kMostFutileTries &&
         patient.now - last->started >= backoff(last->futile, kUrgentRetry, kRoutineInterval);
}

// The leader comes last, so that leadership moves only once.
template <typename Predicate>
const Voter* next_where(const Patient& patient, Predicate holds) {
  const Voter* next = nullptr;
  for (const Voter& voter : patient.voters) {
    const Database* database = patient.checkup.database(voter.id);
    if (database != nullptr && holds(patient, *database) && (next == nullptr || next->leader)) next = &voter;
  }
  return next;
}

const Voter* next_full_where(const Patient& patient, auto holds) {
  return next_where(patient, [&](const Patient&, const Database& database) {
    return is_full(patient, database) && holds(patient, database);
  });
}

bool all_healthy(const Patient& patient) {
  return std::ranges::all_of(patient.voters, [&](const Voter& voter) {
    return voter.healthy && patient.checkup.database(voter.id) != nullptr;
  });
}

Advice defragment(const Patient& patient, const Voter& voter) {
  const auto successor = std::ranges::find(patient.voters, false, &Voter::leader);
  if (voter.leader && voter.can_move_leader && successor != patient.voters.end()) {
    return {.chore = Chore{.kind = Chore::Kind::MoveLeader, .member = voter.id, .successor = successor->id},
            .reason = "moving leadership to " + successor->name + " before " + voter.name + " is defragmented"};
  }
  const Database& database = *patient.checkup.database(voter.id);
  const Defragmentation* last = patient.log.last_of(voter.id);
  Advice advice{.chore = Chore{.kind = Chore::Kind::Defragment, .member = voter.id},
                .log = patient.log,
                .reason = "defragmenting " + voter.name};
  std::erase_if(advice.log->defragmentations, [&](const Defragmentation& other) {
    return other.member == voter.id || patient.voter(other.member) == nullptr;
  });
  advice.log->defragmentations.push_back({.member = voter.id,
                                          .started = patient.now,
                                          .size_before = database.size,
                                          .compact_revision = database.compact_revision,
                                          .futile = last != nullptr ? last->futile : 0});
  if (patient.voters.size() <= 2) {
    advice.events.push_back(
        {"Outage", "Defragmenting " + voter.name + " may hold up requests: the cluster has no member to spare", true});
  }
  return advice;
}

// The revision up to which there is history to drop, or 0.
std::int64_t compactable(const Patient& patient) {
  const Database& behind = *std::ranges::min_element(patient.checkup.databases, {}, &Database::revision);
  return behind.revision > std::max(behind.compact_revision, patient.log.compacted_to) ? behind.revision : 0;
}

Advice compact(const Patient& patient, std::int64_t revision) {
  const std::string what = "the history before revision " + std::to_string(revision);
  Advice advice{.chore = Chore{.kind = Chore::Kind::Compact, .member = patient.voters.front().id, .revision = revision},
                .log = patient.log,
                .reason = "compacting " + what,
                .events = {{"Compacted", "Dropped " + what + ", since the database is full", true}}};
  advice.log->defragmentations.clear();
  advice.log->compacted_to = revision;
  advice.log->compacted_at = patient.now;
  return advice;
}

Advice disarm(const Patient& patient, const std::vector<Alarm>& alarms) {
  Advice advice{
      .chore = Chore{.kind = Chore::Kind::Disarm, .member = patient.voters.front().id, .alarm = alarms.front()},
      .reason = "disarming the NOSPACE alarm of " + patient.name_of(alarms.front().member)};
  if (alarms.size() == 1) advice.events.push_back({"AlarmDisarmed", "There is space, and etcd takes writes again"});
  if (patient.log.compacted_to != 0) {
    advice.log = patient.log;
    advice.log->compacted_to = 0;
    advice.log->compacted_at = {};
  }
  // Where the quota is not known, an alarm that comes back shows that what was gained is not enough.
  const auto hides_quota = [](const Database& database) { return database.quota == 0; };
  if (alarms.size() == 1 && std::ranges::any_of(patient.checkup.databases, hides_quota)) {
    if (!advice.log) advice.log = patient.log;
    for (Defragmentation& last : advice.log->defragmentations) last.size_before = last.size_after;
  }
  return advice;
}

bool may_defragment(const api::MaintenancePolicy& policy) { return policy.defragment || policy.compact_on_no_space; }

Advice make_space(const Patient& patient, const std::vector<Alarm>& alarms) {
  if (!all_healthy(patient)) return {.waiting = "all members to be healthy before space is freed"};
  if (next_where(patient, is_full) == nullptr) return disarm(patient, alarms);
  if (!may_defragment(*patient.policy)) return {};
  // All hold the same history, so if defragmenting was not enough for one, it will not be for the others.
  const bool needs_more = next_full_where(patient, std::not_fn(is_untried)) != nullptr;
  const std::int64_t revision = compactable(patient);
  if (needs_more && patient.policy->compact_on_no_space && revision != 0 &&
      patient.now - patient.log.compacted_at >= kCompactionInterval) {
    return compact(patient, revision);
  }
  const Voter* next = next_full_where(patient, is_untried);
  if (next == nullptr) next = next_full_where(patient, deserves_retry);
  return next == nullptr ? Advice{} : defragment(patient, *next);
}

std::string way_out(const Patient& patient) {
  const std::string raise =
      patient.may_replace ? "raise ETCD_QUOTA_BACKEND_BYTES in spec.pod.etcdEnv" : "raise etcd's --quota-backend-bytes";
  const std::string consent = "set spec.maintenance.compactOnNoSpace to let the operator drop old revisions, or ";
  if (!patient.policy || !may_defragment(*patient.policy))
    return consent + "run etcdctl compact, defrag and alarm disarm yourself, or " + raise;
  if (patient.policy->compact_on_no_space)
    return "if defragmenting and compacting are not enough, delete keys or " + raise;
  return "if defragmenting is not enough, " + consent + "delete keys and compact, or " + raise;
}

}  // namespace

std::optional<Advice> conclude_defragmentation(const Patient& patient) {
  MaintenanceLog log = patient.log;
  for (Defragmentation& last : log.defragmentations) {
    const Database* database = patient.checkup.database(last.member);
    if (last.size_after != 0 || database == nullptr || database->size == 0) continue;
    const bool gained = noticeable(last.size_before - database->size, last.size_before);
    last.size_after = database->size;
    last.waste_after = database->waste();
    last.futile = gained ? 0 : last.futile + 1;
    const std::string name = patient.name_of(last.member);
    const std::string sizes = " from " + rough_size(last.size_before) + " to " + rough_size(last.size_after);
    return Advice{.log = log,
                  .reason = "recording that " + name + " has been defragmented",
                  .events = {gained ? Event{"Defragmented", std::format("Member {} shrank{}", name, sizes)}
                                    : Event{"NothingGained", "Defragmenting " + name + " freed no space", true}}};
  }
  return std::nullopt;
}

Advice care_for_space(const Patient& patient) {
  if (const auto alarms = patient.checkup.raised(Alarm::Kind::NoSpace); !alarms.empty())
    return make_space(patient, alarms);
  if (!patient.policy->defragment || !patient.quiet || !all_healthy(patient)) return {};
  const Voter* next = next_where(patient, pays);
  return next == nullptr ? Advice{} : defragment(patient, *next);
}

api::Condition space_condition(const Patient& patient) {
  if (!patient.checkup.raised(Alarm::Kind::NoSpace).empty())
    return {"HasSpace", false, "NoSpace", "etcd has hit its quota and refuses writes; " + way_out(patient)};
  for (const Database& database : patient.checkup.databases) {
    if (!database.fills(kNearQuotaPercent)) continue;
    return {"HasSpace", false, "NearQuota",
            "the database of " + patient.name_of(database.member) + " fills over " + std::to_string(kNearQuotaPercent) +
                "% of its quota of " + api::format_quantity(database.quota) +
                ", at which etcd refuses writes; compact its history, delete keys or raise the quota"};
  }
  return {"HasSpace", true, "BelowQuota", ""};
}

std::string rough_size(std::int64_t bytes) {
  std::int64_t unit = 1 << 20;
  while (bytes > 100 * unit) unit *= 10;
  return api::format_quantity((bytes + unit - 1) / unit * unit);
}

}  // namespace etcdop::plan
