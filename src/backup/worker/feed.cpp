#include "backup/worker/feed.h"

#include "api/releases.h"
#include "backup/worker/work.h"

#include <algorithm>
#include <format>
#include <set>

namespace etcdop::backup {
namespace {

constexpr Duration kTimeToStore = 250ms;
constexpr std::int64_t kSegmentWeight = 4 << 20;
constexpr std::int64_t kBacklogWeight = 16 << 20;
// etcd sends each revision by itself, and waking up for one costs more than reading it.
constexpr Duration kBetweenReads = 20ms;
constexpr int kLeastReadsPerSegment = 30;
constexpr Duration kPollInterval = 500ms;
constexpr Duration kPollTimeout = 3s;
constexpr Duration kWatchStallTimeout = 1min;
constexpr Duration kAuthInterval = 2s;
constexpr std::size_t kMostPolls = 10'000;
constexpr Duration kLeaseInterval = 2s;
constexpr int kRestPerLeaseList = 10;
// While the store is down. What changes after that goes into one update.
constexpr std::size_t kMostLeaseUpdates = 100;
// To serve a watch that is behind, etcd reads all the history since, again for each thousand revisions, and applies no
// write meanwhile. On the leader that holds up every client. Past these, a new snapshot costs the cluster less.
constexpr std::int64_t kMostBehindOnFollower = 100'000;
constexpr std::int64_t kMostBehindOnLeader = 10'000;

const etcd::KeyRange any_key{"health"};

std::unexpected<Error> diverged(std::int64_t revision) {
  return fail(Code::Expired, std::format("the cluster no longer has the revision {} that was stored", revision));
}

}  // namespace

Feed::Feed(const etcd::Pool& pool, std::vector<etcd::Target> members, Position start, Duration max_lag)
    : pool_(pool),
      members_(std::move(members)),
      gather_time_(max_lag - kTimeToStore),
      position_(std::move(start)),
      polls_{{position_.complete_to, position_.revision}},
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Feed::run(const std::stop_token& stop) {
  Result<> followed;
  std::deque<etcd::Target> turns(members_.begin(), members_.end());
  bool passed_over_leader = false;
  while (!turns.empty() && !failed_with(followed, Code::Expired) && !stop.stop_requested()) {
    const auto started = Clock::now();
    const etcd::Client client = pool_.client(std::move(turns.front()), kPollTimeout);
    turns.pop_front();
    const auto status = client.status();
    if (status && status->leader == status->member_id && !std::exchange(passed_over_leader, true)) {
      turns.push_back(client.target());
      continue;
    }
    followed = status.and_then([&](const etcd::Status& known) { return follow(client, known, stop); });
    // Once a member has served for a while, all the others get a new turn.
    if (Clock::now() - started > 3 * kPollTimeout) {
      turns.assign(members_.begin(), members_.end());
      std::erase(turns, client.target());
      passed_over_leader = false;
    }
  }
  const std::scoped_lock lock(mutex_);
  end_ = followed ? Error{Code::Unavailable, "cancelled"} : followed.error();
  changed_.notify_all();
}

Result<> Feed::follow(const etcd::Client& client, const etcd::Status& status, const std::stop_token& stop) {
  if (status.cluster_id != position_.cluster_id) return fail(Code::NotReady, "the cluster has been replaced");
  const Time asked = wall_time();
  const auto page = TRY(client.range(any_key, {.count_only = true}));
  if (page.revision < position_.revision) return diverged(position_.revision);
  note_poll(asked, page.revision);
  const std::int64_t behind = page.revision - position_.revision;
  if (behind > (status.leader == status.member_id ? kMostBehindOnLeader : kMostBehindOnFollower))
    return fail(Code::Expired,
                std::format("the log was {} revisions behind, and reading them would stall etcd", behind));
  const bool loses_deletes = !api::has(api::version_in(status.version), api::Feature::WatchKeepsDeletes);

  std::stop_source broken;
  const std::stop_callback relay(stop, [&] { broken.request_stop(); });
  Result<> sighted;
  std::jthread sighter;
  std::jthread lister([&](const std::stop_token& ended) { keep_listing_leases(client, ended); });
  // From the last revision received, not the next: that shows whether this is the same history, and etcd leaves out
  // the deletes of a first revision that is exactly where it has compacted.
  const auto watched = client.watch(
      etcd::KeyRange::all(), position_.revision,
      [&](const etcd::ChangeBatch& batch) -> Result<> {
        RETURN_IF_ERROR(check(batch));
        if (loses_deletes) RETURN_IF_ERROR(check_for_lost_deletes(client, batch));
        if (!sighter.joinable()) {
          const std::scoped_lock lock(mutex_);
          watched_ = client.target();
          watched_minor_ = data_minor(status);
          sighter = std::jthread([&] {
            sighted = keep_polling(client, broken.get_token());
            broken.request_stop();
          });
        }
        return add(batch, broken.get_token());
      },
      broken.get_token(), std::min(kBetweenReads, gather_time_ / kLeastReadsPerSegment));
  broken.request_stop();
  {
    const std::scoped_lock lock(mutex_);
    watched_.reset();
    changed_.notify_all();
  }
  sighter = {};
  lister = {};
  return watched ? sighted : watched;
}

// A watch that is silent proves nothing: its member may be cut off. A linearizable read does.
Result<> Feed::keep_polling(const etcd::Client& client, const std::stop_token& stop) {
  auto moved = Clock::now();
  auto last_change = moved;
  Time auth_due;
  std::uint64_t raft_index = 0;
  for (std::int64_t received = 0; !stop.stop_requested();) {
    const Time time = wall_time();
    const auto page =
        TRY(during("the member is not in touch with a quorum", client.range(any_key, {.count_only = true})));
    note_poll(time, page.revision);
    if (time >= auth_due) {
      look_at_auth(client, raft_index);
      auth_due = time + kAuthInterval;
    }

    std::unique_lock lock(mutex_);
    const bool advanced = std::exchange(received, position_.revision) != position_.revision;
    if (advanced || received >= page.revision || weight_ >= kBacklogWeight) moved = Clock::now();
    if (Clock::now() - moved > kWatchStallTimeout) {
      // If no other member does better, only a snapshot gets past that revision.
      const bool is_final = members_.size() == 1 || std::exchange(stalled_after_, received) == received;
      return fail(is_final ? Code::Expired : Code::Unavailable,
                  std::format("the watch has stalled after revision {}", received));
    }
    if (advanced) last_change = Clock::now();
    const bool is_quiet = Clock::now() - last_change > kQuietAfter;
    changed_.wait_for(lock, stop, is_quiet ? kQuietInterval : kPollInterval,
                      [&] { return is_quiet && received != position_.revision; });
  }
  return {};
}

void Feed::keep_listing_leases(const etcd::Client& client, const std::stop_token& stop) {
  for (auto pause = Clock::duration::zero(); pause_for(pause, stop);) {
    const auto started = Clock::now();
    std::unique_lock lock(mutex_);
    const bool has_room = lease_updates_.size() < kMostLeaseUpdates || !has_lease_news_;
    lock.unlock();
    std::optional<LeaseUpdate> update = has_room ? leases_.take(client) : std::nullopt;
    pause = std::max<Clock::duration>(kLeaseInterval, kRestPerLeaseList * (Clock::now() - started));
    if (!update) continue;
    lock.lock();
    if (update->is_whole && !has_lease_news_) lease_updates_.clear();
    if (!has_news()) due_ = Clock::now() + gather_time_;
    lease_updates_.push_back(std::move(*update));
    has_lease_news_ = leases_.has_seen_any();
    changed_.notify_all();
  }
}

// A lease update follows the revisions that it has seen. `mutex_` is held.
bool Feed::has_news() const {
  return !backlog_.empty() || (has_lease_news_ && lease_updates_.front().to_revision <= position_.revision);
}

void Feed::note_poll(Time asked, std::int64_t revision) {
  const std::scoped_lock lock(mutex_);
  if (revision == polls_.back().revision) {
    polls_.back().time = asked;
  } else if (revision > polls_.back().revision) {
    if (polls_.size() >= kMostPolls) polls_.pop_back();
    polls_.push_back({asked, revision, wall_time()});
  }
}

Time Feed::last_seen_at_most(std::int64_t revision) const {
  const auto later = std::ranges::upper_bound(polls_, revision, {}, &Poll::revision);
  return later == polls_.begin() ? Time{} : std::prev(later)->time;
}

// No watch shows a change of users or roles, but it takes an entry in the raft log. A failure is tried again.
void Feed::look_at_auth(const etcd::Client& client, std::uint64_t& raft_index) {
  const auto status = client.status();
  if (!status || status->index == raft_index) return;
  const auto auth = auth_state(client);
  if (!auth) return;
  raft_index = status->index;
  const std::scoped_lock lock(mutex_);
  auth_ = *auth;
}

Result<> Feed::check(const etcd::ChangeBatch& batch) const {
  if (batch.cluster_id != position_.cluster_id) return fail(Code::NotReady, "the cluster has been replaced");
  if (batch.changes.empty()) return {};
  const std::int64_t first = batch.changes.front().item.mod_revision;

  // Compaction may have dropped the deletes, so only the puts are compared.
  if (first == position_.revision && !position_.changes.empty()) {
    for (const auto& [is_delete, item] : batch.changes) {
      if (is_delete || item.mod_revision != first) continue;
      if (!std::ranges::contains(position_.changes, item, &etcd::Change::item)) return diverged(first);
    }
  }
  return {};
}

// A watch that has fallen behind reads on from etcd's history, where compaction drops the deletes of its own revision.
// So the batch is whole only if the revision before it is seen to be there still.
Result<> Feed::check_for_lost_deletes(const etcd::Client& client, const etcd::ChangeBatch& batch) const {
  const std::int64_t first = batch.changes.empty() ? 0 : batch.changes.front().item.mod_revision;
  if (first <= position_.revision || first >= batch.revision) return {};
  const auto before = client.range(any_key, {.revision = first - 1, .serializable = true, .count_only = true});
  if (failed_with(before, Code::Expired))
    return fail(Code::Expired, std::format("the history was compacted at revision {} before it was read", first));
  RETURN_IF_ERROR(before);
  return {};
}

Result<> Feed::add(const etcd::ChangeBatch& batch, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const bool was_empty = !has_news();
  if (was_empty) due_ = Clock::now() + gather_time_;
  const Time received = wall_time();
  for (auto first = batch.changes.begin(), last = first; first != batch.changes.end(); first = last) {
    const std::int64_t number = first->item.mod_revision;
    last = std::find_if(first, batch.changes.end(),
                        [&](const auto& change) { return change.item.mod_revision != number; });
    if (number <= position_.revision) continue;
    if (number != position_.revision + 1)
      return fail(Code::Expired, std::format("etcd went from revision {} to {}", position_.revision, number));
    position_.revision = number;
    position_.changes.assign(first, last);
    for (const etcd::Change& change : position_.changes)
      if (change.item.lease != 0) leases_.note_put(change.item.lease);
    // While the watch is behind, a poll has seen the revision sooner.
    const auto poll = std::ranges::lower_bound(polls_, number, {}, &Poll::revision);
    last_time_ = std::max(last_time_, poll != polls_.end() ? poll->first_answered : received);
    weight_ += backlog_.emplace_back(number, last_time_, position_.changes, last_seen_at_most(number - 1)).weight();
  }
  if (was_empty || weight_ >= kSegmentWeight) changed_.notify_all();
  changed_.wait(lock, stop, [&] { return weight_ < kBacklogWeight; });
  return {};
}

bool Feed::await_news(Duration most) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, most, [&] { return has_news() || end_; });
}

Segment Feed::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_news() || end_; });
  changed_.wait_until(lock, due_, [&] { return !watched_ || weight_ >= kSegmentWeight; });
  Segment segment;
  if (!has_news()) return segment;
  for (const std::int64_t before = weight_; !backlog_.empty() && before - weight_ < kSegmentWeight;) {
    weight_ -= backlog_.front().weight();
    segment.revisions.push_back(std::move(backlog_.front()));
    backlog_.pop_front();
  }
  const std::int64_t last = position_.revision - std::ssize(backlog_);
  for (; !lease_updates_.empty() && lease_updates_.front().to_revision <= last; lease_updates_.pop_front())
    segment.lease_updates.push_back(std::move(lease_updates_.front()));
  has_lease_news_ &= !lease_updates_.empty();
  changed_.notify_all();
  return segment;
}

// Asked anew for each segment, since a client may grant the same ID again with another lifetime.
Lifetimes Feed::lifetimes_in(const std::vector<Revision>& revisions) const {
  std::set<etcd::LeaseId> named;
  for (const Revision& revision : revisions)
    for (const etcd::Change& change : revision.changes) named.insert(change.item.lease);
  named.erase(0);
  std::vector<etcd::Client> members;
  if (const std::scoped_lock lock(mutex_); watched_) members.push_back(pool_.client(*watched_, kPollTimeout));
  for (const etcd::Target& member : members_) members.push_back(pool_.client(member, kPollTimeout));
  return ask_lifetimes(members, {named.begin(), named.end()});
}

int Feed::watched_minor() const {
  const std::scoped_lock lock(mutex_);
  return watched_minor_;
}

std::optional<Error> Feed::end() const {
  const std::scoped_lock lock(mutex_);
  return end_;
}

bool Feed::is_idle_at(std::int64_t stored) const {
  const std::scoped_lock lock(mutex_);
  return watched_ && std::max(position_.revision, polls_.back().revision) <= stored;
}

std::string Feed::auth() const {
  const std::scoped_lock lock(mutex_);
  return auth_;
}

Time Feed::complete_to(std::int64_t stored) const {
  const std::scoped_lock lock(mutex_);
  return last_seen_at_most(stored);
}

void Feed::forget_before(std::int64_t stored) {
  const std::scoped_lock lock(mutex_);
  while (polls_.size() > 1 && polls_[1].revision <= std::min(stored, position_.revision)) polls_.pop_front();
}

}  // namespace etcdop::backup
