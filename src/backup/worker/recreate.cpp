// Turns a point in a backup into one whole snapshot.

#include <format>
#include <ranges>

#include "backup/snapshot.h"
#include "backup/worker/prefetch.h"
#include "backup/worker/replay_plan.h"
#include "backup/worker/scratch.h"
#include "base/text.h"

namespace etcdop::backup {
namespace {

constexpr api::Phase kPhase = api::Phase::Replaying;

// One attempt, with one replay plan.
class Attempt {
 public:
  Attempt(const Work& work, const ReplayPlan& plan, Scratch& scratch) : work_(work), plan_(plan), scratch_(scratch) {}

  // Without `keep`, the scratch etcd is left serving the state.
  Result<Outcome> run(const Keeper& keep) {
    const Location& location = work_.task.location;
    damage_ = plan_.gap;
    revision_ = plan_.revision;
    time_ = plan_.time;
    if (!damage_.empty() && !work_.task.inspect().settle_for_last_good && plan_.segments.empty())
      return fail(damaged());

    auto outcome = plan_.segments.empty() && keep ? pass_on(keep) : replay(keep);
    if (!outcome) {
      return fail(snapshot_failed_ ? outcome.error().during(location.store.bucket + "/" + plan_.snapshot)
                                   : outcome.error());
    }
    outcome->cluster_id = plan_.cluster_id;
    outcome->source_revision = std::max(revision_, outcome->revision);
    outcome->time = time_;
    outcome->complete_to = plan_.complete_to(revision_);
    const std::optional<Time> wanted = work_.task.inspect().point.time;
    outcome->log_ends_early = wanted && plan_.time <= wanted && outcome->complete_to < *wanted - kTimeResolution;
    outcome->oldest = plan_.oldest;
    if (!damage_.empty()) outcome->damage = damaged().message;
    return outcome;
  }

  [[nodiscard]] bool snapshot_failed() const { return snapshot_failed_; }
  // The key of a segment that has gone since it was listed, if one has.
  [[nodiscard]] const std::string& vanished() const { return vanished_; }

 private:
  [[nodiscard]] Error damaged() const {
    return {Code::Corrupt, std::format("{}; the last point before it that can be restored is revision {}, of {}",
                                       damage_, revision_, format_time(*time_))};
  }

  Result<Outcome> pass_on(const Keeper& keep) {
    Result<Outcome> found;
    const Source snapshot = [&](const Sink& sink) -> Result<> {
      found = fetch(work_, plan_.snapshot, api::Phase::Verifying, sink);
      snapshot_failed_ = !found;
      RETURN_IF_ERROR(found);
      return {};
    };
    RETURN_IF_ERROR(keep(snapshot, std::nullopt));
    return found;
  }

  Result<Outcome> replay(const Keeper& keep) {
    Prefetch prefetch(work_.task.location.store, plan_.segments);
    const std::int64_t reached = TRY(apply_segments(prefetch, TRY(start_scratch())));
    if (reached != revision_)
      return fail(Code::Internal, std::format("the replay ended at revision {}, not {}", reached, revision_));
    if (!damage_.empty() && !work_.task.inspect().settle_for_last_good) return fail(damaged());
    if (!keep) return Outcome{.revision = reached};
    const auto snapshot = TRY(scratch_.finish());

    Digest digest;
    Contents contents;
    const Source state = [&](const Sink& sink) -> Result<> {
      RETURN_IF_ERROR(work_.metered(inspected(checked(snapshot, digest), contents), kPhase)(sink));
      // Compaction may have left nothing of the snapshot's own last revision.
      if (contents.revision == revision_ || (contents.revision < revision_ && revision_ == plan_.base->revision))
        return {};
      return fail(Code::Internal, std::format("the replay did not end at revision {}", revision_));
    };
    return keep(state, revision_).transform([&](const std::string& key) {
      return Outcome{.key = key, .sha256 = digest.sha256, .revision = contents.revision, .minor = contents.minor};
    });
  }

  // Returns the revision that it serves.
  Result<std::int64_t> start_scratch() {
    const auto size = peek(work_, plan_.snapshot);
    snapshot_failed_ = !size;
    RETURN_IF_ERROR(scratch_.prepare(TRY(size), plan_.log_bytes()));
    const auto base = scratch_.load(plan_.snapshot);
    snapshot_failed_ = !base;
    return scratch_.start(TRY(base).minor);
  }

  // Nobody knows when the changes were made that a log has had to catch up on.
  [[nodiscard]] Result<> check_not_yet_made(const Revision& next, Time wanted) const {
    if (!next.after || wanted - kTimeResolution <= *next.after) return {};
    return fail(
        Code::NotFound,
        std::format("the backup does not hold {}: the change log was not being kept then. The last point before "
                    "it is revision {}, of {}; the first after it is revision {}, of {}",
                    format_time(wanted), revision_, format_time(std::max(*next.after, *time_)), next.number,
                    format_time(next.time + 999ms)));
  }

  // Drops what the snapshot has already, and what comes after the point. Says whether there was any of the latter.
  Result<bool> trim(Segment& segment) {
    const Point point = work_.task.inspect().point;
    std::vector<Revision>& revisions = segment.revisions;
    std::erase_if(revisions, [&](const Revision& revision) { return revision.number <= revision_; });
    const auto is_later = [&](std::int64_t revision, Time time) {
      return revision > point.revision.value_or(INT64_MAX) || time > point.time.value_or(Time::max());
    };
    auto next = revisions.begin();
    for (; next != revisions.end() && !is_later(next->number, next->time); ++next) {
      revision_ = next->number;
      time_ = next->time;
    }
    const bool has_arrived = next != revisions.end();
    if (has_arrived && point.time) RETURN_IF_ERROR(check_not_yet_made(*next, *point.time));
    revisions.erase(next, revisions.end());
    std::erase_if(segment.lease_updates, [&](const LeaseUpdate& update) {
      return update.from_revision < plan_.base->revision || update.to_revision > revision_ || is_later(0, update.time);
    });
    return has_arrived;
  }

  // Goes as far as the point, or as the first segment that is damaged. Returns the scratch etcd's revision.
  Result<std::int64_t> apply_segments(Prefetch& prefetch, std::int64_t reached) {
    const Location& location = work_.task.location;
    revision_ = plan_.base ? plan_.base->revision : reached;
    if (plan_.base) time_ = plan_.base->time;
    Progress progress{kPhase, 0, plan_.log_bytes()};
    for (const Span& span : plan_.segments) {
      auto segment = prefetch.next().and_then(
          [&](const std::string& stored) { return open_segment(stored, span, plan_.base->timeline, location.keys); });
      if (!segment) {
        const Error error = segment.error().during("segment " + location.store.bucket + "/" + span.key);
        if (error.code == Code::NotFound) vanished_ = span.key;
        // The snapshot has been read with these keys, so a segment that they do not fit is at fault.
        if (error.code != Code::Corrupt && error.code != Code::Invalid) return fail(error);
        damage_ = error.message;
        break;
      }
      const bool has_arrived = TRY(trim(*segment));
      if (!segment->empty()) reached = TRY(scratch_.replay(*segment));
      if (has_arrived) break;
      progress.bytes += span.size;
      work_.report(progress);
    }
    return reached;
  }

  const Work& work_;
  const ReplayPlan& plan_;
  Scratch& scratch_;
  std::int64_t revision_ = 0;
  std::optional<Time> time_;
  std::string damage_;
  std::string vanished_;
  bool snapshot_failed_ = false;
};

Result<ReplayPlan> require_route(const Work& work, const std::set<std::string>& unusable) {
  auto plan = plan_replay(work, unusable);
  if (plan ? !plan->snapshot.empty() : plan.error().code != Code::Forbidden) return plan;
  // The store words it, and needs no right to list for that.
  const std::string& key = work.task.location.key;
  if (const Requester& by = work.task.location.requester; plan && by.purpose == Requester::Purpose::Exact)
    return fail(Code::NotFound, "there is no snapshot of cluster ID " + to_hex(by.cluster.cluster_id) + " at " + key);
  const auto exact =
      key.ends_with('/') ? fail(Code::NotFound, "there is no snapshot under " + key) : work.store.labels(key);
  if (failed_with(exact, Code::NotFound) && (plan || work.task.inspect().point.is_latest())) return fail(exact.error());
  return plan ? fail(Code::Unavailable, "the backup changed while it was being read") : plan;
}

Result<Outcome> try_each_route(const Work& work, Scratch& scratch, const Keeper& keep, std::set<std::string> unusable) {
  const bool settles = work.task.inspect().settle_for_last_good;
  std::optional<Error> passed_over;
  std::int64_t latest = 0;
  for (auto plan = require_route(work, unusable);;) {
    if (!plan) return fail(passed_over.value_or(plan.error()));
    latest = std::max(latest, plan->revision);
    Attempt attempt(work, *plan, scratch);
    auto outcome = attempt.run(keep);
    if (outcome && passed_over) {
      outcome->verify_problem = passed_over->message;
      if (settles && outcome->source_revision < latest) outcome->damage = passed_over->message;
    }
    const bool is_damage = failed_with(outcome, Code::Corrupt) || failed_with(outcome, Code::NotFound);
    if (!is_damage || (!plan->base && !settles)) return outcome;

    // An earlier snapshot and a longer replay give the very same state.
    if (attempt.snapshot_failed()) {
      unusable.insert(plan->snapshot);
      if (!passed_over) passed_over = outcome.error();
    }
    // Or retention has moved on meanwhile, or segments have been merged.
    auto next = require_route(work, unusable);
    if (next && next->snapshot == plan->snapshot && next->gap == plan->gap &&
        (attempt.vanished().empty() || std::ranges::contains(next->segments, attempt.vanished(), &Span::key)))
      return outcome;
    if (next && passed_over && !settles && (!next->base || next->base->timeline != plan->base->timeline))
      return fail(*passed_over);
    plan = std::move(next);
  }
}

}  // namespace

Result<Outcome> recreate(const Work& work, const Keeper& keep) {
  Scratch scratch(work, kPhase);
  return try_each_route(work, scratch, keep, {});
}

Result<Outcome> recreate_in(Scratch& scratch, const Work& work, const std::string& unusable) {
  return try_each_route(work, scratch, nullptr, {unusable});
}

}  // namespace etcdop::backup
