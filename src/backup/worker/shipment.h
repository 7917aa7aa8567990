#pragma once

#include "backup/worker/feed.h"
#include "backup/worker/merger.h"
#include "backup/worker/replay_plan.h"

namespace etcdop::backup {

// Writes one timeline: segments on one thread, and now and then a snapshot on another. A third checks what is stored.
class Shipment {
 public:
  struct Start {
    LogState state;  // what to report until there is news
    Position position;
    // For a timeline that has begun already.
    std::optional<Base> base;
    std::int64_t folder = 0;
    std::int64_t snapshot_size = 0;
    int snapshot_minor = 0;
    std::string snapshot_auth;
    ReplayCost cost;
  };

  Shipment(const Work& work, const etcd::Pool& pool, Start start);

  // Reports all along, and returns why it ended. What it has received is stored by then, unless it was stopped.
  Error run();

 private:
  using Clock = std::chrono::steady_clock;

  Result<> ship();
  Result<std::string> put(const Segment& segment, std::int64_t last, Time complete_to);
  void merge();
  void keep_checking(const std::stop_token& stop);
  Result<> check_store(store::Store& store, const std::stop_token& stop);
  Result<> update_extent(const Work& work, const Catalog& catalog, Clock::time_point listed);
  void prune_after(const Work& work, Outcome& snapshot);
  [[nodiscard]] bool snapshot_is_due() const;
  Result<> snapshot(const std::stop_token& stop);
  Result<> add_to_index(const StoredSnapshot& stored, const std::stop_token& stop);
  Result<> insist(const std::function<Result<>()>& write);
  void tend_snapshots();
  void report();

  const Work& work_;
  const LogNames names_;
  const std::uint64_t cluster_id_;
  Feed feed_;

  // Held during each write to the log, so that a folder starts exactly where the one before it ends.
  std::mutex writing_;
  std::int64_t folder_;
  Merger merger_;

  // Held during each report, so that an older state never follows a newer one.
  std::mutex reporting_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  LogState state_;
  std::optional<Base> base_;
  std::int64_t snapshot_size_;
  int snapshot_minor_;
  std::vector<std::string> snapshot_auth_;     // by its donor's word and the watched member's, which should be the same
  std::map<std::string, std::int64_t> sizes_;  // of the segments that have been stored since the snapshot
  std::vector<std::string> merged_;            // the segments that a larger one has made needless
  ReplayCost cost_;
  Clock::time_point rested_at_;
  Clock::time_point pruned_;  // when the last pruning ended; the end of time during one
  Progress snapshot_progress_{api::Phase::Connecting};
  std::optional<Result<>> snapshot_result_;
  std::optional<Error> fatal_;
  bool shipped_all_ = false;

  // These belong to `run`.
  int snapshot_failures_ = 0;
  Clock::time_point retry_at_;
  std::jthread snapshotter_;
};

}  // namespace etcdop::backup
