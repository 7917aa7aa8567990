#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <span>
#include <thread>

#include "backup/segment.h"
#include "etcd/client.h"

namespace etcdop::backup {

// Makes an etcd go through the source's revisions, one transaction each. It watches that etcd as the source was
// watched, and fails unless it sees the very same changes.
class Replayer {
 public:
  // `copy` is at `revision`.
  Replayer(etcd::Client copy, std::int64_t revision);

  // For the next revision, whose leases must exist. A difference is Corrupt, and may show only in a later call.
  Result<> apply(Revision revision);
  // The same for a run of revisions, and several times as fast, where `copy` is one member with this peer port.
  Result<> apply(std::vector<Revision> revisions, int peer_port);
  // Returns once all that was applied has been compared.
  Result<> confirm();

  [[nodiscard]] std::int64_t revision() const { return revision_; }

 private:
  Result<> apply_batch(std::span<Revision> batch, int peer_port);
  Result<std::vector<etcd::Operation>> expect(Revision revision);
  Result<std::int64_t> commit(const std::vector<etcd::Operation>& operations);
  Result<> compare(const etcd::ChangeBatch& batch);

  etcd::Client client_;
  std::int64_t revision_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Revision> unconfirmed_;
  Result<> verdict_;
  std::jthread watcher_;
};

}  // namespace etcdop::backup
