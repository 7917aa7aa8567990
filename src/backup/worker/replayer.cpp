#include "backup/worker/replayer.h"

#include <format>

namespace etcdop::backup {
namespace {

// For a lease that was gone before the backup could ask about it.
constexpr std::chrono::seconds kAssumedLifetime = 60s;
constexpr int kRenewalsPerLifetime = 5;

// etcd refuses to put and delete one key in a transaction, except when the delete runs to the end of all keys, as
// in "wipe everything and write it anew". So such a delete is put together again.
std::vector<etcd::Change> as_transaction(std::vector<etcd::Change> changes) {
  if (changes.size() == 1) return changes;
  std::set<std::string> put;
  for (const auto& [is_delete, item] : changes) {
    if (!is_delete) put.insert(item.key);
  }
  std::vector<etcd::Change> operations;
  for (etcd::Change& change : changes) {
    if (change.is_delete) {
      const etcd::Change* before = operations.empty() ? nullptr : &operations.back();
      const bool covered =
          before != nullptr && before->is_delete && !before->item.value.empty() && before->item.key < change.item.key;
      if (covered) continue;
      if (put.contains(change.item.key)) change.item.value = etcd::KeyRange::all().end;
    }
    operations.push_back(std::move(change));
  }
  return operations;
}

}  // namespace

Result<> Replayer::prepare() {
  const auto leases = client_.leases();
  RETURN_IF_ERROR(leases);
  leases_.insert(leases->begin(), leases->end());
  for (const etcd::LeaseId lease : leases_) renewals_.emplace(Clock::now(), lease);
  renewer_ = std::jthread([this](const std::stop_token& stop) { renew_leases(stop); });

  // A snapshot carries the source's alarms, which would refuse every write.
  const auto alarms = client_.alarms();
  RETURN_IF_ERROR(alarms);
  for (const etcd::Alarm& alarm : *alarms) RETURN_IF_ERROR(client_.disarm(alarm));
  return client_.status().transform([&](const etcd::Status& status) { revision_ = status.revision; });
}

Result<> Replayer::apply(Revision revision, const Lifetimes& lifetimes) {
  if (revision.number <= revision_) return {};
  for (const etcd::Change& change : revision.changes) RETURN_IF_ERROR(provide_lease(change.item.lease, lifetimes));
  const auto reached = commit(as_transaction(std::move(revision.changes)));
  // Never NotFound, which a restore would take for a missing backup.
  if (!reached)
    return fail(Code::Internal, std::format("replaying revision {}: {}", revision.number, reached.error().message));
  if (*reached != revision.number) {
    return fail(Code::Internal, std::format("replaying revision {} led to revision {}", revision.number, *reached));
  }
  revision_ = *reached;
  return {};
}

Result<std::int64_t> Replayer::commit(const std::vector<etcd::Change>& changes) {
  auto reached = client_.commit(changes);
  if (!failed_with(reached, Code::Unavailable)) return reached;
  // etcd stops waiting for a huge transaction after five seconds, and applies it all the same.
  for (int tries = 0; tries < 20; ++tries) {
    const auto page = client_.range({"health"}, {.count_only = true});
    if (page) return page->revision;
  }
  return reached;
}

Result<> Replayer::provide_lease(etcd::LeaseId lease, const Lifetimes& lifetimes) {
  if (lease == 0 || !leases_.insert(lease).second) return {};
  const std::chrono::seconds lifetime = lifetimes.contains(lease) ? lifetimes.at(lease) : kAssumedLifetime;
  RETURN_IF_ERROR(client_.grant_lease(lifetime, lease));
  const std::scoped_lock lock(mutex_);
  renewals_.emplace(Clock::now() + Duration(std::min<std::chrono::seconds>(lifetime, 1h)) / kRenewalsPerLifetime,
                    lease);
  return {};
}

void Replayer::renew_leases(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (renewals_.empty() || renewals_.begin()->first > Clock::now()) {
      changed_.wait_for(lock, stop, 50ms, [] { return false; });
      continue;
    }
    const etcd::LeaseId lease = renewals_.extract(renewals_.begin()).value().second;
    lock.unlock();
    const std::chrono::seconds lifetime = std::min<std::chrono::seconds>(client_.renew_lease(lease).value_or(1s), 1h);
    lock.lock();
    if (lifetime > 0s) renewals_.emplace(Clock::now() + Duration(lifetime) / kRenewalsPerLifetime, lease);
  }
}

}  // namespace etcdop::backup
