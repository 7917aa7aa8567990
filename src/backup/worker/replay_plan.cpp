#include "backup/worker/replay_plan.h"

#include <algorithm>
#include <format>
#include <ranges>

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
  return work.store.labels(key).transform([&](const store::Labels& labels) {
    return ReplayPlan{
        .snapshot = key, .cluster_id = origin_in(labels).cluster_id, .revision = revision_in(labels).value_or(0)};
  });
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
      if (span.last <= plan.revision) continue;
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
    ReplayPlan plan{.snapshot = base.snapshot,
                    .snapshot_size = std::ranges::find(catalog.snapshots, base.snapshot, &Entry::key)->size,
                    .cluster_id = timeline.cluster_id(),
                    .oldest = timeline.oldest_present()->time,
                    .revision = base.revision,
                    .time = base.time,
                    .base = base,
                    .folder = timeline.bases.back().folder};
    return follow_log(work, timeline, plan).transform([&] { return plan; });
  }
  return ReplayPlan{};
}

Result<ReplayPlan> plan_to_latest(const Work& work, const Catalog& catalog, const std::set<std::string>& unusable) {
  const Timeline* timeline = catalog.timelines.empty() ? nullptr : &catalog.timelines.back();
  auto logged = TRY(timeline != nullptr ? route_in(work, catalog, *timeline, unusable) : ReplayPlan{});

  // A snapshot is outside the index if it came without `continuous`, or if its cluster died just then.
  const auto is_indexed = [&](const Timeline& any) {
    return std::ranges::contains(any.bases, catalog.snapshots.back().key, &Base::snapshot);
  };
  if (!catalog.snapshots.empty() && std::ranges::none_of(catalog.timelines, is_indexed)) {
    const Entry& newest = catalog.snapshots.back();
    auto plain = TRY(plan_to_object(work, newest.key));
    plain.snapshot_size = newest.size;
    plain.oldest = catalog.snapshots.front().time;
    plain.revision = newest.revision;
    plain.time = newest.time;
    // One from the cluster of an earlier timeline is only late.
    if (!std::ranges::contains(catalog.timelines, plain.cluster_id, &Timeline::cluster_id)) return plain;
    const Base& last = timeline->bases.back();
    const bool is_further =
        newest.revision > std::max(logged.revision, last.revision) || newest.time > logged.time.value_or(last.time);
    if (is_further && plain.cluster_id == timeline->cluster_id()) return plain;
  }
  if (timeline == nullptr || logged.base) return logged;
  return fail(Code::Corrupt, "the change log cannot be replayed: its snapshot " + work.task.location.store.bucket +
                                 "/" + timeline->bases.back().snapshot + " is missing");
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
      return not_held("the change log has a gap there, and " + ending(plan));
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

Result<Catalog> read_catalog(const Work& work) {
  const std::string& series = work.task.location.key;
  const LogNames names(series);
  // In this order, since a snapshot is stored before its entry.
  const auto index = TRY(work.store.list(names.index()));
  const auto objects = TRY(work.store.list(series + "_v"));
  std::vector<Entry> snapshots = entries_of(series, objects);
  auto timelines = TRY(names.timelines(index, snapshots));
  return Catalog{std::move(snapshots), std::move(timelines)};
}

Result<std::vector<Span>> list_segments(const Work& work, const std::string& folder) {
  return work.store.list(folder).transform([&](const auto& objects) { return spans_of(folder, objects); });
}

Result<ReplayPlan> plan_replay(const Work& work, const Catalog& catalog, const std::set<std::string>& unusable) {
  if (!work.task.inspect().point.is_latest()) return plan_to_point(work, catalog, unusable);
  auto plan = plan_to_latest(work, catalog, unusable);
  const Location& location = work.task.location;
  if (plan && plan->time && !catalog.timelines.empty() && location.reported_timeline > catalog.timelines.back().name) {
    plan->gap = std::format("timeline {} is missing from {}/{}", location.reported_timeline, location.store.bucket,
                            LogNames(location.key).index());
  }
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
  if (segment.timeline != timeline || segment.revisions.front().number != span.first ||
      segment.revisions.back().number != span.last) {
    return fail(Code::Corrupt, "it has been altered: it holds other changes than its name says");
  }
  return segment;
}

}  // namespace etcdop::backup
