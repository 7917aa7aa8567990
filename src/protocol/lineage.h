#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// Which data descends from which. Each epoch of a cluster has a cluster ID of its own, and knows its ancestors.
// Nothing replaces, outranks or prunes data that it does not descend from.
namespace etcdop::protocol {

// Of a cluster that has never been written to.
inline constexpr std::int64_t kEmptyRevision = 1;

struct Ancestor {
  std::uint64_t cluster_id = 0;  // 0 stands for snapshots that another tool made
  // Its data up to here seeded a later epoch, and it may have gone on without that.
  // No value if a restore or a recovery of its own EtcdCluster ended it.
  std::optional<std::int64_t> revision;

  bool operator==(const Ancestor&) const = default;
};

struct Lineage {
  std::uint64_t cluster_id = 0;
  std::string name;                 // "namespace/name". Release 0.10 stored none, and no ancestors
  std::string owner;                // the EtcdCluster's UID, if there is one
  std::vector<Ancestor> ancestors;  // the nearest first

  bool operator==(const Lineage&) const = default;
  [[nodiscard]] const Ancestor* ancestor(std::uint64_t id) const;
  // Whether it took the place of `earlier`, in the same EtcdCluster.
  [[nodiscard]] bool replaced(const Lineage& earlier) const;
  // Whether a snapshot of `other` at `revision` is part of this cluster's own past.
  [[nodiscard]] bool continues(const Lineage& other, std::int64_t revision) const;
};

// For base/codec.h.
void fields(auto& io, Ancestor& ancestor) { io("clusterID", ancestor.cluster_id)("revision", ancestor.revision); }

// An epoch, as far as a store has it.
struct StoredEpoch {
  Lineage lineage;
  std::int64_t revision = 0;
  Time time;
};

// Who wants "the latest" of a store that several clusters may have written to.
struct Requester {
  enum class Purpose {
    Restore,   // of data that need not be its own
    Recovery,  // of its own data, wherever there is any
    Exact,     // of the epoch `cluster.cluster_id`
  };
  Lineage cluster;  // with no ID if it has yet to run
  Purpose purpose = Purpose::Restore;

  bool operator==(const Requester&) const = default;
  static Requester of_epoch(std::uint64_t cluster_id) { return {{cluster_id}, Purpose::Exact}; }
};

// The epoch that is meant, or null if the store has none. Where several could be, a Conflict names them all.
Result<const StoredEpoch*> choose_epoch(const std::vector<StoredEpoch>& epochs, const Requester& requester);

// What a standby follows in a store.
struct FollowedLine {
  std::optional<std::uint64_t> present;  // the cluster ID that it was seeded from
  std::optional<std::uint64_t> named;    // by the user

  bool operator==(const FollowedLine&) const = default;
};
struct SourceEpoch {
  StoredEpoch epoch;
  std::string doubt;  // if another could be meant too. The standby then stays with the line that it has
};
// NotFound if the store has nothing for `standby`, and a Conflict if it has to choose and cannot.
Result<SourceEpoch> choose_source(std::vector<StoredEpoch> epochs, const Lineage& standby, const FollowedLine& line);

}  // namespace etcdop::protocol
