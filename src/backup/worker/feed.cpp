#include "backup/worker/feed.h"

#include <algorithm>
#include <format>

namespace etcdop::backup {
namespace {

constexpr Duration kGatherTime = 400ms;
constexpr std::int64_t kSegmentWeight = 4 << 20;
constexpr std::int64_t kBacklogWeight = 16 << 20;
constexpr Duration kSightingInterval = 500ms;
constexpr Duration kSightingTimeout = 3s;
constexpr Duration kWatchStallTimeout = 1min;
constexpr std::size_t kMostSightings = 1000;
constexpr std::size_t kMostLifetimes = 50'000;

const etcd::KeyRange any_key{"health"};

std::unexpected<Error> diverged(std::int64_t revision) {
  return fail(Code::Expired, std::format("the cluster no longer has the revision {} that was stored", revision));
}

}  // namespace

Feed::Feed(const etcd::Pool& pool, std::vector<etcd::Target> members, Position start)
    : pool_(pool),
      members_(std::move(members)),
      position_(std::move(start)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Feed::run(const std::stop_token& stop) {
  Result<> followed;
  for (std::size_t index = 0, failures = 0; failures < members_.size() && !stop.stop_requested(); ++index) {
    const auto started = Clock::now();
    followed = follow(members_[index % members_.size()], stop);
    if (failed_with(followed, Code::Expired)) break;
    failures = Clock::now() - started > 3 * kSightingTimeout ? 1 : failures + 1;
  }
  const std::scoped_lock lock(mutex_);
  end_ = followed ? Error{Code::Unavailable, "cancelled"} : followed.error();
  changed_.notify_all();
}

Result<> Feed::follow(const etcd::Target& member, const std::stop_token& stop) {
  const etcd::Client client = pool_.client(member, kSightingTimeout);
  const auto status = client.status();
  RETURN_IF_ERROR(status);
  if (status->cluster_id != position_.cluster_id) return fail(Code::NotReady, "the cluster has been replaced");
  const auto page = client.range(any_key, {.count_only = true});
  RETURN_IF_ERROR(page);
  if (page->revision < position_.revision) return diverged(position_.revision);

  std::stop_source broken;
  const std::stop_callback relay(stop, [&] { broken.request_stop(); });
  Result<> sighted;
  std::jthread sighter;
  // From the last revision received, not the next: that shows whether this is the same history, and etcd leaves out
  // the deletes of a first revision that is exactly where it has compacted.
  const auto watched = client.watch(
      etcd::KeyRange::all(), position_.revision,
      [&](const etcd::ChangeBatch& batch) -> Result<> {
        RETURN_IF_ERROR(check(client, batch));
        if (!sighter.joinable()) {
          const std::scoped_lock lock(mutex_);
          watched_ = member;
          sighter = std::jthread([&] {
            sighted = keep_sighting(client, broken.get_token());
            broken.request_stop();
          });
        }
        return add(batch, broken.get_token());
      },
      broken.get_token());
  broken.request_stop();
  {
    const std::scoped_lock lock(mutex_);
    watched_.reset();
    changed_.notify_all();
  }
  sighter = {};
  return watched ? sighted : watched;
}

// A watch that is silent proves nothing: its member may be cut off. A linearizable read does.
Result<> Feed::keep_sighting(const etcd::Client& client, const std::stop_token& stop) {
  auto moved = Clock::now();
  for (std::int64_t received = 0; !stop.stop_requested();) {
    const Time time = wall_time();
    const auto page = client.range(any_key, {.count_only = true});
    if (!page) return fail(page.error().during("the member is not in touch with a quorum"));

    std::unique_lock lock(mutex_);
    if (!sightings_.empty() && (sightings_.back().revision == page->revision || sightings_.size() >= kMostSightings)) {
      sightings_.pop_back();
    }
    sightings_.push_back({time, page->revision});
    const bool advanced = std::exchange(received, position_.revision) != position_.revision;
    if (advanced || received >= page->revision || weight_ >= kBacklogWeight) moved = Clock::now();
    if (Clock::now() - moved > kWatchStallTimeout) return fail(Code::Unavailable, "the watch has stalled");
    changed_.wait_for(lock, stop, kSightingInterval, [] { return false; });
  }
  return {};
}

Result<> Feed::check(const etcd::Client& client, const etcd::ChangeBatch& batch) const {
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

  // A watch that has fallen behind reads on from etcd's history, and meets the same loss of deletes there.
  const auto is_compacted = [&](std::int64_t revision) {
    return failed_with(client.range(any_key, {.revision = revision, .serializable = true, .count_only = true}),
                       Code::Expired);
  };
  if (first > position_.revision && first < batch.revision && is_compacted(first - 1) && !is_compacted(first)) {
    return fail(Code::Expired, std::format("the history was compacted at revision {} before it was read", first));
  }
  return {};
}

Result<> Feed::add(const etcd::ChangeBatch& batch, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const bool was_empty = backlog_.empty();
  if (was_empty) due_ = Clock::now() + kGatherTime;
  last_time_ = std::max(last_time_, wall_time());
  for (auto first = batch.changes.begin(), last = first; first != batch.changes.end(); first = last) {
    const std::int64_t number = first->item.mod_revision;
    last = std::find_if(first, batch.changes.end(),
                        [&](const auto& change) { return change.item.mod_revision != number; });
    if (number <= position_.revision) continue;
    if (number != position_.revision + 1) {
      return fail(Code::Expired, std::format("etcd went from revision {} to {}", position_.revision, number));
    }
    position_.revision = number;
    position_.changes.assign(first, last);
    weight_ += backlog_.emplace_back(number, last_time_, position_.changes).weight();
  }
  if (was_empty || weight_ >= kSegmentWeight) changed_.notify_all();
  changed_.wait(lock, stop, [&] { return weight_ < kBacklogWeight; });
  return {};
}

std::vector<Revision> Feed::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !backlog_.empty() || end_; });
  changed_.wait_until(lock, due_, [&] { return !watched_ || weight_ >= kSegmentWeight; });
  std::vector<Revision> revisions;
  for (const std::int64_t before = weight_; !backlog_.empty() && before - weight_ < kSegmentWeight;) {
    weight_ -= backlog_.front().weight();
    revisions.push_back(std::move(backlog_.front()));
    backlog_.pop_front();
  }
  changed_.notify_all();
  return revisions;
}

Lifetimes Feed::lifetimes_in(const std::vector<Revision>& revisions) {
  std::unique_lock lock(mutex_);
  std::optional<etcd::Target> member = watched_;
  lock.unlock();
  if (lifetimes_.size() > kMostLifetimes) lifetimes_.clear();
  const auto deadline = Clock::now() + 1s;
  Lifetimes found;
  for (const Revision& revision : revisions) {
    for (const etcd::Change& change : revision.changes) {
      const etcd::LeaseId lease = change.item.lease;
      if (lease == 0) continue;
      if (!lifetimes_.contains(lease) && member && Clock::now() < deadline) {
        if (const auto lifetime = pool_.client(*member, 1s).lease_lifetime(lease)) {
          lifetimes_[lease] = *lifetime;
        } else {
          member.reset();
        }
      }
      if (const auto known = lifetimes_.find(lease); known != lifetimes_.end() && known->second > 0s)
        found.insert(*known);
    }
  }
  return found;
}

std::optional<Error> Feed::end() const {
  const std::scoped_lock lock(mutex_);
  return end_;
}

bool Feed::is_idle_at(std::int64_t stored) const {
  const std::scoped_lock lock(mutex_);
  return watched_ && position_.revision <= stored;
}

std::optional<Time> Feed::complete_to(std::int64_t stored) {
  const std::scoped_lock lock(mutex_);
  for (; !sightings_.empty() && sightings_.front().revision <= stored; sightings_.pop_front()) {
    complete_to_ = sightings_.front().time;
  }
  return complete_to_;
}

}  // namespace etcdop::backup
