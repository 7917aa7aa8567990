#include "backup/worker/scratch_leases.h"

#include <ranges>

#include "backup/worker/scratch_etcd.h"

namespace etcdop::backup {

ScratchLeases::ScratchLeases(etcd::Client scratch, const Lifetimes& leases) : client_(std::move(scratch)) {
  for (const auto& [id, lifetime] : leases) leases_[id] = {.lifetime = lifetime, .is_granted = true};
}

Result<> ScratchLeases::provide(etcd::LeaseId id, std::int64_t revision, const Lifetimes& logged) {
  if (id == 0) return {};
  Lease& lease = leases_[id];
  lease.last_named = revision;
  lease.has_ended = false;
  // That it ended later says less than a lifetime that is known.
  if (const auto found = logged.find(id); found != logged.end() && (found->second > 0s || !lease.lifetime))
    lease.lifetime = found->second;
  if (!std::exchange(lease.is_granted, true)) RETURN_IF_ERROR(client_.grant_lease(kEndlessLease, id));
  return {};
}

// A key must never be left without its lease, or it would stay for ever. So an update says nothing about the end of a
// lease that a later put has named.
void ScratchLeases::apply(const LeaseUpdate& update) {
  const auto end = [&](Lease& lease) { lease.has_ended = lease.last_named <= update.from_revision; };
  if (update.is_whole) std::ranges::for_each(std::views::values(leases_), end);
  for (const auto& [id, lifetime] : update.lifetimes) {
    Lease& lease = leases_[id];
    lease.has_ended = false;
    if (lifetime > 0s) lease.lifetime = lifetime;
    if (lifetime == 0s) end(lease);
  }
}

Lifetimes ScratchLeases::lifetimes() const {
  std::chrono::seconds longest = kLeastLifetimeIfUnknown;
  for (const Lease& lease : std::views::values(leases_)) longest = std::max(longest, lease.lifetime.value_or(0s));
  Lifetimes all;
  for (const auto& [id, lease] : leases_)
    if (!lease.has_ended) all[id] = lease.lifetime == 0s ? kLifetimeIfEnded : lease.lifetime.value_or(longest);
  return all;
}

}  // namespace etcdop::backup
