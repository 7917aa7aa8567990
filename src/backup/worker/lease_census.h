#pragma once

#include <mutex>
#include <set>

#include "backup/segment.h"
#include "etcd/client.h"

namespace etcdop::backup {

// Of those `leases` that any of `members` says something about. The first is asked first.
Lifetimes ask_lifetimes(const std::vector<etcd::Client>& members, const std::vector<etcd::LeaseId>& leases);

// Finds out which leases have come and gone, since no watch shows that. `take` is for one thread, and the rest for any.
class LeaseCensus {
 public:
  // A lease may begin and end between two lists, and a replay then knows of it from a put.
  void note_put(etcd::LeaseId lease);
  // The same goes for a snapshot, so after one the next update is whole.
  void start_over();

  // No value if there is no news, or no answer: etcd before 3.3 has no list of its leases.
  std::optional<LeaseUpdate> take(const etcd::Client& member);
  // Otherwise its only update says that there is none.
  [[nodiscard]] bool has_seen_any() const { return has_seen_any_; }

 private:
  Result<> count(const etcd::Client& member, std::set<etcd::LeaseId> named, LeaseUpdate& update);

  std::mutex mutex_;
  std::set<etcd::LeaseId> named_;  // by puts, since the last list
  bool owes_whole_ = true;

  Lifetimes known_;
  std::uint64_t raft_index_ = 0;
  bool has_seen_any_ = false;
};

}  // namespace etcdop::backup
