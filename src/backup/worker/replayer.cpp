#include "backup/worker/replayer.h"

#include <format>
#include <ranges>
#include <span>

#include "backup/worker/scratch_etcd.h"

namespace etcdop::backup {
namespace {

using etcd::Operation;

// For a lease that the source had ended before the backup could ask about it.
constexpr std::chrono::seconds kLifetimeIfEnded = 60s;
// For one that the backup could not ask about, unless another is longer. Keys that stay too long do less harm than
// keys that vanish.
constexpr std::chrono::seconds kLeastLifetimeIfUnknown = 24h;
constexpr Duration kComparisonTimeout = 5min;

// etcd refuses a transaction that puts and deletes one key, with two exceptions. The log can hold both:
//   a put and then a delete, if each is in a nested transaction
//   a delete and then a put, if the delete runs to the end of all keys
std::vector<Operation> as_transaction(const std::vector<etcd::Change>& changes) {
  std::map<std::string_view, std::size_t> put_at;
  std::map<std::string_view, std::size_t> last_deleted_at;
  for (std::size_t index = 0; index < changes.size(); ++index)
    (changes[index].is_delete ? last_deleted_at : put_at)[changes[index].item.key] = index;

  std::vector<Operation> operations;
  std::optional<std::string_view> deleted_from;  // by the last operation, to the end
  for (std::size_t index = 0; index < changes.size(); ++index) {
    const auto& [is_delete, item] = changes[index];
    if (is_delete && deleted_from && item.key > *deleted_from) continue;
    const auto put = put_at.find(item.key);
    const auto deleted = last_deleted_at.find(item.key);
    const bool has_both = put != put_at.end() && deleted != last_deleted_at.end();
    deleted_from = has_both && index < put->second ? std::optional<std::string_view>(item.key) : std::nullopt;
    Operation operation = is_delete ? Operation::erase({item.key, deleted_from ? etcd::KeyRange::all().end : ""})
                                    : Operation::put(item.key, item.value, item.lease);
    if (has_both && put->second < deleted->second) operation = Operation::transaction({std::move(operation)});
    operations.push_back(std::move(operation));
  }
  return operations;
}

// Keys and values are left out, since the message ends up in a status.
std::string difference(std::span<const etcd::Change> replayed, std::span<const etcd::Change> logged) {
  if (replayed.size() != logged.size())
    return std::format("it makes {} changes, and the log has {}", replayed.size(), logged.size());
  const auto [got, wanted] = std::ranges::mismatch(replayed, logged);
  if (got == replayed.end()) return "";
  const auto describe = [](const etcd::Change& change) {
    const etcd::KeyValue& item = change.item;
    return change.is_delete ? std::string("a delete")
                            : std::format("a put of {} bytes with version {}, create revision {} and lease {:x}",
                                          item.value.size(), item.version, item.create_revision, item.lease);
  };
  return std::format("change {} is {}, and the log has {}", got - replayed.begin() + 1, describe(*got),
                     describe(*wanted));
}

std::unexpected<Error> differs_at(std::int64_t revision, const std::string& how) {
  return fail(Code::Corrupt,
              std::format("replaying revision {} does not give what the change log recorded: {}", revision, how));
}

}  // namespace

Replayer::Replayer(etcd::Client scratch, std::int64_t revision, const Lifetimes& leases)
    : client_(std::move(scratch)), revision_(revision), watcher_([this, revision](const std::stop_token& stop) {
        Result<> watched =
            client_.watch(etcd::KeyRange::all(), revision + 1, std::bind_front(&Replayer::compare, this), stop);
        const std::scoped_lock lock(mutex_);
        verdict_ = std::move(watched);
        changed_.notify_all();
      }) {
  for (const auto& [id, lifetime] : leases) leases_[id] = {.lifetime = lifetime, .is_granted = true};
}

Result<> Replayer::apply(Revision revision, const Lifetimes& logged) {
  const std::int64_t number = revision.number;
  if (number <= revision_) return {};
  for (const etcd::Change& change : revision.changes) RETURN_IF_ERROR(provide_lease(change.item.lease, number, logged));
  const std::vector<Operation> operations = as_transaction(revision.changes);
  {
    const std::scoped_lock lock(mutex_);
    RETURN_IF_ERROR(verdict_);
    unconfirmed_.push_back(std::move(revision));
  }
  const auto reached = commit(operations);
  if (failed_with(reached, Code::Invalid)) return differs_at(number, reached.error().message);
  // The error is never NotFound, which a restore would take for a missing backup.
  if (!reached) return fail(Code::Internal, std::format("replaying revision {}: {}", number, reached.error().message));
  if (*reached != number) return differs_at(number, std::format("it leads to revision {}", *reached));
  revision_ = number;
  return {};
}

Result<std::int64_t> Replayer::commit(const std::vector<Operation>& operations) {
  auto reached = client_.commit(operations);
  if (!failed_with(reached, Code::Unavailable)) return reached;
  // etcd stops waiting for a huge transaction after five seconds, and applies it all the same.
  for (int tries = 0; tries < 20; ++tries) {
    const auto page = client_.range({"health"}, {.count_only = true});
    if (page && page->revision > revision_) return page->revision;
    if (page) break;
  }
  return reached;
}

Result<> Replayer::compare(const etcd::ChangeBatch& batch) {
  const auto together = [](const etcd::Change& one, const etcd::Change& next) {
    return one.item.mod_revision == next.item.mod_revision;
  };
  const std::scoped_lock lock(mutex_);
  for (const auto changes : batch.changes | std::views::chunk_by(together)) {
    const std::int64_t number = changes.front().item.mod_revision;
    if (unconfirmed_.empty() || unconfirmed_.front().number != number) return differs_at(number, "it came unasked");
    if (const std::string how = difference(changes, unconfirmed_.front().changes); !how.empty())
      return differs_at(number, how);
    unconfirmed_.pop_front();
  }
  changed_.notify_all();
  return {};
}

Result<> Replayer::confirm() {
  std::unique_lock lock(mutex_);
  if (changed_.wait_for(lock, kComparisonTimeout, [&] { return unconfirmed_.empty() || !verdict_; })) return verdict_;
  return fail(Code::Internal, std::format("the scratch etcd did not report revision {}", unconfirmed_.front().number));
}

Result<> Replayer::provide_lease(etcd::LeaseId id, std::int64_t revision, const Lifetimes& logged) {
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
void Replayer::apply(const LeaseUpdate& update) {
  const auto end = [&](Lease& lease) { lease.has_ended = lease.last_named <= update.from_revision; };
  if (update.is_whole) std::ranges::for_each(std::views::values(leases_), end);
  for (const auto& [id, lifetime] : update.lifetimes) {
    Lease& lease = leases_[id];
    lease.has_ended = false;
    if (lifetime > 0s) lease.lifetime = lifetime;
    if (lifetime == 0s) end(lease);
  }
}

Lifetimes Replayer::lifetimes() const {
  std::chrono::seconds longest = kLeastLifetimeIfUnknown;
  for (const Lease& lease : std::views::values(leases_)) longest = std::max(longest, lease.lifetime.value_or(0s));
  Lifetimes all;
  for (const auto& [id, lease] : leases_)
    if (!lease.has_ended) all[id] = lease.lifetime == 0s ? kLifetimeIfEnded : lease.lifetime.value_or(longest);
  return all;
}

}  // namespace etcdop::backup
