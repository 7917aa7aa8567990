// Makes a running cluster's keys as they are in a snapshot. What to write follows from the snapshot and from the
// cluster as it was at one revision, so a second run comes to the same list, and finds some of it done.

#include <format>
#include <span>

#include "backup/worker/scratch.h"
#include "etcd/choose.h"

namespace etcdop::backup {
namespace {

// etcd's default limits are 128 operations and 1.5 MiB.
constexpr std::size_t kMostWrites = 128;
constexpr std::size_t kMostWriteBytes = 512 << 10;
// A lease may expire again between its grant and the write.
constexpr int kMostGrants = 3;

struct Write {
  std::string key;
  std::optional<etcd::KeyValue> wanted;  // no value for a delete
  std::int64_t expected = 0;             // the mod revision that the key must still have

  [[nodiscard]] bool is_done(const etcd::KeyValue* present) const {
    return has_same_content(present, wanted ? &*wanted : nullptr);
  }
};

class Rewriter {
 public:
  Rewriter(const Work& work, etcd::Client cluster, const Scratch& scratch)
      : work_(work), cluster_(std::move(cluster)), scratch_(scratch) {}

  Result<> add(Write write, const etcd::KeyValue* present) {
    if (write.is_done(present) || (present != nullptr ? present->mod_revision : 0) != write.expected) {
      count(write, write.is_done(present));
      return {};
    }
    const std::size_t bytes = (2 * write.key.size()) + (write.wanted ? write.wanted->value.size() : 0);
    if (batch_.size() == kMostWrites || batch_bytes_ + bytes > kMostWriteBytes) RETURN_IF_ERROR(flush());
    batch_bytes_ += bytes;
    batch_.push_back(std::move(write));
    return {};
  }

  Result<> flush() {
    if (work_.stop.stop_requested()) return fail(Code::Unavailable, "cancelled");
    work_.report({api::Phase::Writing});
    batch_bytes_ = 0;
    return batch_.empty() ? Result<>() : carry_out(std::exchange(batch_, {}));
  }

  [[nodiscard]] const api::KeyCounts& counts() const { return counts_; }

 private:
  void count(const Write& write, bool is_done) {
    ++(!is_done ? counts_.conflicts : write.wanted ? counts_.put : counts_.deleted);
    if (is_done && write.wanted && write.wanted->lease != 0) ++counts_.with_lease;
  }

  // A batch that is refused is halved, until the key at fault is found or the cluster's own limits are met.
  Result<> carry_out(std::span<const Write> writes) {
    const Result<> committed = commit(writes);
    const bool is_refused = failed_with(committed, Code::Conflict) || failed_with(committed, Code::Invalid);
    if (is_refused && writes.size() > 1) {
      RETURN_IF_ERROR(carry_out(writes.first(writes.size() / 2)));
      return carry_out(writes.subspan(writes.size() / 2));
    }
    if (failed_with(committed, Code::Conflict)) {
      // The change may be an earlier run's own, which arrived late.
      const etcd::Page page = TRY(cluster_.range({writes.front().key}));
      count(writes.front(), writes.front().is_done(page.items.empty() ? nullptr : &page.items.front()));
      return {};
    }
    RETURN_IF_ERROR(committed);
    for (const Write& write : writes) count(write, true);
    return {};
  }

  Result<> commit(std::span<const Write> writes) const {
    std::vector<etcd::Operation> operations;
    std::vector<etcd::Guard> guards;
    Lifetimes leases;
    for (const auto& [key, wanted, expected] : writes) {
      operations.push_back(wanted ? etcd::Operation::put(key, wanted->value, wanted->lease)
                                  : etcd::Operation::erase({key}));
      guards.push_back({key, etcd::Guard::Kind::Equal, expected});
      if (wanted && scratch_.lifetimes().contains(wanted->lease))
        leases.insert(*scratch_.lifetimes().find(wanted->lease));
    }
    // As in any restore, a key never comes back without its lease, or it would stay for ever.
    for (int grants = 0; grants <= kMostGrants; ++grants) {
      const auto committed = cluster_.commit(operations, guards);
      if (!failed_with(committed, Code::NotFound)) return without_value(committed);
      for (const auto& [id, lifetime] : leases)
        if (const auto granted = cluster_.grant_lease(lifetime, id); !failed_with(granted, Code::AlreadyExists))
          RETURN_IF_ERROR(granted);
    }
    return fail(Code::Unavailable, "a lease keeps expiring before its keys are written");
  }

  const Work& work_;
  etcd::Client cluster_;
  const Scratch& scratch_;
  std::vector<Write> batch_;
  std::size_t batch_bytes_ = 0;
  api::KeyCounts counts_;
};

}  // namespace

Result<Outcome> rewrite_keys(const Work& work, const RewriteKeys& job) {
  const std::string& key = work.task.location.key;
  Scratch scratch(work, api::Phase::Writing);
  RETURN_IF_ERROR(scratch.prepare(TRY(peek(work, key))));
  const Outcome snapshot = TRY(scratch.load(key));
  if (snapshot.sha256 != job.sha256) return fail(Code::Corrupt, "the object has been replaced since it was verified");
  RETURN_IF_ERROR(scratch.start(snapshot.minor));

  const etcd::Client cluster = TRY(choose_member(etcd::Pool(), job.members, /*wants_leader=*/true));
  KeyStream wanted = scratch.keys(job.keys);
  KeyStream before = KeyStream::of_cluster(cluster, job.keys, job.unchanged_since);
  KeyStream present = KeyStream::of_cluster(cluster, job.keys, 0);
  Rewriter rewriter(work, cluster, scratch);
  const auto rewrite = [&](const etcd::KeyValue* target, const etcd::KeyValue* found) -> Result<> {
    Write write{(target != nullptr ? target : found)->key};
    if (target != nullptr) write.wanted = *target;
    if (found != nullptr) write.expected = found->mod_revision;
    const etcd::KeyValue* now = TRY(present.seek(write.key));
    return rewriter.add(std::move(write), now);
  };
  const Result<> done = for_each_difference(wanted, before, rewrite).and_then([&] { return rewriter.flush(); });
  if (failed_with(done, Code::Expired)) {
    return fail(Code::Expired, std::format("the cluster has compacted revision {}, so what has changed since cannot be "
                                           "told any more",
                                           job.unchanged_since));
  }
  RETURN_IF_ERROR(done);
  return Outcome{.rewritten = rewriter.counts()};
}

}  // namespace etcdop::backup
