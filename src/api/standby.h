#pragma once

#include <optional>
#include <string>

#include "api/backup_source.h"
#include "api/version.h"

namespace etcdop::api {

// On an EtcdCluster: the standbys in other namespaces that may follow it, as "namespace/name" with commas between.
inline constexpr char kStandbysAnnotation[] = "etcd.database.coreos.com/standbys";

// What a standby follows: `spec.standby`.
struct StandbySource {
  // One of the three.
  std::string cluster;
  std::string external;
  BackupSource stored;
  std::string cluster_namespace;  // empty means the standby's own

  std::string json;  // that this was read from; empty if the source is not known

  bool operator==(const StandbySource&) const = default;
  // It is read from a running etcd, and not from a store.
  [[nodiscard]] bool is_live() const { return !cluster.empty() || !external.empty(); }
  // Such as "EtcdCluster shop".
  [[nodiscard]] std::string name() const;
};

// `version` is the spec's.
std::optional<StandbySource> read_standby(Reader& spec, const std::optional<Version>& version);

}  // namespace etcdop::api
