#pragma once

#include <set>

#include "backup/segment.h"
#include "backup/worker/catalog.h"

// Finds the way to a point in a backup, from listings and labels alone.
namespace etcdop::backup {

// A snapshot, and the segments to replay on it.
struct ReplayPlan {
  std::string snapshot;  // empty if the location holds nothing
  std::int64_t snapshot_size = 0;
  std::optional<Time> snapshot_time;  // from its name
  std::uint64_t cluster_id = 0;
  std::optional<Time> oldest;

  // Where the last segment ends, which may be past the point; or else the snapshot's, as far as they are known.
  std::int64_t revision = 0;
  std::optional<Time> time;

  // For a continuous backup.
  std::optional<Base> base;
  std::vector<Span> segments;
  std::int64_t folder = 0;  // the timeline's last
  std::string gap;          // names what is missing, if the segments end before the point

  [[nodiscard]] std::int64_t log_bytes() const;
  // The state at `reached` holds every write that was acknowledged before this.
  [[nodiscard]] std::optional<Time> complete_to(std::int64_t reached) const;
};

// A time is taken to be known to within this.
inline constexpr Duration kTimeResolution = 3s;

// For the task's location, requester and point. A missing bucket and a point that the backup does not hold are
// NotFound, and a choice between clusters is a Conflict. Of a series, it leaves out the snapshots in `unusable`.
Result<ReplayPlan> plan_replay(const Work& work, const std::set<std::string>& unusable = {});
Result<ReplayPlan> plan_replay(const Work& work, const Catalog& catalog, const std::set<std::string>& unusable = {});
// From one of the timeline's bases that is present, towards the task's point.
Result<ReplayPlan> plan_from(const Work& work, const Catalog& catalog, const Timeline& timeline, const Base& base);

// The stored bytes of a segment; and what they hold, if that is what its name says.
Result<std::string> download(store::Store& store, const Span& span);
Result<Segment> open_segment(const std::string& stored, const Span& span, const std::string& timeline,
                             const Keys& keys);

}  // namespace etcdop::backup
