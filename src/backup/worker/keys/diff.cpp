// What differs between two points of a backup, or between one and a running cluster. Each point is replayed in full,
// so the two may lie on either side of a gap or a restore.

#include <format>

#include "backup/worker/keys/answer.h"
#include "backup/worker/replay_plan.h"
#include "etcd/choose.h"

namespace etcdop::backup {
namespace {

template <typename Use>
auto at_point(const Work& work, const Point& point, const Use& use) {
  const Task task{work.task.location, Inspect{point}, work.task.has_scratch_pods};
  return use(Work{task, work.store, work.report, work.stop, work.requests});
}

// Both must fit in one pod. If a point cannot be planned, its replay says why.
Result<> prepare_for_both(const Work& work, const Query& job, Scratch& scratch) {
  std::int64_t database_bytes = 0;
  std::int64_t log_bytes = 0;
  for (const Point& point : {job.from, job.to}) {
    const auto plan = at_point(work, point, [](const Work& one) { return plan_replay(one); });
    const auto size = plan.and_then([&](const ReplayPlan& found) { return peek(work, found.snapshot); });
    if (!size) return {};
    database_bytes += *size;
    log_bytes += plan->log_bytes();
  }
  return scratch.prepare(database_bytes, log_bytes);
}

// Returns its revision.
Result<std::int64_t> serve_point(const Work& work, const Point& point, Scratch& scratch, AnswerSummary& summary) {
  const Outcome state = TRY(at_point(work, point, [&](const Work& one) { return recreate_in(scratch, one, ""); }));
  if (state.log_ends_early) {
    summary.warnings.push_back(
        std::format("the change log ends at revision {}, before {}; its cluster was idle, or "
                    "was not being backed up",
                    state.revision, format_time(*point.time)));
  }
  return state.revision;
}

KeyChange difference_of(const etcd::KeyValue* before, const etcd::KeyValue* after, bool shows_values) {
  using enum KeyChange::Kind;
  const etcd::KeyValue& item = after != nullptr ? *after : *before;
  KeyChange change{.kind = before == nullptr  ? Added
                           : after == nullptr ? Removed
                                              : Changed,
                   .key = item.key,
                   .revision = item.mod_revision,
                   .lease = static_cast<std::uint64_t>(item.lease)};
  if (shows_values && before != nullptr) change.earlier_value = before->value;
  if (shows_values && after != nullptr) change.value = after->value;
  return change;
}

}  // namespace

Result<AnswerSummary> write_diff(const Work& work, const Query& job, Scratch& scratch, Answer& answer) {
  const bool has_two_points = job.members.empty();
  if (has_two_points) RETURN_IF_ERROR(prepare_for_both(work, job, scratch));
  AnswerSummary summary;
  summary.from_revision = TRY(serve_point(work, job.from, scratch, summary));
  KeyStream earlier = scratch.keys(job.keys, /*set_aside=*/has_two_points);
  KeyStream later = scratch.keys(job.keys);
  if (has_two_points) {
    RETURN_IF_ERROR(scratch.set_aside());
    summary.to_revision = TRY(serve_point(work, job.to, scratch, summary));
  } else {
    const etcd::Client member = TRY(choose_member(etcd::Pool(), job.members, /*wants_leader=*/false));
    summary.to_revision = TRY(member.range({"health"}, {.count_only = true})).revision;
    later = KeyStream::of_cluster(member, job.keys, summary.to_revision);
  }
  RETURN_IF_ERROR(for_each_difference(earlier, later, [&](const etcd::KeyValue* before, const etcd::KeyValue* after) {
    return answer.add(difference_of(before, after, job.shows_values));
  }));
  return summary;
}

}  // namespace etcdop::backup
