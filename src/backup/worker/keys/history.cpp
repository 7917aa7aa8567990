// Each change to some keys, read from the change log alone, one segment at a time.

#include <algorithm>
#include <ranges>

#include "backup/worker/keys/answer.h"
#include "backup/worker/prefetch.h"
#include "backup/worker/replay_plan.h"

namespace etcdop::backup {
namespace {

// Segments that follow one another with none missing.
struct Stretch {
  ReplayPlan plan;
  std::int64_t last = INT64_MAX;  // that is part of this cluster's past
};

bool is_in(const etcd::KeyRange& keys, const std::string& key) {
  if (keys.end.empty()) return key == keys.key;
  return key >= keys.key && (keys.end == etcd::KeyRange::all().end || key < keys.end);
}

bool is_before(std::int64_t revision, Time time, const Point& from) {
  return revision < from.revision.value_or(0) || time < from.time.value_or(Time{});
}

// Oldest first, through restores and gaps.
Result<std::vector<Stretch>> find_stretches(const Work& work, const Point& from, AnswerSummary& summary) {
  const Catalog catalog = TRY(read_catalog(work));
  const std::vector<StoredEpoch> epochs = TRY(epochs_in(work, catalog));
  const StoredEpoch* head = TRY(choose_epoch(epochs, work.task.location.requester));
  const Catalog line = head != nullptr ? catalog.of_line(head->lineage) : Catalog{};
  if (line.timelines.empty()) {
    return fail(Code::NotFound, "there is no change log at " + work.task.location.store.bucket + "/" +
                                    work.task.location.key +
                                    ", and only a backup with backupPolicy.continuous has one");
  }
  std::vector<Stretch> stretches;
  for (const Timeline& timeline : line.timelines) {
    const Ancestor* ancestor = head->lineage.ancestor(timeline.cluster_id());
    const std::int64_t last = ancestor != nullptr ? ancestor->revision.value_or(INT64_MAX) : INT64_MAX;
    const auto bases = std::ranges::to<std::vector>(std::views::filter(timeline.bases, &Base::present));
    const auto too_early =
        std::ranges::find_last_if(bases, [&](const Base& base) { return is_before(base.revision, base.time, from); });
    for (auto base = too_early.empty() ? bases.begin() : too_early.begin();
         base != bases.end() && base->revision <= last;) {
      const ReplayPlan& plan = stretches.emplace_back(TRY(plan_from(work, line, timeline, *base)), last).plan;
      if (plan.gap.empty()) break;
      summary.warnings.push_back(plan.gap);
      base = std::find_if(base, bases.end(), [&](const Base& next) { return next.revision > plan.revision; });
    }
  }
  for (Stretch& stretch : stretches) {
    std::erase_if(stretch.plan.segments, [&](const Span& span) {
      return span.has_only_leases() || is_before(span.last, span.time, from) || span.first > stretch.last;
    });
  }
  return stretches;
}

// Says whether the revision is new. Segments overlap, and so may timelines.
bool note_covered(std::uint64_t cluster_id, const Revision& revision, std::vector<api::Extent>& covered) {
  const bool is_same_cluster = !covered.empty() && covered.back().cluster_id == cluster_id;
  if (is_same_cluster && revision.number <= covered.back().to_revision &&
      revision.time <= covered.back().to + kTimeResolution)
    return false;
  if (!is_same_cluster || revision.number != covered.back().to_revision + 1)
    covered.push_back({cluster_id, revision.time, revision.number});
  covered.back().to = revision.time;
  covered.back().to_revision = revision.number;
  return true;
}

Result<> add_changes(const Query& job, const Revision& revision, Answer& answer) {
  for (const auto& [is_delete, item] : revision.changes) {
    if (!is_in(job.keys, item.key)) continue;
    KeyChange change{is_delete ? KeyChange::Kind::Delete : KeyChange::Kind::Put, item.key, revision.number,
                     revision.time, static_cast<std::uint64_t>(item.lease)};
    if (job.shows_values && !is_delete) change.value = item.value;
    RETURN_IF_ERROR(answer.add(change));
  }
  return {};
}

}  // namespace

Result<AnswerSummary> write_history(const Work& work, const Query& job, Scratch& scratch, Answer& answer) {
  const Location& location = work.task.location;
  AnswerSummary summary;
  const std::vector<Stretch> stretches = TRY(find_stretches(work, job.from, summary));
  Progress progress{api::Phase::Reading};
  for (const Stretch& stretch : stretches) progress.total += stretch.plan.log_bytes();
  // A scratch pod has room for twice what it is asked for.
  RETURN_IF_ERROR(scratch.prepare(std::min(2 * progress.total, kLargestAnswer / 2)));
  for (const auto& [plan, last] : stretches) {
    Prefetch prefetch(location.store, plan.segments);
    for (const Span& span : plan.segments) {
      if (work.stop.stop_requested()) return fail(Code::Unavailable, "cancelled");
      const auto segment = during("segment " + span.key, prefetch.next().and_then([&](const std::string& stored) {
        return open_segment(stored, span, plan.base->timeline, location.keys);
      }));
      if (failed_with(segment, Code::NotFound))
        return fail(Code::Unavailable, "the backup changed while it was being read");
      if (failed_with(segment, Code::Corrupt)) {
        summary.warnings.push_back(segment.error().message);
        continue;
      }
      RETURN_IF_ERROR(segment);
      for (const Revision& revision : segment->revisions)
        if (!is_before(revision.number, revision.time, job.from) && revision.number <= last &&
            note_covered(plan.cluster_id, revision, summary.covered))
          RETURN_IF_ERROR(add_changes(job, revision, answer));
      progress.bytes += span.size;
      work.report(progress);
    }
  }
  return summary;
}

}  // namespace etcdop::backup
