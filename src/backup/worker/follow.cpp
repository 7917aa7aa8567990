// A continuous backup: carries on the latest timeline if it can, and otherwise begins a new one.

#include <format>

#include "backup/worker/shipment.h"
#include "backup/worker/stored_log.h"
#include "etcd/watch.h"

namespace etcdop::backup {
namespace {

// Unavailable, Forbidden, Unauthenticated and NotReady are waited out. Any other failure says why a new timeline is
// due.
Result<Shipment::Start> resumption(const Work& work, const Catalog& catalog, const etcd::Status& cluster, Time asked) {
  const auto plan = TRY(plan_replay(work, catalog));
  // One of ours goes back under its old ID only if its volumes do. A new timeline would outrank the later data.
  if (plan.revision > cluster.revision && !work.task.backup().lineage.owner.empty()) {
    return fail(Code::NotReady,
                std::format("the cluster is at revision {}, and its backup at {}, so it runs on older volumes; restore "
                            "the backup, or choose another path",
                            cluster.revision, plan.revision));
  }
  if (!plan.gap.empty()) return fail(Code::Corrupt, plan.gap);
  if (!plan.base) {
    const bool is_first = catalog.timelines.empty() || !catalog.of_epoch(cluster.cluster_id).timelines.empty();
    return fail(Code::NotFound, is_first ? "there was no change log to carry on" : "the cluster has a new ID");
  }
  RETURN_IF_ERROR(during(plan.snapshot, peek(work, plan.snapshot)));
  const Description snapshot = description_in(TRY(work.store.labels(plan.snapshot)));
  const Time complete_to = cluster.revision == plan.revision ? asked : *plan.complete_to(plan.revision);

  Shipment::Start start{
      .state = {.timeline = plan.base->timeline, .revision = plan.revision, .changed = *plan.time, .checked = asked},
      .position = {cluster.cluster_id, plan.revision, {}, complete_to},
      .base = plan.base,
      .folder = plan.folder,
      .snapshot_size = plan.snapshot_size,
      .snapshot_minor = snapshot.minor,
      .snapshot_auth = snapshot.auth,
      .cost = {std::ssize(plan.segments), plan.revision - plan.base->revision}};
  start.state.snapshot = {.key = plan.snapshot,
                          .size = plan.snapshot_size,
                          .revision = plan.base->revision,
                          .cluster_id = cluster.cluster_id,
                          .time = plan.base->time};
  for (const Span& span : plan.segments) start.cost.bytes += span.size;
  const auto with_revisions = std::ranges::find_last(plan.segments, false, &Span::has_only_leases);
  if (with_revisions.empty()) return start;
  const Span& last = with_revisions.front();
  auto segment = download(work.store, last).and_then([&](const std::string& stored) {
    return open_segment(stored, last, plan.base->timeline, work.task.location.keys);
  });
  if (!segment) return fail(segment.error().during("segment " + last.key));
  start.position.changes = std::move(segment->revisions.back().changes);
  return start;
}

// `gap` says why the last timeline broke off, if this process saw it do so.
Result<Shipment::Start> find_start(const Work& any, const std::optional<Error>& gap) {
  const Time asked = wall_time();
  const auto cluster = TRY(current_status(any.task));
  Task task = any.task;
  task.location.requester = Requester::of_epoch(cluster.cluster_id);
  const Work work{task, any.store, any.report, any.stop};
  auto catalog = read_catalog(work);
  if (failed_with(catalog, Code::NotFound)) catalog = Catalog{};  // the snapshot will say what to do about the bucket
  RETURN_IF_ERROR(catalog);

  auto start = gap ? fail(*gap) : resumption(work, *catalog, cluster, asked);
  if (!start) {
    const Code code = start.error().code;
    const std::string& why = start.error().message;
    if (code == Code::Unavailable || code == Code::Forbidden || code == Code::Unauthenticated || code == Code::NotReady)
      return start;
    start = Shipment::Start{
        .state = {.timeline = next_timeline(catalog->timelines, cluster.cluster_id, asked), .cause = why},
        .position = {cluster.cluster_id, cluster.revision, {}, asked}};
  }
  RETURN_IF_ERROR(note_extent(work, *catalog, start->state));
  return start;
}

}  // namespace

Error follow(const Work& work) {
  const etcd::Pool pool(1, etcd::kLargestWholeWatchResponse);  // each connection adds to the memory of every log
  for (std::optional<Error> gap;;) {
    auto start = find_start(work, gap);
    if (!start) return start.error();
    const auto started = std::chrono::steady_clock::now();
    Error ended = Shipment(work, pool, std::move(*start)).run();
    if (ended.code != Code::Expired || work.stop.stop_requested()) return ended;
    // Compaction that outruns us again and again must not cause a storm of snapshots.
    if (gap) std::this_thread::sleep_until(started + 2s);
    gap = std::move(ended);
  }
}

}  // namespace etcdop::backup
