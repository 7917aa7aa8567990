#include "api/misplaced.h"

#include <algorithm>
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
     "auth maintenance recovery etcd networkPolicy metrics commonMetadata standby"},
    {"EtcdCluster", "spec.pod",
     "labels annotations nodeSelector affinity antiAffinity tolerations topologySpreadConstraints priorityClassName "
     "serviceAccountName imagePullSecrets resources etcdEnv securityContext containerSecurityContext "
     "persistentVolumeClaimSpec emptyDir inMemory ClusterDomain busyboxImage DNSTimeoutInSecond overrides"},
    {"EtcdCluster", "spec.pod.inMemory", "sizeLimit"},
    {"EtcdCluster", "spec.pod.emptyDir", "sizeLimit"},
    {"EtcdCluster", "spec.etcd", "quota extraArgs"},
    {"EtcdCluster", "spec.metrics", "enabled port"},
    {"EtcdCluster", "spec.commonMetadata", "labels annotations"},
    {"EtcdCluster", "spec.networkPolicy", "enabled clients"},
    {"EtcdCluster", "spec.service", "type annotations"},
    {"EtcdCluster", "spec.quorumGuard", "enabled"},
    {"EtcdCluster", "spec.TLS", "auto static certManager clientAuth"},
    {"EtcdCluster", "spec.TLS.certManager", "issuerRef extraSANs validity caConfigMap"},
    {"EtcdCluster", "spec.TLS.certManager.issuerRef", "name kind group"},
    {"EtcdCluster", "spec.TLS.auto", "extraSANs validity caValidity caRotation clients keyAlgorithm"},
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
     "encryptionSecret backupPolicy suspend"},
    {"EtcdBackup", "spec.etcdCluster", "name"},
    {"EtcdBackup", "spec.externalEtcd", "name"},
    {"EtcdBackup", "spec.s3",
     "path awsSecret endpoint region forcePathStyle caConfigMap serverSideEncryption kmsKeyID roleARN"},
    {"EtcdBackup", "spec.abs", "path absSecret endpoint caConfigMap"},
    {"EtcdBackup", "spec.gcs", "path gcpSecret endpoint caConfigMap"},
    {"EtcdBackup", "spec.oss", "path ossSecret endpoint caConfigMap customDomain"},
    {"EtcdBackup", "spec.backupPolicy",
     "backupIntervalInSecond schedule continuous maxLagSeconds timeoutInSecond maxBackups maxAge verify"},
    {"EtcdRestore", "spec",
     "etcdCluster backup clusterID toRevision toTime backupStorageType storageType s3 abs gcs oss encryptionSecret "
     "keepReplaced ttlSecondsAfterFinished keyPrefix unchangedSince"},
    {"EtcdRestore", "spec.etcdCluster", "name"},
    {"EtcdRestore", "spec.backup", "name snapshot"},
    {"EtcdRestore", "spec.s3",
     "path awsSecret endpoint region forcePathStyle caConfigMap serverSideEncryption kmsKeyID roleARN"},
    {"EtcdRestore", "spec.abs", "path absSecret endpoint caConfigMap"},
    {"EtcdRestore", "spec.gcs", "path gcpSecret endpoint caConfigMap"},
    {"EtcdRestore", "spec.oss", "path ossSecret endpoint caConfigMap customDomain"},
    {"ExternalEtcd", "spec", "endpoints clientTLSSecret caConfigMap auth maintenance quorumGuard"},
    {"ExternalEtcd", "spec.caConfigMap", "name key"},
    {"ExternalEtcd", "spec.auth", "rootSecret"},
    {"ExternalEtcd", "spec.maintenance", "defragment compaction compactOnNoSpace"},
    {"ExternalEtcd", "spec.maintenance.defragment", "enabled minWastePercent minSize"},
    {"ExternalEtcd", "spec.quorumGuard", "enabled nodeSelector tolerations priorityClassName"},
    {"EtcdUser", "spec", "etcdCluster username permissions passwordSecret secretName certificateLogin"},
    {"EtcdUser", "spec.permissions", "prefix key access"},
    {"EtcdCluster", "spec.standby",
     "etcdCluster externalEtcd backup storageType s3 abs gcs oss encryptionSecret clusterID"},
    {"EtcdCluster", "spec.standby.etcdCluster", "namespace"},
    {"EtcdQuery", "spec", "queryType backupSource fromRevision fromTime showValues readerTokenHash"},
});

// Fields of the forks of coreos/etcd-operator.
constexpr auto kEquivalents = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"spec.allowSelfSignedCertificates",
     "certificates are always checked, so use spec.etcdCluster.name, or give their CA in spec.clientTLSSecret"},
    {"spec.service.name", "the client Service is always <cluster>-client, and you can add a Service of your own"},
    {"spec.pod.tmpfs", "use spec.pod.inMemory"},
    {"spec.pod.tmpfsSize", "use spec.pod.inMemory.sizeLimit"},
    {"spec.podDisruptionBudget", "spec.quorumGuard keeps a PDB by default"},
    {"spec.pod.podDisruptionBudget", "spec.quorumGuard keeps a PDB by default"},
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

std::string_view equivalent_of(std::string_view path) {
  const auto found =
      std::ranges::find(kEquivalents, lower_case(path), [](const auto& one) { return lower_case(one.first); });
  return found == kEquivalents.end() ? "" : found->second;
}

}  // namespace etcdop::api
