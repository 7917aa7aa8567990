#include <ranges>

#include "api/names.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/model/names.h"
#include "plan/resources/manifests.h"

namespace etcdop::plan {
namespace {

Json manifest(const char* api_version, const char* kind, const ClusterName& cluster, const std::string& name,
              Json spec) {
  return {{"apiVersion", api_version},
          {"kind", kind},
          {"metadata",
           {{"name", name}, {"labels", cluster_labels(cluster.name)}, {"ownerReferences", owner_references(cluster)}}},
          {"spec", std::move(spec)}};
}

}  // namespace

// Without blockOwnerDeletion, which takes a right that the legacy operator's Role lacks.
Json owner_references(const ClusterName& cluster) {
  return Json::array({{{"apiVersion", api::kApiVersion},
                       {"kind", "EtcdCluster"},
                       {"name", cluster.name},
                       {"uid", cluster.uid},
                       {"controller", true}}});
}

Json pvc_manifest(const ClusterName& cluster, const CreatePvc& pvc) {
  Json json = manifest("v1", "PersistentVolumeClaim", cluster, pvc.name, Json::parse(pvc.policy.json));
  Json& metadata = json["metadata"];
  metadata["labels"].update({{api::kMemberLabel, pvc.name}, {api::kEpochLabel, std::to_string(pvc.metadata.epoch)}});
  metadata["annotations"][api::kMemberAnnotation] = encode(pvc.metadata);
  if (!pvc.owned) metadata.erase("ownerReferences");
  return json;
}

Json service_manifest(const ClusterName& cluster, const ServiceShape& shape) {
  Json spec{{"type", shape.type}, {"selector", shape.selector}, {"publishNotReadyAddresses", shape.publishes_unready}};
  if (shape.headless) spec["clusterIP"] = "None";
  for (const int port : shape.ports) {
    spec["ports"].push_back(
        {{"name", port == api::kClientPort ? "client" : "peer"}, {"port", port}, {"targetPort", port}});
  }
  Json json = manifest("v1", "Service", cluster, shape.name, std::move(spec));
  if (!shape.annotations.empty()) {
    json["metadata"]["annotations"] = shape.annotations;
    json["metadata"]["annotations"][kOwnAnnotations] =
        join(std::ranges::to<std::vector>(std::views::keys(shape.annotations)), ",");
  }
  return json;
}

Json pdb_manifest(const ClusterName& cluster, const ApplyPdb& pdb) {
  Json json =
      manifest("policy/v1", "PodDisruptionBudget", cluster, cluster.name,
               {{"minAvailable", pdb.min_available}, {"selector", {{"matchLabels", cluster_labels(cluster.name)}}}});
  if (!pdb.evicts_unready) return json;
  json["spec"]["unhealthyPodEvictionPolicy"] = "AlwaysAllow";
  json["metadata"]["annotations"][kEvictsUnreadyAnnotation] = "true";
  return json;
}

Json certificate_manifest(const ClusterName& cluster, const ApplyCertificate& certificate) {
  Json json = manifest("cert-manager.io/v1", "Certificate", cluster, certificate.name, Json::parse(certificate.spec));
  json["metadata"]["annotations"][kSpecHashAnnotation] = to_hex(stable_hash(certificate.spec));
  return json;
}

Json network_policy_manifest(const ClusterName& cluster, const std::string& spec) {
  Json json =
      manifest("networking.k8s.io/v1", "NetworkPolicy", cluster, network_policy_name(cluster.name), Json::parse(spec));
  json["metadata"]["annotations"][kSpecHashAnnotation] = to_hex(stable_hash(spec));
  return json;
}

}  // namespace etcdop::plan
