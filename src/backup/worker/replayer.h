#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "backup/segment.h"
#include "etcd/client.h"

namespace etcdop::backup {

// Makes a scratch etcd go through the source's revisions, one transaction each. It keeps all leases alive meanwhile:
// the log says when their keys went, and an expiry of its own would take a revision.
class Replayer {
 public:
  explicit Replayer(etcd::Client scratch) : client_(std::move(scratch)) {}

  Result<> prepare();
  // Passes over a revision that the database has already.
  Result<> apply(Revision revision, const Lifetimes& lifetimes);
  [[nodiscard]] std::int64_t revision() const { return revision_; }

 private:
  using Clock = std::chrono::steady_clock;

  Result<> provide_lease(etcd::LeaseId lease, const Lifetimes& lifetimes);
  Result<std::int64_t> commit(const std::vector<etcd::Change>& changes);
  void renew_leases(const std::stop_token& stop);

  etcd::Client client_;
  std::int64_t revision_ = 0;
  std::set<etcd::LeaseId> leases_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<std::pair<Clock::time_point, etcd::LeaseId>> renewals_;
  std::jthread renewer_;
};

}  // namespace etcdop::backup
