#include "plan/maintenance/policy.h"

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
constexpr Duration kTightInterval = 1min;
constexpr Duration kBusyInterval = 2min;
constexpr Duration kCompactionInterval = 1min;

bool noticeable(std::int64_t change, std::int64_t size) {
  return change > 0 && change >= size / 100 * kNoticeablePercent;
}

bool is_full(const MaintenanceInput& input, const Database& database) {
  if (database.quota != 0) return database.fills(kFullPercent);
  // Its etcd does not tell its quota, but that cannot be far from the size at which it raised the alarm.
  const Defragmentation* last = input.log.last_of(database.member);
  return last == nullptr || !noticeable(last->size_before - database.size, last->size_before);
}

bool pays(const MaintenanceInput& input, const Database& database) {
  std::int64_t waste = database.waste();
  // etcd compares the whole file with its quota.
  const bool is_tight = database.fills(kNearQuotaPercent);
  // Busy clients are about to fill the gaps again, and would only be held up.
  if (input.now - input.log.pressed_at < (is_tight ? kBusyInterval : kRoutineInterval)) return false;
  if (const Defragmentation* last = input.log.last_of(database.member)) {
    if (input.now - last->started < (is_tight ? kTightInterval : kRoutineInterval)) return false;
    if (last->futile >= kMostFutileTries) waste -= last->waste_after;
  }
  return (is_tight || database.size >= input.policy->min_size) &&
         waste * 100 >= database.size * input.policy->min_waste_percent;
}

// The size in use lags until the next write, which NOSPACE forbids, so it cannot show that there is nothing to gain.
bool is_untried(const MaintenanceInput& input, const Database& database) {
  const Defragmentation* last = input.log.last_of(database.member);
  return last == nullptr || database.compact_revision > last->compact_revision ||
         noticeable(database.waste() - last->waste_after, database.size) ||
         noticeable(database.size - last->size_after, database.size);
}

bool deserves_retry(const MaintenanceInput& input, const Database& database) {
  const Defragmentation* last = input.log.last_of(database.member);
  return last != nullptr && last->futile < kMostFutileTries &&
         input.now - last->started >= backoff(last->futile, kUrgentRetry, kRoutineInterval);
}

// The leader comes last, so that leadership moves only once.
template <typename Predicate>
const Voter* next_where(const MaintenanceInput& input, Predicate holds) {
  const Voter* next = nullptr;
  for (const Voter& voter : input.voters) {
    const Database* database = input.databases.database(voter.id);
    if (database != nullptr && holds(input, *database) && (next == nullptr || next->leader)) next = &voter;
  }
  return next;
}

const Voter* next_full_where(const MaintenanceInput& input, auto holds) {
  return next_where(input, [&](const MaintenanceInput&, const Database& database) {
    return is_full(input, database) && holds(input, database);
  });
}

bool all_healthy(const MaintenanceInput& input) {
  return std::ranges::all_of(
      input.voters, [&](const Voter& voter) { return voter.healthy && input.databases.database(voter.id) != nullptr; });
}

MaintenanceDecision defragment(const MaintenanceInput& input, const Voter& voter) {
  const auto replacement = std::ranges::find(input.voters, false, &Voter::leader);
  if (voter.leader && voter.can_move_leader && replacement != input.voters.end()) {
    return {
        .operation = Operation{.kind = Operation::Kind::MoveLeader, .member = voter.id, .replacement = replacement->id},
        .reason = "moving leadership to " + replacement->name + " before " + voter.name + " is defragmented"};
  }
  const Database& database = *input.databases.database(voter.id);
  const Defragmentation* last = input.log.last_of(voter.id);
  MaintenanceDecision decision{.defragment = voter.id, .log = input.log, .reason = "defragmenting " + voter.name};
  std::erase_if(decision.log->defragmentations, [&](const Defragmentation& other) {
    return other.member == voter.id || input.voter(other.member) == nullptr;
  });
  decision.log->defragmentations.push_back({.member = voter.id,
                                            .started = input.now,
                                            .size_before = database.size,
                                            .compact_revision = database.compact_revision,
                                            .futile = last != nullptr ? last->futile : 0,
                                            .request = input.request.id});
  return decision;
}

MaintenanceDecision compact(const MaintenanceInput& input, std::int64_t revision) {
  MaintenanceDecision decision = compact_to(input, revision);
  decision.events = {
      {"Compacted", "Dropped the history before revision " + std::to_string(revision) + ", since the database is full",
       true}};
  decision.log->defragmentations.clear();
  decision.log->compacted_at = input.now;
  return decision;
}

MaintenanceDecision disarm(const MaintenanceInput& input, const std::vector<Alarm>& alarms) {
  MaintenanceDecision decision{
      .operation =
          Operation{.kind = Operation::Kind::Disarm, .member = input.voters.front().id, .alarm = alarms.front()},
      .reason = "disarming the NOSPACE alarm of " + input.name_of(alarms.front().member)};
  if (alarms.size() == 1) decision.events.push_back({"AlarmDisarmed", "There is space, and etcd takes writes again"});
  if (input.log.compacted_to != 0) {
    decision.log = input.log;
    decision.log->compacted_to = 0;
    decision.log->compacted_at = {};
  }
  // Where the quota is not known, an alarm that comes back shows that what was gained is not enough.
  const auto hides_quota = [](const Database& database) { return database.quota == 0; };
  if (alarms.size() == 1 && std::ranges::any_of(input.databases.databases, hides_quota)) {
    if (!decision.log) decision.log = input.log;
    for (Defragmentation& last : decision.log->defragmentations) last.size_before = last.size_after;
  }
  return decision;
}

bool allows_defragmenting(const api::MaintenancePolicy& policy) {
  return policy.defragment || policy.compact_on_no_space == true;
}

MaintenanceDecision make_space(const MaintenanceInput& input, const std::vector<Alarm>& alarms) {
  if (!all_healthy(input)) return {.waiting = "all members to be healthy before space is freed"};
  if (next_where(input, is_full) == nullptr) return disarm(input, alarms);
  if (!allows_defragmenting(*input.policy)) return {};
  // All hold the same history, so if defragmenting was not enough for one, it will not be for the others.
  const bool needs_more = next_full_where(input, std::not_fn(is_untried)) != nullptr;
  const std::int64_t revision = compactable(input);
  if ((needs_more || input.policy->compact) && input.policy->may_keep_less() && revision != 0 &&
      input.now - input.log.compacted_at >= kCompactionInterval) {
    return compact(input, revision);
  }
  const Voter* next = next_full_where(input, is_untried);
  if (next == nullptr) next = next_full_where(input, deserves_retry);
  return next == nullptr ? MaintenanceDecision{} : defragment(input, *next);
}

// The user has asked, so it does not matter whether it pays.
MaintenanceDecision follow_request(const MaintenanceInput& input) {
  if (!all_healthy(input)) return {.waiting = "all members to be healthy before any is defragmented"};
  const Voter* next = next_where(input, [&](const MaintenanceInput&, const Database& database) {
    const Defragmentation* last = input.log.last_of(database.member);
    const bool meant = input.request.member.empty() || input.request.member == input.name_of(database.member);
    return meant && (last == nullptr || last->request != input.request.id);
  });
  if (next != nullptr) return defragment(input, *next);
  MaintenanceDecision decision{.log = input.log,
                               .reason = "recording that the defragmentation that was asked for is done"};
  decision.log->request = input.request.id;
  return decision;
}

std::string how_to_raise(const MaintenanceInput& input) {
  return input.raise_quota.empty() ? "raise etcd's --quota-backend-bytes" : input.raise_quota;
}

std::string way_out(const MaintenanceInput& input) {
  const std::string raise = how_to_raise(input);
  const std::string consent = "set spec.maintenance.compactOnNoSpace to let the operator drop old revisions, or ";
  if (!input.policy || !allows_defragmenting(*input.policy))
    return consent + "run etcdctl compact, defrag and alarm disarm yourself, or " + raise;
  if (input.policy->may_keep_less()) return "if defragmenting and compacting are not enough, delete keys or " + raise;
  return "if defragmenting is not enough, " + consent + "delete keys and compact, or " + raise;
}

}  // namespace

std::optional<MaintenanceDecision> conclude_defragmentation(const MaintenanceInput& input) {
  MaintenanceLog log = input.log;
  for (Defragmentation& last : log.defragmentations) {
    const Database* database = input.databases.database(last.member);
    if (last.size_after != 0 || database == nullptr || database->size == 0) continue;
    const bool gained = noticeable(last.size_before - database->size, last.size_before);
    last.size_after = database->size;
    last.waste_after = database->waste();
    last.futile = gained ? 0 : last.futile + 1;
    const std::string name = input.name_of(last.member);
    const std::string sizes = " from " + rough_size(last.size_before) + " to " + rough_size(last.size_after);
    return MaintenanceDecision{
        .log = log,
        .reason = "recording that " + name + " has been defragmented",
        .events = {gained ? Event{"Defragmented", std::format("Member {} shrank{}", name, sizes)}
                          : Event{"NothingGained", "Defragmenting " + name + " freed no space", true}}};
  }
  return std::nullopt;
}

MaintenanceDecision care_for_space(const MaintenanceInput& input) {
  if (!input.request.id.empty() && input.request.id != input.log.request) return follow_request(input);
  if (const auto alarms = input.databases.raised(Alarm::Kind::NoSpace); !alarms.empty())
    return make_space(input, alarms);
  if (auto decision = care_for_history(input)) return *decision;
  if (!input.policy->defragment || !input.quiet || !all_healthy(input)) return {};
  const Voter* next = next_where(input, pays);
  return next == nullptr ? MaintenanceDecision{} : defragment(input, *next);
}

Condition space_condition(const MaintenanceInput& input) {
  if (!input.databases.raised(Alarm::Kind::NoSpace).empty())
    return {Type::HasSpace, false, Reason::NoSpace, "etcd has hit its quota and refuses writes; " + way_out(input)};
  for (const Database& database : input.databases.databases) {
    if (!database.fills(kNearQuotaPercent)) continue;
    return {Type::HasSpace, false, Reason::NearQuota,
            "the database of " + input.name_of(database.member) + " fills over " + std::to_string(kNearQuotaPercent) +
                "% of its quota of " + api::format_quantity(database.quota) +
                ", at which etcd refuses writes; compact its history, delete keys or " + how_to_raise(input)};
  }
  return {Type::HasSpace, true, Reason::BelowQuota, ""};
}

std::string rough_size(std::int64_t bytes) {
  std::int64_t unit = 1 << 20;
  while (bytes > 100 * unit) unit *= 10;
  return api::format_quantity((bytes + unit - 1) / unit * unit);
}

}  // namespace etcdop::plan
