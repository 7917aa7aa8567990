#include "backup/worker/shipment.h"

#include "backup/turns.h"
#include "backup/worker/stored_log.h"

namespace etcdop::backup {
namespace {

constexpr Duration kReportInterval = 500ms;
// However fast the cluster is written to, snapshots take up at most a fifth of the time.
constexpr int kRestPerSnapshot = 4;
// Each snapshot is compared with a replay.
constexpr Duration kVerifyInterval = 24h;
// In this process, which may keep hundreds of change logs. Each upload holds three parts in memory.
constexpr int kMostSnapshotsAtOnce = 3;

}  // namespace

Shipment::Shipment(const Work& work, const etcd::Pool& pool, Start start)
    : work_(work),
      names_(work.task.location.key),
      cluster_id_(start.position.cluster_id),
      feed_(pool, work.task.backup().members, std::move(start.position), work.task.follow()->max_lag),
      folder_(start.folder),
      state_(std::move(start.state)),
      base_(std::move(start.base)),
      snapshot_size_(start.snapshot_size),
      snapshot_minor_(start.snapshot_minor),
      snapshot_auth_{start.snapshot_auth},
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
  std::jthread checker([this](const std::stop_token& stop) { keep_checking(stop); });
  for (bool done = false; !done;) {
    tend_snapshots();
    report();
    std::unique_lock lock(mutex_);
    const Time changed = state_.changed;
    const bool is_quiet = state_.idle && wall_time() - changed > kQuietAfter;
    changed_.wait_for(lock, is_quiet ? kQuietInterval : kReportInterval,
                      [&] { return shipped_all_ || snapshot_result_ || (is_quiet && state_.changed != changed); });
    done = shipped_all_;
  }
  snapshotter_ = {};
  checker = {};
  report();
  return fatal_ ? *fatal_ : *feed_.end();
}

Result<> Shipment::ship() {
  std::unique_lock lock(mutex_);
  // Segments without a snapshot would be of no use, and nothing would lead retention to them.
  changed_.wait(lock, [&] { return base_ || fatal_; });
  if (!base_) return {};
  const std::int64_t start = state_.revision;
  const std::string timeline = state_.timeline;
  lock.unlock();

  std::int64_t last = start;
  for (Segment segment; !(segment = feed_.take()).empty();) {
    std::erase_if(segment.revisions, [&](const Revision& revision) { return revision.number <= start; });
    // The snapshot knows better.
    std::erase_if(segment.lease_updates, [&](const LeaseUpdate& update) { return update.from_revision < start; });
    if (segment.empty()) continue;
    segment.timeline = timeline;
    segment.lifetimes = feed_.lifetimes_in(segment.revisions);
    last += std::ssize(segment.revisions);
    RETURN_IF_ERROR(insist([&]() -> Result<> {
      const std::scoped_lock writing(writing_);
      const Time complete_to = feed_.complete_to(last);
      std::string key = TRY(put(segment, last, complete_to));
      {
        const std::scoped_lock guard(mutex_);
        state_.revision = last;
        for (const Revision& revision : segment.revisions) {
          state_.changed = std::max(state_.changed, revision.time);
          // Ten changes in a transaction take about as long as one on its own.
          cost_.revisions += 1 + (std::ssize(revision.changes) / 10);
          cost_.bytes += revision.weight();
        }
        changed_.notify_all();
      }
      if (!merger_.has_room_for(segment)) merge();
      merger_.add(std::move(segment), last, complete_to, std::move(key));
      return {};
    }));
  }
  return {};
}

// Returns its key. `writing_` is held.
Result<std::string> Shipment::put(const Segment& segment, std::int64_t last, Time complete_to) {
  Span span{.first = last + 1 - std::ssize(segment.revisions), .last = last, .complete_to = complete_to};
  if (!segment.revisions.empty()) span.time = segment.revisions.back().time;
  if (!segment.lease_updates.empty()) span.time = std::max(span.time, segment.lease_updates.back().time);
  span.key = segment_key(names_.folder(segment.timeline, folder_), span);
  const std::string bytes = encode(segment);
  const Source packed = work_.packed(stream_of(bytes), work_.task.backup().compress);
  RETURN_IF_ERROR(work_.store.put(span.key, {}, [&](const Sink& sink) {
    span.size = 0;
    return packed([&](std::string_view piece) {
      span.size += std::ssize(piece);
      return sink(piece);
    });
  }));
  const std::scoped_lock lock(mutex_);
  sizes_[span.key] = span.size;
  ++cost_.segments;
  return span.key;
}

// If it fails, the parts stay. `writing_` is held.
void Shipment::merge() {
  Merger::Run run = merger_.take();
  if (run.keys.size() < 2) return;
  const auto merged = put(run.segment, run.last, run.complete_to);
  if (!merged) return;
  const std::scoped_lock lock(mutex_);
  cost_.segments -= std::ssize(run.keys);
  // Where the earlier parts have only leases, it has taken the name of the last.
  std::erase(run.keys, *merged);
  for (const std::string& key : run.keys) sizes_.erase(key);
  merged_.append_range(run.keys);
}

void Shipment::keep_checking(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return base_.has_value(); })) return;
  // A log that was carried on has just been checked.
  Duration pause = state_.checked ? work_.task.follow()->check_interval : 0s;
  // Parts stay for a round, since a restore may have listed them just before they were merged.
  for (std::vector<std::string> needless;
       !changed_.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });) {
    const std::vector<std::string> due = std::exchange(needless, std::exchange(merged_, {}));
    lock.unlock();
    const auto store = open_store(work_.task.location.store);
    const auto check = [&] { return store ? check_store(**store, stop) : fail(store.error()); };
    // A second look, since retention may have moved between two listings.
    const Result<> found = check().or_else([&](const Error&) { return check(); });
    for (const std::string& key : due)
      if (found && !stop.stop_requested()) (void)(*store)->remove(key);  // or else it goes with its folder
    lock.lock();
    pause = work_.task.follow()->check_interval / (found ? 1 : 4);
    if (!failed_with(found, Code::Corrupt) && !failed_with(found, Code::NotFound) && !failed_with(found, Code::Invalid))
      continue;
    state_.damage = found.error().message;
    if (!fatal_) fatal_ = {Code::Expired, state_.damage};
    feed_.close();
    return;
  }
}

Result<> Shipment::check_store(store::Store& store, const std::stop_token& stop) {
  const Time asked = wall_time();
  Task task = work_.task;
  std::unique_lock lock(mutex_);
  task.location.reported_timeline = state_.timeline;
  task.location.reported_revision = state_.revision;
  task.location.requester = Requester::of_epoch(cluster_id_);
  const std::string snapshot = base_->snapshot;
  std::map<std::string, std::int64_t> sizes = sizes_;
  sizes[snapshot] = snapshot_size_;
  lock.unlock();

  const Work work{task, store, [](const Progress&) {}, stop};
  const Clock::time_point listed = Clock::now();
  const Catalog catalog = TRY(read_catalog(work));
  RETURN_IF_ERROR(check_chain(work, catalog, snapshot, sizes));
  RETURN_IF_ERROR(update_extent(work, catalog, listed));
  lock.lock();
  state_.checked = asked;
  return {};
}

// `listed` is when the listing of `catalog` began.
Result<> Shipment::update_extent(const Work& work, const Catalog& catalog, Clock::time_point listed) {
  LogState found{.timeline = state_.timeline};
  RETURN_IF_ERROR(note_extent(work, catalog, found));
  const std::scoped_lock lock(mutex_);
  if (listed < pruned_) return {};  // it may list what has been deleted since
  state_.earlier = found.earlier;
  if (found.from_revision < state_.from_revision) return {};
  state_.from = found.from;
  state_.from_revision = found.from_revision;
  return {};
}

// The status must stop offering a point before retention deletes it.
void Shipment::prune_after(const Work& work, Outcome& snapshot) {
  const auto pruned_at = [&](Clock::time_point time) {
    const std::scoped_lock lock(mutex_);
    return pruned_ = time;
  };
  prove_and_prune(work, snapshot, [&](const Catalog& left) {
    return update_extent(work, left, pruned_at(Clock::time_point::max())).transform([&] { report(); });
  });
  const Clock::time_point ended = pruned_at(Clock::now());
  // A pruning that has failed leaves more.
  if (const auto catalog = read_catalog(work)) (void)update_extent(work, *catalog, ended);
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

// `mutex_` is held.
bool Shipment::snapshot_is_due() const {
  const Follow& job = *work_.task.follow();
  if (job.schedule.periodic() && job.schedule.next_run(base_->time, wall_time()) <= wall_time()) return true;
  if (job.snapshots.verify && wall_time() - base_->time >= kVerifyInterval) return true;
  // After a downgrade, the cluster can no longer run what is replayed on the old snapshot.
  const bool downgraded = feed_.watched_minor() != 0 && feed_.watched_minor() < snapshot_minor_;
  // Only a snapshot holds passwords.
  const std::string auth = feed_.auth();
  const bool auth_changed = !auth.empty() && !std::ranges::contains(snapshot_auth_, auth);
  return (cost_.calls_for_snapshot(snapshot_size_) || downgraded || auth_changed) && Clock::now() >= rested_at_;
}

void Shipment::tend_snapshots() {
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
  if (base_ && (now < retry_at_ || !snapshot_is_due() || work_.stop.stop_requested())) return;
  snapshotter_ = std::jthread([this](const std::stop_token& stop) {
    Result<> result = snapshot(stop);
    const std::scoped_lock guard(mutex_);
    snapshot_result_ = std::move(result);
    changed_.notify_all();
  });
}

Result<> Shipment::snapshot(const std::stop_token& stop) {
  const Task& task = work_.task;
  std::stop_source either;
  const std::stop_callback on_end(stop, [&] { either.request_stop(); });
  const std::stop_callback on_stop(work_.stop, [&] { either.request_stop(); });
  static Turns turns(kMostSnapshotsAtOnce);
  auto turn = TRY(turns.take(task.location, [](const Progress&) {}, either.get_token()));
  const auto store = TRY(open_store(task.location.store));
  bool timed_out = false;
  const auto note = [&, started = Clock::now()](const Progress& progress) {
    if (task.follow()->timeout > 0s && Clock::now() - started > task.follow()->timeout)
      timed_out |= either.request_stop();
    const std::scoped_lock lock(mutex_);
    snapshot_progress_ = progress;
  };
  const Work own{task, *store, note, either.get_token(), work_.requests};

  const std::string watched_auth = feed_.auth();
  auto stored = store_snapshot(own);
  turn.reset();
  if (!stored && timed_out)
    return fail(Code::Unavailable, "timed out after " + format_duration(task.follow()->timeout) + " (timeoutInSecond)");
  RETURN_IF_ERROR(stored);
  if (stored->outcome.cluster_id != cluster_id_) return fail(Code::NotReady, "the cluster has been replaced");
  RETURN_IF_ERROR(add_to_index(*stored, own.stop));
  // Only now, or retention would take the old chain's snapshot before the new chain exists.
  prune_after(own, stored->outcome);
  const std::scoped_lock lock(mutex_);
  snapshot_auth_ = {stored->auth, watched_auth};
  if (!own.stop.stop_requested() || timed_out) state_.snapshot = stored->outcome;
  return {};
}

Result<> Shipment::add_to_index(const StoredSnapshot& stored, const std::stop_token& stop) {
  const Outcome& snapshot = stored.outcome;
  Base base{.revision = snapshot.revision, .time = stored.taken, .snapshot = snapshot.key};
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
  merge();
  folder_ = base.folder;
  feed_.list_all_leases();

  lock.lock();
  if (!base_) {
    state_.revision = state_.from_revision = base.revision;
    state_.changed = state_.from = base.time;
  }
  base_ = base;
  snapshot_size_ = snapshot.size;
  sizes_.clear();
  // Half way through an upgrade, members report different minors for the same data.
  snapshot_minor_ = feed_.watched_minor() == 0 ? snapshot.minor : std::min(snapshot.minor, feed_.watched_minor());
  cost_ = {.revisions = state_.revision - base.revision};
  rested_at_ = Clock::now() + std::max<Duration>(2s, kRestPerSnapshot * snapshot.duration);
  changed_.notify_all();
  return {};
}

void Shipment::report() {
  const std::scoped_lock in_order(reporting_);
  std::unique_lock lock(mutex_);
  Progress progress = snapshot_progress_;
  if (base_) {
    state_.complete_to = feed_.complete_to(state_.revision);
    feed_.forget_before(state_.revision);
    state_.idle = feed_.is_idle_at(state_.revision);
    progress = {.phase = api::Phase::Streaming, .log = state_};
    state_.snapshot.reset();
  }
  lock.unlock();
  work_.report(progress);
}

}  // namespace etcdop::backup
