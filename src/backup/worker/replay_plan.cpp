#include "backup/worker/replay_plan.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/text.h"

namespace etcdop::backup {
namespace {

// Far more than is ever written. It bounds the memory that a foreign object can take.
constexpr std::size_t kLargestSegment = std::size_t{1} << 30;

Result<std::string> collect(const Source& source) {
  std::string all;
  RETURN_IF_ERROR(source([&](std::string_view bytes) -> Result<> {
    if (all.size() + bytes.size() > kLargestSegment) return fail(Code::Corrupt, "it is too large for a segment");
    all += bytes;
    return {};
  }));
  return all;
}

Result<ReplayPlan> plan_to_object(const Work& work, const std::string& key) {
  const Description object = description_in(TRY(work.store.labels(key)));
  return ReplayPlan{.snapshot = key, .cluster_id = object.lineage.cluster_id, .revision = object.revision};
}

bool starts_by(const Base& base, const Point& point) {
  return (!point.revision || base.revision <= *point.revision) && (!point.time || base.time <= *point.time);
}

bool arrives(const ReplayPlan& plan, const Point& point) {
  return (point.revision && plan.revision >= *point.revision) || (point.time && *plan.time > *point.time);
}

// Adds segments to `plan` until it arrives, the log ends, or one is missing.
Result<> follow_log(const Work& work, const Timeline& timeline, ReplayPlan& plan) {
  const Location& location = work.task.location;
  // Each folder, and the revision that the log is known to reach by its end.
  std::map<std::int64_t, std::int64_t> folders;
  for (const Base& base : timeline.bases) {
    if (!folders.empty() && !folders.contains(base.folder)) folders.rbegin()->second = base.folder - 1;
    folders.emplace(base.folder, 0);
  }
  if (location.reported_timeline == timeline.name) folders.rbegin()->second = location.reported_revision;

  for (const auto& [first, known_end] : folders) {
    if (arrives(plan, work.task.inspect().point)) break;
    if (first != plan.folder && known_end <= plan.revision) continue;
    const std::string folder = LogNames(location.key).folder(timeline.name, first);
    const auto spans = TRY(list_segments(work, folder));
    std::int64_t missing_to = known_end;
    for (const Span& span : spans) {
      if (span.last < plan.revision || (span.last == plan.revision && !span.has_only_leases())) continue;
      if (span.first > plan.revision + 1) {
        missing_to = span.first - 1;
        break;
      }
      plan.segments.push_back(span);
      plan.revision = span.last;
      plan.time = std::max(*plan.time, span.time);
      if (arrives(plan, work.task.inspect().point)) return {};
    }
    if (missing_to > plan.revision) {
      plan.gap = "segment " + location.store.bucket + "/" + segment_pattern(folder, plan.revision + 1, missing_to) +
                 " is missing";
      break;
    }
  }
  return {};
}

// With no snapshot if none that can be used is early enough.
Result<ReplayPlan> route_in(const Work& work, const Catalog& catalog, const Timeline& timeline,
                            const std::set<std::string>& unusable) {
  for (const Base& base : std::views::reverse(timeline.bases)) {
    if (!base.present || unusable.contains(base.snapshot) || !starts_by(base, work.task.inspect().point)) continue;
    return plan_from(work, catalog, timeline, base);
  }
  return ReplayPlan{};
}

// `epoch` has all that there is of one cluster ID.
Result<ReplayPlan> plan_to_latest(const Work& work, const Catalog& epoch, const std::set<std::string>& unusable) {
  ReplayPlan plan;
  std::string missing;
  for (const Timeline& timeline : std::views::reverse(epoch.timelines)) {
    plan = TRY(route_in(work, epoch, timeline, unusable));
    if (plan.base) break;
    if (missing.empty()) missing = timeline.bases.back().snapshot;
  }

  // A snapshot is outside the index if it came without `continuous`, or if its cluster died just then.
  const auto newest = std::ranges::find_last_if(epoch.snapshots, [&](const Entry& entry) {
                        return !unusable.contains(entry.key);
                      }).begin();
  const auto is_indexed = [&](const Timeline& any) {
    return std::ranges::contains(any.bases, newest->key, &Base::snapshot);
  };
  if (newest != epoch.snapshots.end() && std::ranges::none_of(epoch.timelines, is_indexed) &&
      (!plan.base || precedes({"", plan.revision, *plan.time, 0, newest->lineage}, *newest, wall_time()))) {
    const std::int64_t indexed = epoch.timelines.empty() ? 0 : epoch.timelines.back().bases.back().revision;
    if (newest->revision >= indexed) missing.clear();
    plan = {.snapshot = newest->key,
            .snapshot_size = newest->size,
            .snapshot_time = newest->time,
            .cluster_id = newest->lineage.cluster_id,
            .oldest = epoch.snapshots.front().time,
            .revision = newest->revision,
            .time = newest->time};
  }
  if (missing.empty()) return plan;
  plan.gap = "the change log cannot be replayed: its snapshot " + work.task.location.store.bucket + "/" + missing +
             " is missing";
  return plan.snapshot.empty() ? fail(Code::Corrupt, plan.gap) : Result<ReplayPlan>(plan);
}

// The store alone cannot show that the end of a log has gone.
void compare_with_status(const Location& location, const Catalog& catalog, ReplayPlan& plan) {
  const Timeline reported{location.reported_timeline};
  if (reported.name.empty() || plan.snapshot.empty() ||
      std::ranges::contains(catalog.timelines, reported.name, &Timeline::name))
    return;
  const bool is_short = reported.cluster_id() == plan.cluster_id
                            ? plan.revision < location.reported_revision
                            : location.requester.purpose != Requester::Purpose::Exact;
  if (is_short) {
    plan.gap = std::format("timeline {} is missing from {}/{}, which leaves {}", reported.name, location.store.bucket,
                           LogNames(location.key).index(), plan.snapshot);
  }
}

Result<ReplayPlan> plan_to_point(const Work& work, const Catalog& catalog, const std::set<std::string>& unusable) {
  const Point point = work.task.inspect().point;
  const std::string wanted = point.time ? format_time(*point.time) : "revision " + std::to_string(*point.revision);
  const auto not_held = [&](const std::string& why) {
    return fail(Code::NotFound, "the backup does not hold " + wanted + ": " + why);
  };
  const auto ending = [](const ReplayPlan& plan) {
    return std::format("the last point before it is revision {}, of {}", plan.revision, format_time(*plan.time));
  };
  std::string nearest;
  const Timeline* later = nullptr;
  for (const Timeline& timeline : std::views::reverse(catalog.timelines)) {
    auto plan = TRY(route_in(work, catalog, timeline, unusable));
    if (!plan.base) {
      if (timeline.oldest_present() != nullptr) later = &timeline;
      continue;
    }
    if (arrives(plan, point) || !plan.gap.empty()) return plan;
    if (point.time) {
      // A log that just ends had an idle cluster, or a dead one. If it starts again, changes were missed meanwhile.
      if (later == nullptr || later->cluster_id() != timeline.cluster_id()) return plan;
      const Base& next = *later->oldest_present();
      return not_held(std::format("the change log has a gap there, and {}; the first after it is revision {}, of {}",
                                  ending(plan), next.revision, format_time(next.time + 999ms)));
    }
    if (nearest.empty()) nearest = ending(plan);
  }
  if (!nearest.empty()) return not_held(nearest);
  if (later == nullptr) {
    return not_held("there is no change log at " + work.task.location.store.bucket + "/" + work.task.location.key +
                    ", and only a backup with backupPolicy.continuous has one");
  }
  const Base& first = *later->oldest_present();
  return not_held(
      std::format("its first point is revision {}, of {}", first.revision, format_time(first.time + 999ms)));
}

}  // namespace

std::int64_t ReplayPlan::log_bytes() const {
  return std::ranges::fold_left(segments | std::views::transform(&Span::size), 0L, std::plus());
}

std::optional<Time> ReplayPlan::complete_to(std::int64_t reached) const {
  std::optional<Time> time = snapshot_time;
  for (const Span& span : segments)
    if (span.last <= reached) time = std::max(time, span.complete_to);
  return time;
}

Result<ReplayPlan> plan_from(const Work& work, const Catalog& catalog, const Timeline& timeline, const Base& base) {
  const Entry& entry = *std::ranges::find(catalog.snapshots, base.snapshot, &Entry::key);
  ReplayPlan plan{.snapshot = base.snapshot,
                  .snapshot_size = entry.size,
                  .snapshot_time = entry.time,
                  .cluster_id = timeline.cluster_id(),
                  .oldest = timeline.oldest_present()->time,
                  .revision = base.revision,
                  .time = base.time,
                  .base = base,
                  .folder = timeline.bases.back().folder};
  return follow_log(work, timeline, plan).transform([&] { return plan; });
}

Result<ReplayPlan> plan_replay(const Work& work, const Catalog& catalog, const std::set<std::string>& unusable) {
  const Location& location = work.task.location;
  const std::vector<StoredEpoch> epochs = TRY(epochs_in(work, catalog));
  const StoredEpoch* chosen = TRY(choose_epoch(epochs, location.requester));
  if (!work.task.inspect().point.is_latest())
    return plan_to_point(work, chosen != nullptr ? catalog.of_line(chosen->lineage) : Catalog{}, unusable);
  if (chosen == nullptr) return ReplayPlan{};
  auto plan = plan_to_latest(work, catalog.of_epoch(chosen->lineage.cluster_id), unusable);
  if (plan) compare_with_status(location, catalog, *plan);
  return plan;
}

Result<ReplayPlan> plan_replay(const Work& work, const std::set<std::string>& unusable) {
  const Location& location = work.task.location;
  const auto exact = [&]() -> Result<ReplayPlan> {
    if (location.key.ends_with('/') || !work.task.inspect().point.is_latest()) return ReplayPlan{};
    auto plan = plan_to_object(work, location.key);
    return failed_with(plan, Code::NotFound) ? ReplayPlan{} : plan;
  };
  // An object of exactly that name comes first, unless the location is known to be a series.
  if (!location.is_series) {
    if (auto plan = exact(); !plan || !plan->snapshot.empty()) return plan;
  }
  auto plan = read_catalog(work).and_then([&](const Catalog& catalog) { return plan_replay(work, catalog, unusable); });
  return plan && plan->snapshot.empty() && location.is_series ? exact() : plan;
}

Result<std::string> download(store::Store& store, const Span& span) {
  return collect([&](const Sink& sink) { return store.get(span.key, sink); });
}

Result<Segment> open_segment(const std::string& stored, const Span& span, const std::string& timeline,
                             const Keys& keys) {
  auto segment = TRY(collect(decoded(stream_of(stored), keys)).and_then(decode_segment));
  if (segment.timeline != timeline || std::ssize(segment.revisions) != span.last + 1 - span.first ||
      (!span.has_only_leases() && segment.revisions.front().number != span.first)) {
    return fail(Code::Corrupt, "it has been altered: it holds other changes than its name says");
  }
  return segment;
}

}  // namespace etcdop::backup
