#include "plan/model/first_revision.h"

namespace etcdop::plan {
namespace {

constexpr std::int64_t kTicksPerMillisecond = 100;
constexpr std::int64_t kFifteenDigits = 100'000'000'000'000;
// From here the clock takes until 2057 to reach 15 digits.
constexpr Time kClockStart = std::chrono::sys_days(std::chrono::January / 1 / 2026);
// For revisions that some other tool has put ahead of the clock.
constexpr std::int64_t kRevisionMargin = 1'000'000'000;

}  // namespace

std::int64_t high_revision_at(Time time) { return time.time_since_epoch().count() * kTicksPerMillisecond; }

std::int64_t first_revision_after(std::int64_t seen, Time now) {
  const std::int64_t by_clock = high_revision_at(now) - (seen < kFifteenDigits ? high_revision_at(kClockStart) : 0);
  return seen < by_clock ? by_clock : seen + kRevisionMargin;
}

protocol::RestoreSnapshot restore_snapshot_for(const protocol::Outcome& snapshot,
                                               const std::optional<ClusterState>& state, std::int64_t seen, Time now) {
  const std::int64_t first =
      first_revision_after(std::max({seen, snapshot.revision, state ? state->least_revision() : 0}), now);
  return {snapshot.sha256, first - snapshot.revision, first, snapshot.minor};
}

}  // namespace etcdop::plan
