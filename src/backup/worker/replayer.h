#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "backup/segment.h"
#include "etcd/client.h"

namespace etcdop::backup {

// Makes a scratch etcd go through the source's revisions, one transaction each. It watches that etcd as the backup
// watched the source, and fails unless it sees the very same changes.
class Replayer {
 public:
  // `scratch` is at `revision`, and has `leases`.
  Replayer(etcd::Client scratch, std::int64_t revision, const Lifetimes& leases);

  // Passes over a revision that the database has already. A difference is Corrupt, and may show only in a later call.
  Result<> apply(Revision revision, const Lifetimes& logged);
  // For an update that is of no later revision than the database.
  void apply(const LeaseUpdate& update);
  // Returns once all that was applied has been compared.
  Result<> confirm();

  [[nodiscard]] std::int64_t revision() const { return revision_; }
  // What each lease should have once the replay is over.
  [[nodiscard]] Lifetimes lifetimes() const;

 private:
  struct Lease {
    std::optional<std::chrono::seconds> lifetime;  // no value if nothing is known of it
    std::int64_t last_named = 0;                   // by a put of this revision
    bool is_granted = false;                       // in the scratch etcd
    bool has_ended = false;
  };

  Result<> provide_lease(etcd::LeaseId id, std::int64_t revision, const Lifetimes& logged);
  Result<std::int64_t> commit(const std::vector<etcd::Operation>& operations);
  Result<> compare(const etcd::ChangeBatch& batch);

  etcd::Client client_;
  std::int64_t revision_;
  std::map<etcd::LeaseId, Lease> leases_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Revision> unconfirmed_;
  Result<> verdict_;
  std::jthread watcher_;
};

}  // namespace etcdop::backup
