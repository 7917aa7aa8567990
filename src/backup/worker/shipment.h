#pragma once

#include "backup/worker/feed.h"
#include "backup/worker/replay_plan.h"

namespace etcdop::backup {

// Writes one timeline: segments on one thread, and now and then a snapshot on another.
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
    ReplayCost cost;
  };

  Shipment(const Work& work, const etcd::Pool& pool, Start start);

  // Reports all along, and returns why it ended. What it has received is stored by then, unless it was stopped.
  Error run();

 private:
  using Clock = std::chrono::steady_clock;

  Result<> ship();
  Result<> snapshot(const std::stop_token& stop);
  Result<> add_to_index(const Outcome& snapshot, const std::stop_token& stop);
  Result<> insist(const std::function<Result<>()>& write);
  void tend_snapshots();
  void report();

  const Work& work_;
  const LogNames names_;
  const std::string cluster_id_;
  Feed feed_;

  // Held during each write to the log, so that a folder starts exactly where the one before it ends.
  std::mutex writing_;
  std::int64_t folder_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  LogState state_;
  std::optional<Base> base_;
  std::int64_t snapshot_size_;
  int snapshot_minor_;
  ReplayCost cost_;
  Clock::time_point rested_at_;
  Progress snapshot_progress_{api::Phase::Connecting};
  std::optional<Result<>> snapshot_result_;
  std::optional<Error> fatal_;
  bool shipped_all_ = false;

  // These belong to `run`.
  int snapshot_failures_ = 0;
  Clock::time_point retry_at_;
  std::jthread snapshotter_;
};

// Takes the state's `from`, `from_revision` and `earlier_from` from what is stored.
void note_extent(LogState& state, const Catalog& catalog);

}  // namespace etcdop::backup
