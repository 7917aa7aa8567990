#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "backup/series.h"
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

// A state at the EtcdBackup's path: a snapshot, and any change log that follows it.
struct BackedUp {
  backup::Entry entry;  // as a worker would list it
  Snapshot snapshot;
  Time complete_to;
};

// That path. Several namespaces may share it.
struct Series {
  std::vector<BackedUp> states;
  std::map<std::uint64_t, std::string> namespace_of;  // each cluster ID that has ever stored data there
  int stored = 0;

  // Null if it has nothing of that cluster ID.
  [[nodiscard]] const BackedUp* latest_of(std::uint64_t cluster_id) const;
  // Null if it has nothing for `requester`.
  [[nodiscard]] Result<const BackedUp*> latest_for(const protocol::Requester& requester) const;
  BackedUp& add(const Snapshot& snapshot, protocol::Lineage lineage, Time time, const std::string& namespace_name);
};

struct Store {
  std::map<std::string, Snapshot> objects;
  std::map<std::string, Snapshot> scratch;  // the operator's own disk
  std::shared_ptr<Series> series = std::make_shared<Series>();
  std::set<std::string> verified;  // the SHA-256 of each snapshot that a worker has read through
  bool down = false;
  int worker_death_percent = 0;
};

// A worker starts. It may die, and the store may not answer.
Result<> start_worker(World& world, bool needs_store = true);

protocol::Outcome describe(const std::string& key, const Snapshot& snapshot);
// Reads an object through.
Result<protocol::Outcome> inspect(World& world, const std::string& key, bool in_scratch = false);
// Streams an object to the launchers that wait for the snapshot which the cluster state names.
Result<protocol::Outcome> deliver(World& world, const std::string& key, bool in_scratch = false);

}  // namespace etcdop::sim
