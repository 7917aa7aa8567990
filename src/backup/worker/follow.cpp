// A continuous backup: carries on the latest timeline if it can, and otherwise begins a new one.

#include "backup/worker/shipment.h"
#include "base/text.h"

namespace etcdop::backup {
namespace {

// Whether the snapshot opens with today's keys, by its first bytes.
Result<> check_opens(const Work& work, const std::string& key) {
  bool opened = false;
  const Source object = [&](const Sink& sink) { return work.store.get(key, sink); };
  auto read = decoded(object, work.task.location.keys)([&](std::string_view bytes) -> Result<> {
    opened = !bytes.empty();
    return opened ? fail(Code::Internal, "that is enough") : Result<>();
  });
  return opened ? Result<>() : read.transform_error([&](const Error& error) { return error.during(key); });
}

// Unavailable, Forbidden and Unauthenticated are the store's trouble. Any other failure says why a new timeline is due.
Result<Shipment::Start> resumption(const Work& work, const Catalog& catalog, const etcd::Status& cluster) {
  const auto plan = TRY(plan_replay(work, catalog));
  if (!plan.base) return fail(Code::NotFound, "there was no change log to carry on");
  if (plan.cluster_id != to_hex(cluster.cluster_id)) return fail(Code::Conflict, "the cluster has a new ID");
  if (!plan.gap.empty()) return fail(Code::Corrupt, plan.gap);
  RETURN_IF_ERROR(check_opens(work, plan.snapshot));
  const auto labels = TRY(work.store.labels(plan.snapshot));

  Shipment::Start start{.state = {.timeline = plan.base->timeline, .revision = plan.revision, .changed = *plan.time},
                        .position = {cluster.cluster_id, plan.revision},
                        .base = plan.base,
                        .folder = plan.folder,
                        .snapshot_size = plan.snapshot_size,
                        .snapshot_minor = minor_in(labels),
                        .cost = {std::ssize(plan.segments), plan.revision - plan.base->revision}};
  start.state.snapshot = {
      .key = plan.snapshot, .size = plan.snapshot_size, .revision = plan.base->revision, .time = plan.base->time};
  for (const Span& span : plan.segments) start.cost.bytes += span.size;
  if (plan.segments.empty()) return start;
  const Span& last = plan.segments.back();
  auto segment = download(work.store, last).and_then([&](const std::string& stored) {
    return open_segment(stored, last, plan.base->timeline, work.task.location.keys);
  });
  if (!segment) return fail(segment.error().during("segment " + last.key));
  start.position.changes = std::move(segment->revisions.back().changes);
  return start;
}

// `gap` says why the last timeline broke off, if this process saw it do so.
Result<Shipment::Start> find_start(const Work& work, const std::optional<Error>& gap) {
  const Time asked = wall_time();
  const auto cluster = TRY(current_status(work.task));
  auto catalog = read_catalog(work);
  if (failed_with(catalog, Code::NotFound)) catalog = Catalog{};  // the snapshot will say what to do about the bucket
  RETURN_IF_ERROR(catalog);

  auto start = gap ? fail(*gap) : resumption(work, *catalog, cluster);
  if (!start) {
    const Code code = start.error().code;
    const std::string& why = start.error().message;
    if (code == Code::Unavailable || code == Code::Forbidden || code == Code::Unauthenticated) return start;
    start = Shipment::Start{.state = {.timeline = next_timeline(catalog->timelines, to_hex(cluster.cluster_id), asked),
                                      .cause = why,
                                      .complete_to = asked},
                            .position = {cluster.cluster_id, cluster.revision}};
  }
  note_extent(start->state, *catalog);
  return start;
}

}  // namespace

Error follow(const Work& work) {
  const etcd::Pool pool;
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
