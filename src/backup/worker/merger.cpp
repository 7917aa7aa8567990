#include "backup/worker/merger.h"

#include <algorithm>
#include <utility>

namespace etcdop::backup {
namespace {

constexpr std::size_t kMostParts = 100;
constexpr std::int64_t kMostWeight = 4 << 20;
constexpr std::int64_t kLeaseWeight = 64;  // an entry of a map

std::int64_t weight_of(const Segment& segment) {
  std::int64_t weight = 0;
  for (const Revision& revision : segment.revisions) weight += revision.weight();
  for (const LeaseUpdate& update : segment.lease_updates) weight += kLeaseWeight * std::ssize(update.lifetimes);
  return weight;
}

}  // namespace

bool Merger::has_room_for(const Segment& next) const {
  // A segment has one lifetime for each lease, and a client may grant an ID again with another.
  const auto was_granted_again = [&](const auto& lease) {
    const auto known = run_.segment.lifetimes.find(lease.first);
    return known != run_.segment.lifetimes.end() && known->second > 0s && lease.second > 0s &&
           known->second != lease.second;
  };
  return run_.keys.size() < kMostParts && weight_ + weight_of(next) <= kMostWeight &&
         std::ranges::none_of(next.lifetimes, was_granted_again);
}

void Merger::add(Segment next, std::int64_t last, Time complete_to, std::string key) {
  weight_ += weight_of(next);
  Segment& all = run_.segment;
  all.timeline = std::move(next.timeline);
  // That a lease has ended says less than a lifetime that is known.
  for (const auto& [lease, lifetime] : next.lifetimes) all.lifetimes[lease] = std::max(all.lifetimes[lease], lifetime);
  std::ranges::move(next.revisions, std::back_inserter(all.revisions));
  std::ranges::move(next.lease_updates, std::back_inserter(all.lease_updates));
  run_.last = last;
  run_.complete_to = complete_to;
  run_.keys.push_back(std::move(key));
}

Merger::Run Merger::take() {
  weight_ = 0;
  return std::exchange(run_, {});
}

}  // namespace etcdop::backup
