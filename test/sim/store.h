#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/result.h"
#include "protocol/worker.h"

// The object store, and the workers that read and write it.
namespace etcdop::sim {

struct World;

struct Snapshot {
  std::uint64_t cluster_id = 0;
  std::int64_t revision = 0;
  int minor = 0;
  bool damaged = false;

  [[nodiscard]] std::string sha256() const;
};

// The latest state that the EtcdBackup's path holds of one cluster ID.
struct BackedUp {
  Snapshot snapshot;
  protocol::Lineage lineage;
  Time time;
  bool is_strangers = false;  // another EtcdCluster has stored it, and the user has not chosen it
};

struct Store {
  std::map<std::string, Snapshot> objects;
  std::map<std::string, Snapshot> scratch;  // the operator's own disk
  std::map<std::uint64_t, BackedUp> backed_up;
  std::set<std::string> verified;  // the SHA-256 of each snapshot that a worker has read through
  bool down = false;
  int worker_death_percent = 0;
};

// A worker starts. It may die, and the store may not answer.
Result<> start_worker(World& world, bool needs_store = true);

// Null if the path has nothing for `requester`.
Result<const BackedUp*> find_latest(const Store& store, const protocol::Requester& requester);

protocol::Outcome describe(const std::string& key, const Snapshot& snapshot);
// Reads an object through.
Result<protocol::Outcome> inspect(World& world, const std::string& key, bool in_scratch = false);
// Streams an object to the launchers that wait for the snapshot which the cluster state names.
Result<protocol::Outcome> deliver(World& world, const std::string& key, bool in_scratch = false);

}  // namespace etcdop::sim
