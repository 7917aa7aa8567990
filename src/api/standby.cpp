#include "api/standby.h"

#include <algorithm>
#include <array>

#include "api/releases.h"
#include "base/json.h"

namespace etcdop::api {

std::string StandbySource::name() const {
  if (!cluster.empty()) return "EtcdCluster " + (cluster_namespace.empty() ? "" : cluster_namespace + "/") + cluster;
  if (!external.empty()) return "ExternalEtcd " + external;
  if (!stored.backup.empty()) return "EtcdBackup " + stored.backup;
  return json.empty() ? "its source" : "the backup at " + stored.storage.path;
}

std::optional<StandbySource> read_standby(Reader& spec, const std::optional<Version>& version) {
  Reader standby = spec.object("standby");
  if (!standby.present()) return std::nullopt;
  Reader cluster = standby.object("etcdCluster");
  StandbySource source{.cluster = cluster.name("name"),
                       .external = standby.object("externalEtcd").name("name"),
                       .stored = read_backup_source(standby, "storageType", read_storage_type(standby, "storageType")),
                       .cluster_namespace = cluster.name("namespace"),
                       .json = to_text(spec.raw("standby"))};
  const std::array given{!source.cluster.empty(), !source.external.empty(), !source.stored.backup.empty(),
                         !source.stored.storage.type.empty()};
  if (std::ranges::count(given, true) != 1) {
    spec.refuse("standby",
                "give exactly one of etcdCluster.name, externalEtcd.name, backup.name, or storageType and its block");
  }
  if (source.is_live() && source.stored.cluster_id) standby.refuse("clusterID", "goes only with a backup");
  if (version && !has(*version, Feature::Standby))
    spec.refuse("version", "a standby needs etcd 3.5 or later; its source may be older");
  return source;
}

}  // namespace etcdop::api
