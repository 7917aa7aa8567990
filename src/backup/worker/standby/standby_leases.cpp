#include "backup/worker/standby/standby_leases.h"

#include <ranges>

#include "backup/worker/scratch_leases.h"
#include "datadir/standby.h"

namespace etcdop::backup {

Result<StandbyLeases> StandbyLeases::open(etcd::Client standby) {
  StandbyLeases leases(std::move(standby));
  for (const etcd::LeaseId id : TRY(leases.client_.leases())) leases.granted_[id] = 0s;
  return leases;
}

Result<> StandbyLeases::provide(etcd::LeaseId id, const Lifetimes& logged) {
  if (id == 0) return {};
  const auto found = logged.find(id);
  const std::chrono::seconds known = found != logged.end() ? found->second : 0s;
  // A client may grant the same ID again with another lifetime.
  if (granted_.contains(id) && known > 0s && std::exchange(granted_[id], known) != known &&
      TRY(client_.lease_lifetime(id)) != datadir::standby_lifetime(known))
    RETURN_IF_ERROR(revoke_if_unused(id));
  if (!granted_.emplace(id, known).second) return {};
  const std::chrono::seconds lifetime = known > 0s              ? known
                                        : found != logged.end() ? kLifetimeIfEnded
                                                                : kLeastLifetimeIfUnknown;
  return without_value(client_.grant_lease(datadir::standby_lifetime(lifetime), id));
}

Result<> StandbyLeases::revoke_if_unused(etcd::LeaseId id) {
  if (!granted_.contains(id) || TRY(client_.lease_has_keys(id))) return {};
  granted_.erase(id);
  return client_.revoke_lease(id);
}

Result<> StandbyLeases::apply(const LeaseUpdate& update) {
  if (update.is_whole) {
    for (const etcd::LeaseId id : std::ranges::to<std::vector>(std::views::keys(granted_)))
      if (!update.lifetimes.contains(id)) RETURN_IF_ERROR(revoke_if_unused(id));
  }
  for (const auto& [id, lifetime] : update.lifetimes)
    RETURN_IF_ERROR(lifetime > 0s ? provide(id, update.lifetimes) : revoke_if_unused(id));
  return {};
}

}  // namespace etcdop::backup
