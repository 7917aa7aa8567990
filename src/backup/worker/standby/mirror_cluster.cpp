// Keeps a standby up with a running etcd, from a watch.

#include "backup/snapshot.h"
#include "backup/worker/feed.h"
#include "backup/worker/standby/standby_writer.h"
#include "base/text.h"
#include "etcd/choose.h"

namespace etcdop::backup {
namespace {

// The feed sets 250 ms of this aside for a store, and gathers changes for the rest.
constexpr Duration kFeedLag = 260ms;
constexpr Duration kIdleInterval = 250ms;
constexpr Duration kSnapshotStallTimeout = 60s;
// However often users change, snapshots take up at most a fifth of the time.
constexpr int kRestPerSnapshot = 4;

// Only a snapshot holds the passwords.
Result<> copy_accounts(const etcd::Pool& pool, const Mirror& job, const std::string& version, StandbyWriter& writer,
                       const std::stop_token& stop) {
  const Source snapshot = [&](const Sink& sink) -> Result<> {
    const etcd::Client donor = TRY(choose_member(pool, job.source, /*wants_leader=*/false));
    if (TRY(donor.status()).cluster_id != job.line.present) return fail(Code::NotReady, "the source has been replaced");
    return donor.snapshot(sink, kSnapshotStallTimeout, stop);
  };
  Digest digest;
  return writer.follow_accounts(version, checked(snapshot, digest));
}

}  // namespace

Result<Outcome> mirror_cluster(const Mirror& job, const Reporter& report, const std::stop_token& stop) {
  const etcd::Pool pool;
  const auto writer = TRY(StandbyWriter::open(pool, job, report, stop));
  const Time started = wall_time();
  const etcd::Client member = TRY(choose_member(pool, job.source, /*wants_leader=*/false));
  const std::uint64_t cluster_id = TRY(member.status()).cluster_id;
  if (cluster_id != job.line.present) return fail(Code::Expired, "it has the new cluster ID " + to_hex(cluster_id));

  Feed feed(pool, job.source, {cluster_id, writer->revision(), writer->first_changes()}, kFeedLag);
  StandbyState& state = writer->state;
  for (Time rested; !job.drains || state.complete_to < started;) {
    if (stop.stop_requested()) return fail(Code::Unavailable, "cancelled");
    if (feed.await_news(job.drains ? 10ms : kIdleInterval)) {
      Segment segment = feed.take();
      if (segment.empty()) return fail(*feed.end());
      segment.lifetimes = feed.lifetimes_in(segment.revisions);
      RETURN_IF_ERROR(writer->apply(std::move(segment)));
    }
    if (const std::string version = feed.auth(); !version.empty() && wall_time() >= rested) {
      const Time asked = wall_time();
      RETURN_IF_ERROR(copy_accounts(pool, job, version, *writer, stop));
      rested = wall_time() + (kRestPerSnapshot * (wall_time() - asked));
    }
    const Time complete_to = feed.complete_to(state.revision);
    feed.forget_before(state.revision);
    if (complete_to == Time{}) continue;
    state.caught_up = state.complete_to = complete_to;
    state.idle = feed.is_idle_at(state.revision);
    writer->report();
  }
  // The feed looks at these two only every few seconds.
  if (auto leases = LeaseCensus().take(member)) RETURN_IF_ERROR(writer->apply({.lease_updates = {std::move(*leases)}}));
  RETURN_IF_ERROR(copy_accounts(pool, job, TRY(auth_state(member)), *writer, stop));
  return Outcome{.revision = state.revision, .complete_to = state.complete_to};
}

}  // namespace etcdop::backup
