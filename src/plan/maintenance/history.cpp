#include "plan/maintenance/policy.h"

#include <algorithm>
#include <numeric>

namespace etcdop::plan {
namespace {

// Of the quota. From the first, history older than `keep` goes; from the second, half of the rest; from the third, all.
constexpr int kRoutinePercent = 50;
constexpr int kPressedPercent = 65;
constexpr int kLastChancePercent = 85;
// Where live keys take the room, compacting frees none. It is tried again only after this much growth.
constexpr int kStepPercent = 5;
constexpr std::int64_t kFastestWritesPerSecond = 64 << 20;

// With a known quota, if any has.
const Database& fullest(const DatabaseStatus& status) {
  return *std::ranges::max_element(status.databases, {}, [](const Database& database) {
    return database.quota == 0 ? -1 : database.used() * 1000 / database.quota;
  });
}

std::int64_t compacted(const MaintenanceInput& input) {
  return std::max(input.log.compacted_to,
                  std::ranges::max(input.databases.databases, {}, &Database::compact_revision).compact_revision);
}

std::optional<MaintenanceDecision> drop_old(const MaintenanceInput& input) {
  const Duration keep = input.policy->keep;
  std::int64_t revision = 0;
  for (const RevisionSample& sample : input.databases.samples)
    if (input.now - sample.time >= keep) revision = std::min(sample.revision, compactable(input));
  if (revision <= compacted(input) || input.now - input.log.compacted_at < std::max<Duration>(keep / 12, 10s))
    return std::nullopt;
  MaintenanceDecision decision = compact_to(input, revision);
  decision.log->compacted_at = input.now;
  return decision;
}

std::optional<MaintenanceDecision> drop_recent(const MaintenanceInput& input, const Database& database) {
  std::int64_t revision = compactable(input);
  if (database.used() < database.quota / 100 * kLastChancePercent)
    revision = std::min(revision, std::midpoint(database.revision, compacted(input)));
  if (revision <= compacted(input)) return std::nullopt;
  MaintenanceDecision decision = compact_to(input, revision);
  decision.log->pressed_at = input.now;
  decision.log->used_when_pressed = database.used();
  decision.events = {{"Compacted", "Dropped the history before revision " + std::to_string(revision) +
                                       ", sooner than spec.maintenance.compaction.keep, to stay under the quota"}};
  return decision;
}

}  // namespace

std::int64_t compactable(const MaintenanceInput& input) {
  std::int64_t revision = std::ranges::min(input.databases.databases, {}, &Database::revision).revision;
  for (const ChangeLog& log : input.change_logs)
    if (log.works(input.now)) revision = std::min(revision, log.revision);
  return revision > compacted(input) ? revision : 0;
}

MaintenanceDecision compact_to(const MaintenanceInput& input, std::int64_t revision) {
  const Voter& asked = *std::ranges::max_element(
      input.voters, {}, [&](const Voter& voter) { return voter.healthy && !input.log.excuses(voter.id, input.now); });
  MaintenanceDecision decision{
      .operation = Operation{.kind = Operation::Kind::Compact, .member = asked.id, .revision = revision},
      .log = input.log,
      .reason = "compacting the history before revision " + std::to_string(revision)};
  decision.log->compacted_to = revision;
  return decision;
}

std::optional<MaintenanceDecision> care_for_history(const MaintenanceInput& input) {
  const Database& database = fullest(input.databases);
  if (!input.policy->compact || database.quota == 0) return std::nullopt;
  const std::int64_t step = database.quota / 100 * kStepPercent;
  if (database.used() < input.log.used_when_pressed - step) {
    MaintenanceDecision decision{.log = input.log, .reason = "recording that compacting has freed space"};
    decision.log->used_when_pressed = 0;
    return decision;
  }
  if (!database.fills(kRoutinePercent)) return std::nullopt;
  if (auto decision = drop_old(input)) return decision;
  const bool is_pressed =
      database.used() >= std::max(database.quota / 100 * kPressedPercent, input.log.used_when_pressed + step);
  return is_pressed && input.policy->may_keep_less() ? drop_recent(input, database) : std::nullopt;
}

bool may_need_compaction(const DatabaseStatus& status) {
  return std::ranges::any_of(status.databases, [](const Database& database) {
    return database.used() >= database.quota / 100 * kRoutinePercent;
  });
}

Duration time_to_fill(const DatabaseStatus& status) {
  if (status.databases.empty() || fullest(status).quota == 0) return Duration::max();
  const Database& database = fullest(status);
  return 1ms * ((database.quota - database.used()) / (kFastestWritesPerSecond / 1000));
}

}  // namespace etcdop::plan
