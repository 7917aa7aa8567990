#include "backup/worker/shipment.h"

#include "base/text.h"

namespace etcdop::backup {
namespace {

constexpr Duration kReportInterval = 500ms;
// However fast the cluster is written to, snapshots take up at most a fifth of the time.
constexpr int kRestPerSnapshot = 4;

}  // namespace

Shipment::Shipment(const Work& work, const etcd::Pool& pool, Start start)
    : work_(work),
      names_(work.task.location.key),
      cluster_id_(to_hex(start.position.cluster_id)),
      feed_(pool, work.task.backup().members, std::move(start.position)),
      folder_(start.folder),
      state_(std::move(start.state)),
      base_(std::move(start.base)),
      snapshot_size_(start.snapshot_size),
      snapshot_minor_(start.snapshot_minor),
      cost_(start.cost) {}

Error Shipment::run() {
  const std::stop_callback close(work_.stop, [this] { feed_.close(); });
  std::jthread shipper([this] {
    const Result<> shipped = ship();
    const std::scoped_lock lock(mutex_);
    if (!shipped && !fatal_) fatal_ = shipped.error();
    shipped_all_ = true;
    changed_.notify_all();
  });
  for (bool done = false; !done;) {
    tend_snapshots();
    report();
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kReportInterval, [&] { return shipped_all_ || snapshot_result_; });
    done = shipped_all_;
  }
  snapshotter_ = {};
  report();
  return fatal_ ? *fatal_ : *feed_.end();
}

Result<> Shipment::ship() {
  std::unique_lock lock(mutex_);
  // Segments without a snapshot would be of no use, and nothing would lead retention to them.
  changed_.wait(lock, [&] { return base_ || fatal_; });
  if (!base_) return {};
  const std::int64_t start = state_.revision;
  Segment segment{state_.timeline};
  lock.unlock();

  while (!(segment.revisions = feed_.take()).empty()) {
    std::erase_if(segment.revisions, [&](const Revision& revision) { return revision.number <= start; });
    if (segment.revisions.empty()) continue;
    segment.lifetimes = feed_.lifetimes_in(segment.revisions);
    const std::string bytes = encode(segment);
    const Revision& last = segment.revisions.back();
    RETURN_IF_ERROR(insist([&]() -> Result<> {
      const std::scoped_lock writing(writing_);
      const std::string folder = names_.folder(segment.timeline, folder_);
      RETURN_IF_ERROR(work_.store.put(segment_key(folder, segment.revisions.front().number, last.number, last.time), {},
                                      work_.packed(stream_of(bytes), work_.task.backup().compress)));
      const std::scoped_lock guard(mutex_);
      state_.revision = last.number;
      state_.changed = std::max(state_.changed, last.time);
      cost_.segments += 1;
      cost_.bytes += std::ssize(bytes);
      // Ten changes in a transaction take about as long as one on its own.
      for (const Revision& revision : segment.revisions) cost_.revisions += 1 + (std::ssize(revision.changes) / 10);
      changed_.notify_all();
      return {};
    }));
  }
  return {};
}

// Never gives up on a store that is down: the cluster may be gone, and this the only copy.
Result<> Shipment::insist(const std::function<Result<>()>& write) {
  for (int failures = 1;; ++failures) {
    Result<> written = write();
    std::unique_lock lock(mutex_);
    state_.problem = written ? "" : written.error().message;
    // With the bucket, the rest of the timeline has gone.
    if (written || failed_with(written, Code::NotFound) || work_.stop.stop_requested()) return written;
    changed_.wait_for(lock, work_.stop, backoff(failures, 100ms, 2s), [] { return false; });
  }
}

void Shipment::tend_snapshots() {
  const Task& task = work_.task;
  const auto now = Clock::now();
  std::unique_lock lock(mutex_);
  if (const auto result = std::exchange(snapshot_result_, std::nullopt)) {
    snapshotter_ = {};
    snapshot_failures_ = *result ? 0 : snapshot_failures_ + 1;
    state_.snapshot_problem = *result ? "" : result->error().message;
    retry_at_ = *result ? now : now + backoff(snapshot_failures_, 1s, 5min);
    if (!*result && !base_) fatal_ = result->error();
    changed_.notify_all();
  }
  if (snapshotter_.joinable() || fatal_) return;
  if (base_) {
    const bool scheduled =
        task.follow()->schedule.periodic() && task.follow()->schedule.next_run(base_->time, wall_time()) <= wall_time();
    // After a downgrade, the cluster can no longer run what is replayed on the old snapshot.
    const bool downgraded = feed_.watched_minor() != 0 && feed_.watched_minor() < snapshot_minor_;
    const bool outgrown = (cost_.calls_for_snapshot(snapshot_size_) || downgraded) && now >= rested_at_;
    if (now < retry_at_ || (!scheduled && !outgrown) || work_.stop.stop_requested()) return;
  }
  snapshotter_ = std::jthread([this](const std::stop_token& stop) {
    Result<> result = snapshot(stop);
    const std::scoped_lock guard(mutex_);
    snapshot_result_ = std::move(result);
    changed_.notify_all();
  });
}

Result<> Shipment::snapshot(const std::stop_token& stop) {
  const Task& task = work_.task;
  const auto store = TRY(open_store(task.location.store));
  std::stop_source either;
  const std::stop_callback on_end(stop, [&] { either.request_stop(); });
  const std::stop_callback on_stop(work_.stop, [&] { either.request_stop(); });
  bool timed_out = false;
  const auto note = [&, started = Clock::now()](const Progress& progress) {
    if (task.follow()->timeout > 0s && Clock::now() - started > task.follow()->timeout)
      timed_out |= either.request_stop();
    const std::scoped_lock lock(mutex_);
    snapshot_progress_ = progress;
  };
  const Work own{task, *store, note, either.get_token()};

  auto outcome = store_snapshot(own);
  if (!outcome && timed_out)
    return fail(Code::Unavailable, "timed out after " + format_duration(task.follow()->timeout) + " (timeoutInSecond)");
  RETURN_IF_ERROR(outcome);
  if (outcome->cluster_id != cluster_id_) return fail(Code::NotReady, "the cluster has been replaced");
  RETURN_IF_ERROR(add_to_index(*outcome, own.stop));
  // Only now, or retention would take the old chain's snapshot before the new chain exists.
  prove_and_prune(own, *outcome);
  const auto catalog = read_catalog(own);
  const std::scoped_lock lock(mutex_);
  if (catalog) note_extent(state_, *catalog);
  if (!own.stop.stop_requested() || timed_out) state_.snapshot = *outcome;
  return {};
}

Result<> Shipment::add_to_index(const Outcome& snapshot, const std::stop_token& stop) {
  Base base{.revision = snapshot.revision, .time = wall_time(), .snapshot = snapshot.key};
  std::unique_lock lock(mutex_);
  // The old folder runs at least to the snapshot, so that every revision on the way there can be restored.
  if (!changed_.wait(lock, stop, [&] { return !base_ || state_.revision >= base.revision; }))
    return fail(Code::Unavailable, "cancelled");
  lock.unlock();

  const std::scoped_lock writing(writing_);
  lock.lock();
  base.timeline = state_.timeline;
  base.folder = (base_ ? state_.revision : base.revision) + 1;
  lock.unlock();
  RETURN_IF_ERROR(insist([&] { return work_.store.put(names_.key_of(base), {}, stream_of(base.snapshot + "\n")); }));
  folder_ = base.folder;

  lock.lock();
  if (!base_) {
    state_.revision = state_.from_revision = base.revision;
    state_.changed = state_.from = base.time;
  }
  base_ = base;
  snapshot_size_ = snapshot.size;
  // Half way through an upgrade, members report different minors for the same data.
  snapshot_minor_ = feed_.watched_minor() == 0 ? snapshot.minor : std::min(snapshot.minor, feed_.watched_minor());
  cost_ = {.revisions = state_.revision - base.revision};
  rested_at_ = Clock::now() + std::max<Duration>(2s, kRestPerSnapshot * snapshot.duration);
  changed_.notify_all();
  return {};
}

void Shipment::report() {
  std::unique_lock lock(mutex_);
  Progress progress = snapshot_progress_;
  if (base_) {
    if (const auto time = feed_.complete_to(state_.revision)) state_.complete_to = time;
    state_.idle = feed_.is_idle_at(state_.revision);
    progress = {.phase = api::Phase::Streaming, .log = state_};
    state_.snapshot.reset();
  }
  lock.unlock();
  work_.report(progress);
}

void note_extent(LogState& state, const Catalog& catalog) {
  state.earlier_from.reset();
  for (const Timeline& timeline : catalog.timelines) {
    const Base* oldest = timeline.oldest_present();
    if (oldest == nullptr) continue;
    if (timeline.name == state.timeline) {
      state.from = oldest->time;
      state.from_revision = oldest->revision;
    } else if (!state.earlier_from) {
      state.earlier_from = oldest->time;
    }
  }
}

}  // namespace etcdop::backup
