#include "backup/worker/replayer.h"

#include <format>
#include <ranges>

namespace etcdop::backup {
namespace {

using etcd::Operation;

constexpr Duration kComparisonTimeout = 5min;
// So that etcd gets through a batch long before the call that follows it times out.
constexpr std::size_t kMostInBatch = 1000;
constexpr std::size_t kMostChangesInBatch = 16;  // of each of its revisions
constexpr std::size_t kLeastInBatch = 16;        // below which its connection costs more than it saves
constexpr Duration kBlameTimeout = 10s;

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

Replayer::Replayer(etcd::Client copy, std::int64_t revision)
    : client_(std::move(copy)), revision_(revision), watcher_([this, revision](const std::stop_token& stop) {
        Result<> watched =
            client_.watch(etcd::KeyRange::all(), revision + 1, std::bind_front(&Replayer::compare, this), stop);
        const std::scoped_lock lock(mutex_);
        verdict_ = std::move(watched);
        changed_.notify_all();
      }) {}

// Returns the transaction that should lead to it.
Result<std::vector<Operation>> Replayer::expect(Revision revision) {
  if (revision.changes.empty()) return differs_at(revision.number, "it has no changes");
  std::vector<Operation> operations = as_transaction(revision.changes);
  const std::scoped_lock lock(mutex_);
  RETURN_IF_ERROR(verdict_);
  unconfirmed_.push_back(std::move(revision));
  return operations;
}

Result<> Replayer::apply(std::vector<Revision> revisions, int peer_port) {
  const auto is_large = [](const Revision& revision) { return revision.changes.size() > kMostChangesInBatch; };
  for (std::span rest(revisions); !rest.empty();) {
    const std::span most = rest.first(std::min(rest.size(), kMostInBatch));
    const std::span batch(most.begin(), std::ranges::find_if(most, is_large));
    const bool is_worth_it = batch.size() >= kLeastInBatch;
    RETURN_IF_ERROR(is_worth_it ? apply_batch(batch, peer_port) : apply(std::move(rest.front())));
    rest = rest.subspan(is_worth_it ? batch.size() : 1);
  }
  return {};
}

// The last goes the usual way, and the revision that it gets shows that none before it was refused.
Result<> Replayer::apply_batch(std::span<Revision> batch, int peer_port) {
  std::vector<std::vector<Operation>> transactions;
  for (Revision& revision : batch.first(batch.size() - 1)) transactions.push_back(TRY(expect(std::move(revision))));
  if (const auto sent = client_.propose(peer_port, transactions); !sent)
    return fail(Code::Internal, std::format("replaying revision {}: {}", revision_ + 1, sent.error().message));
  revision_ += std::ssize(transactions);
  Result<> applied = apply(std::move(batch.back()));
  if (!failed_with(applied, Code::Corrupt)) return applied;
  // If one before it is to blame, the watch is about to say which.
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kBlameTimeout, [&] { return !verdict_; });
  return failed_with(verdict_, Code::Corrupt) ? verdict_ : applied;
}

Result<> Replayer::apply(Revision revision) {
  const std::int64_t number = revision.number;
  const std::vector<Operation> operations = TRY(expect(std::move(revision)));
  const auto reached = commit(operations);
  if (failed_with(reached, Code::Invalid)) return differs_at(number, reached.error().message);
  // The error is never NotFound, which a restore would take for a missing backup.
  if (!reached) return fail(Code::Internal, std::format("replaying revision {}: {}", number, reached.error().message));
  if (*reached != number) return differs_at(number, std::format("it leads to revision {}", *reached));
  revision_ = number;
  return {};
}

Result<std::int64_t> Replayer::commit(const std::vector<Operation>& operations) {
  // One that was given up for lost may still arrive, and must not be applied a second time.
  const Operation& first = operations.front().nested.empty() ? operations.front() : operations.front().nested.front();
  auto reached = client_.commit(operations, {{first.keys.key, etcd::Guard::Kind::Less, revision_ + 1}});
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
  return fail(Code::Internal, std::format("etcd did not report revision {}", unconfirmed_.front().number));
}

}  // namespace etcdop::backup
