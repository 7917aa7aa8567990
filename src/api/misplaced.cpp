#include "api/misplaced.h"

#include <array>
#include <format>
#include <map>

#include "base/text.h"

namespace etcdop::api {
namespace {

struct Place {
  std::string_view kind;
  std::string_view path;
  std::string_view keys;
};

// A test holds these to the CRDs.
constexpr auto kPlaces = std::to_array<Place>({
    {"EtcdCluster", "spec",
     "size version repository image paused hibernate volumeRetention pod service advertiseClientURLs quorumGuard TLS "
     "auth maintenance recovery etcd networkPolicy"},
    {"EtcdCluster", "spec.pod",
     "labels annotations nodeSelector affinity antiAffinity tolerations topologySpreadConstraints priorityClassName "
     "serviceAccountName imagePullSecrets resources etcdEnv securityContext containerSecurityContext "
     "persistentVolumeClaimSpec emptyDir inMemory ClusterDomain busyboxImage DNSTimeoutInSecond"},
    {"EtcdCluster", "spec.pod.inMemory", "sizeLimit"},
    {"EtcdCluster", "spec.pod.emptyDir", "sizeLimit"},
    {"EtcdCluster", "spec.etcd", "quota"},
    {"EtcdCluster", "spec.networkPolicy", "enabled clients"},
    {"EtcdCluster", "spec.service", "type annotations"},
    {"EtcdCluster", "spec.quorumGuard", "enabled"},
    {"EtcdCluster", "spec.TLS", "auto static"},
    {"EtcdCluster", "spec.TLS.auto", "extraSANs validity caValidity caRotation clients"},
    {"EtcdCluster", "spec.TLS.auto.clients", "secretName commonName"},
    {"EtcdCluster", "spec.TLS.static", "member operatorSecret caConfigMap"},
    {"EtcdCluster", "spec.TLS.static.member", "peerSecret serverSecret"},
    {"EtcdCluster", "spec.TLS.static.caConfigMap", "name key"},
    {"EtcdCluster", "spec.auth", "rootSecret"},
    {"EtcdCluster", "spec.maintenance", "defragment compaction compactOnNoSpace"},
    {"EtcdCluster", "spec.maintenance.defragment", "enabled minWastePercent minSize"},
    {"EtcdCluster", "spec.maintenance.compaction", "enabled keep"},
    {"EtcdCluster", "spec.recovery", "afterSeconds policy backup maxLossSeconds keepSafetyCopies"},
    {"EtcdBackup", "spec",
     "etcdCluster externalEtcd etcdEndpoints clientTLSSecret storageType s3 abs gcs oss createBucket compression "
     "encryptionSecret backupPolicy"},
    {"EtcdBackup", "spec.etcdCluster", "name"},
    {"EtcdBackup", "spec.externalEtcd", "name"},
    {"EtcdBackup", "spec.s3", "path awsSecret endpoint region forcePathStyle caConfigMap"},
    {"EtcdBackup", "spec.abs", "path absSecret endpoint caConfigMap"},
    {"EtcdBackup", "spec.gcs", "path gcpSecret endpoint caConfigMap"},
    {"EtcdBackup", "spec.oss", "path ossSecret endpoint caConfigMap"},
    {"EtcdBackup", "spec.backupPolicy",
     "backupIntervalInSecond schedule continuous maxLagSeconds timeoutInSecond maxBackups maxAge verify"},
    {"EtcdRestore", "spec",
     "etcdCluster backup clusterID toRevision toTime backupStorageType storageType s3 abs gcs oss encryptionSecret "
     "keepReplaced ttlSecondsAfterFinished"},
    {"EtcdRestore", "spec.etcdCluster", "name"},
    {"EtcdRestore", "spec.backup", "name snapshot"},
    {"EtcdRestore", "spec.s3", "path awsSecret endpoint region forcePathStyle caConfigMap"},
    {"EtcdRestore", "spec.abs", "path absSecret endpoint caConfigMap"},
    {"EtcdRestore", "spec.gcs", "path gcpSecret endpoint caConfigMap"},
    {"EtcdRestore", "spec.oss", "path ossSecret endpoint caConfigMap"},
    {"ExternalEtcd", "spec", "endpoints clientTLSSecret caConfigMap auth maintenance quorumGuard"},
    {"ExternalEtcd", "spec.caConfigMap", "name key"},
    {"ExternalEtcd", "spec.auth", "rootSecret"},
    {"ExternalEtcd", "spec.maintenance", "defragment compaction compactOnNoSpace"},
    {"ExternalEtcd", "spec.maintenance.defragment", "enabled minWastePercent minSize"},
    {"ExternalEtcd", "spec.quorumGuard", "enabled nodeSelector tolerations priorityClassName"},
});
constexpr std::size_t kMostPlaces = 3;  // that a message names

}  // namespace

std::string place_of_key(std::string_view key) {
  static const auto by_key = [] {
    std::map<std::string, std::vector<std::string>> all;
    for (const auto& [kind, path, keys] : kPlaces)
      for (const std::string& one : split(lower_case(keys), ' '))
        if (all[one].size() < kMostPlaces) all[one].push_back(std::format("{} of an {}", path, kind));
    return all;
  }();
  const auto found = by_key.find(lower_case(key));
  return found == by_key.end() ? "" : join(found->second, ", or ");
}

}  // namespace etcdop::api
