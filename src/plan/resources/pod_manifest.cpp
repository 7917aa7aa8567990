#include "api/names.h"
#include "api/releases.h"
#include "base/json.h"
#include "plan/model/names.h"
#include "plan/resources/pod_parts.h"

namespace etcdop::plan {
namespace {

constexpr char kHostnameKey[] = "kubernetes.io/hostname";
// Tells a PodMonitor which members it needs a certificate for.
constexpr char kClientTlsLabel[] = "etcd.database.coreos.com/client-tls";
// And which it needs none for, since they have a port for it.
constexpr char kMetricsLabel[] = "etcd.database.coreos.com/metrics";
constexpr char kTokenKeyFolder[] = "/etc/etcd-token-key";

std::string launcher_path() { return std::string(protocol::kLauncherFolder) + "/etcd-launcher"; }

Json from_field(const char* name, const std::string& path) {
  return {{"name", name}, {"valueFrom", {{"fieldRef", {{"fieldPath", path}}}}}};
}

std::string annotation_field(const char* key) { return std::string("metadata.annotations['") + key + "']"; }

// The legacy operator's etcd ran as root unless the spec said otherwise, and not every volume can be handed to another
// user.
void keep_legacy_user(const Json& policy, const Platform& platform, Json& security) {
  const Json& given = at(policy, {"securityContext"});
  for (const Json* context : {&given, &at(policy, {"containerSecurityContext"})})
    if (platform.assigns_user_ids || context->contains("runAsUser") || bool_at(*context, {"runAsNonRoot"})) return;
  security.erase("fsGroup");
  security.update(overridden({{"runAsUser", 0}, {"runAsGroup", 0}, {"runAsNonRoot", false}}, given));
}

// What a member's pod and a preflight pod have in common: the launcher, copied in from our image, in front of etcd's
// image.
Json launched_pod(const ClusterName& cluster, const Platform& platform, const std::string& name, const Json& policy,
                  const protocol::EtcdCommand& command, const Json& argv) {
  const std::string& image = platform.init_image.empty() ? platform.launcher_image : platform.init_image;
  Json installer = container("launcher", image, {"/usr/local/bin/etcd-launcher", "install"}, policy);
  installer["imagePullPolicy"] = "IfNotPresent";
  Json etcd = container(kEtcdContainer, command.image, argv, policy);
  etcd["env"] = {from_field("LAUNCHER_PROGRAM", annotation_field(api::kEtcdCommandAnnotation)),
                 from_field("LAUNCHER_POD_UID", "metadata.uid"),
                 from_field("LAUNCHER_NAMESPACE", "metadata.namespace")};
  Json spec = pod_spec(policy, platform);
  spec.update({{"initContainers", Json::array({std::move(installer)})},
               {"containers", Json::array({std::move(etcd)})},
               {"volumes", Json::array({{{"name", "launcher"}, {"emptyDir", Json::object()}}})}});
  for (const char* list : {"initContainers", "containers"})
    spec[list][0]["volumeMounts"].push_back(mount("launcher", protocol::kLauncherFolder));
  return {{"apiVersion", "v1"},
          {"kind", "Pod"},
          {"metadata",
           {{"name", name},
            {"ownerReferences", owner_references(cluster)},
            {"annotations", {{api::kEtcdCommandAnnotation, protocol::encode(command)}}}}},
          {"spec", std::move(spec)}};
}

Json apart_from(const api::StringMap& labels) {
  return {{"labelSelector", {{"matchLabels", labels}}}, {"topologyKey", kHostnameKey}};
}

Json affinity(const ClusterName& cluster, const Json& policy, const std::string& template_id) {
  Json json = overridden(Json::object(), at(policy, {"affinity"}));
  if (json.empty() && bool_at(policy, {"antiAffinity"})) {
    json["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
        Json::array({apart_from({{api::kClusterLabel, cluster.name}})});
  } else if (!json.contains("podAntiAffinity") && !policy.contains("topologySpreadConstraints")) {
    // A replacement has to share a node with some member. It had best be one that is about to leave.
    api::StringMap staying = cluster_labels(cluster.name);
    staying[api::kTemplateLabel] = template_id;
    json["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = {
        {{"weight", 100}, {"podAffinityTerm", apart_from(staying)}},
        {{"weight", 50}, {"podAffinityTerm", apart_from(cluster_labels(cluster.name))}}};
  }
  return json;
}

Json spread(const ClusterName& cluster, const Json& policy) {
  if (policy.contains("topologySpreadConstraints")) return policy["topologySpreadConstraints"];
  // Over zones only: the scheduler gives no score to a node that lacks any one of the keys, so nodes are left to
  // affinity.
  return Json::array({{{"maxSkew", 1},
                       {"topologyKey", "topology.kubernetes.io/zone"},
                       {"whenUnsatisfiable", "ScheduleAnyway"},
                       {"labelSelector", {{"matchLabels", cluster_labels(cluster.name)}}}}});
}

void add_volumes(const CreatePod& pod, const Json& policy, Json& spec) {
  Json& mounts = spec["containers"][0]["volumeMounts"];
  const auto add = [&](const char* name, const char* path, const char* kind, Json source) {
    spec["volumes"].push_back({{"name", name}, {kind, std::move(source)}});
    mounts.push_back(mount(name, path));
  };
  if (pod.from.pod.pvc) {
    add("etcd-data", protocol::kVolumePath, "persistentVolumeClaim", {{"claimName", pod.name}});
  } else {
    Json source = overridden(Json::object(), at(policy, {pod.from.pod.in_memory ? "inMemory" : "emptyDir"}));
    if (pod.from.pod.in_memory) source["medium"] = "Memory";
    add("etcd-data", protocol::kVolumePath, "emptyDir", std::move(source));
  }
  const Json config{{"path", "orders"},
                    {"fieldRef", {{"fieldPath", annotation_field(api::kLauncherConfigAnnotation)}}}};
  add("orders", protocol::kLauncherConfigFolder, "downwardAPI", {{"items", Json::array({config})}});
  // The kubelet's own hosts file is not writable by the launcher.
  mounts.push_back({{"name", "launcher"}, {"mountPath", "/etc/hosts"}, {"subPath", "hosts"}});

  const api::StaticTls& secrets = pod.from.tls.secrets;
  if (!secrets.peer_secret.empty())
    add("member-peer-tls", protocol::kPeerSecretFolder, "secret", {{"secretName", secrets.peer_secret}});
  if (pod.from.tls.client_https()) {
    add("member-server-tls", protocol::kServerSecretFolder, "secret", {{"secretName", secrets.server_secret}});
    add("etcd-client-tls", protocol::kOperatorSecretFolder, "secret", {{"secretName", secrets.operator_secret}});
  }
  if (pod.from.tls.any()) add("tls-in-use", protocol::kTlsInUseFolder, "emptyDir", {{"medium", "Memory"}});
}

void equip_for_restore(const Platform& platform, const CreatePod& pod, Json& spec) {
  Json& installer = spec["initContainers"][0];
  installer["image"] = platform.launcher_image;
  const int minor = pod.command.version.minor;
  installer["command"].push_back(api::tool_name("etcdutl", api::tools_for(minor).value_or(minor)));
  if (pod.root_secret.empty()) return;
  const Json password{{"key", "password"}, {"path", "password"}};
  const Json secret{{"secretName", pod.root_secret}, {"optional", true}, {"items", Json::array({password})}};
  spec["volumes"].push_back({{"name", "root-password"}, {"secret", secret}});
  installer["volumeMounts"].push_back(mount("root-password", protocol::kRootSecretFolder));
}

void equip_for_metrics(const CreatePod& pod, Json& json) {
  const int port = metrics_port(pod.from.pod, pod.metadata.defaults);
  if (port == 0 || !api::has(pod.command.version, api::Feature::MetricsListener)) return;
  Json& etcd = json["spec"]["containers"][0];
  if (!pod.from.pod.metrics_port)
    etcd["env"].push_back({{"name", api::kMetricsVariable}, {"value", api::metrics_url(port)}});
  etcd["ports"].push_back({{"name", "metrics"}, {"containerPort", port}});
  json["metadata"]["labels"][kMetricsLabel] = "true";
}

// Only the members check these tokens, so a shared secret will do, and costs a request next to nothing.
void equip_for_signed_tokens(const ClusterName& cluster, Json& spec) {
  spec["volumes"].push_back({{"name", "token-key"}, {"secret", {{"secretName", token_key_secret_name(cluster.name)}}}});
  Json& etcd = spec["containers"][0];
  etcd["volumeMounts"].push_back(mount("token-key", kTokenKeyFolder));
  etcd["env"].push_back({{"name", "ETCD_AUTH_TOKEN"},
                         {"value", std::string("jwt,sign-method=HS256,ttl=30m,priv-key=") + kTokenKeyFolder + "/key"}});
}

}  // namespace

Json pod_manifest(const ClusterName& cluster, const Platform& platform, const CreatePod& pod) {
  const Json policy = Json::parse(pod.from.pod.json);
  std::vector<std::string> argv{launcher_path(), "run"};
  argv.append_range(etcd_flags(pod));
  Json json = launched_pod(cluster, platform, pod.name, policy, pod.command, argv);

  Json& metadata = json["metadata"];
  metadata["labels"] = overridden(pod.from.pod.labels, cluster_labels(cluster.name));
  metadata["labels"].update({{api::kMemberLabel, pod.name},
                             {api::kEpochLabel, std::to_string(pod.metadata.epoch)},
                             {api::kTemplateLabel, pod.metadata.spec.template_id}});
  if (pod.from.tls.client_https()) metadata["labels"][kClientTlsLabel] = "true";
  metadata["annotations"].update(
      overridden({{"kubectl.kubernetes.io/default-container", kEtcdContainer}}, at(policy, {"annotations"})));
  metadata["annotations"].update({{api::kVersionAnnotation, pod.command.version.text()},
                                  {api::kMemberAnnotation, encode(pod.metadata)},
                                  {api::kLauncherConfigAnnotation, protocol::encode(pod.config)}});

  Json& spec = json["spec"];
  spec.update({{"hostname", pod.name},
               {"subdomain", cluster.name},
               {"restartPolicy", "Always"},
               // The longer time is for moving the only copy of the data. Otherwise etcd stops within a second.
               {"terminationGracePeriodSeconds", pod.from.pod.pvc ? 30 : 120},
               {"affinity", affinity(cluster, policy, pod.metadata.spec.template_id)},
               {"topologySpreadConstraints", spread(cluster, policy)}});
  add_volumes(pod, policy, spec);
  if (pod.metadata.inherited) keep_legacy_user(policy, platform, spec["securityContext"]);
  if (pod.config.restore_snapshot) equip_for_restore(platform, pod, spec);
  if (pod.metadata.defaults.signed_tokens && !pod.from.pod.env_names.contains("ETCD_AUTH_TOKEN"))
    equip_for_signed_tokens(cluster, spec);

  Json& etcd = spec["containers"][0];
  if (!platform.signer.empty())
    etcd["env"].push_back({{"name", protocol::kSignerVariable}, {"value", platform.signer}});
  for (const Json& variable : at(policy, {"etcdEnv"})) etcd["env"].push_back(variable);
  etcd["ports"] = {{{"name", "server"}, {"containerPort", api::kPeerPort}},
                   {{"name", "client"}, {"containerPort", api::kClientPort}},
                   {{"name", "launcher"}, {"containerPort", api::kLauncherPort}}};
  // No liveness probe: the launcher restarts an etcd that exits, and no probe can tell a slow one from a stuck one.
  etcd["readinessProbe"] = {{"httpGet", {{"path", protocol::kReadyPath}, {"port", api::kLauncherPort}}},
                            {"periodSeconds", 1},
                            {"timeoutSeconds", 3},
                            {"failureThreshold", 3}};
  equip_for_metrics(pod, json);
  apply_overrides(at(policy, {"overrides"}), spec);
  return with_common_metadata(std::move(json), pod.common);
}

// It has none of the labels that mark a member, so that no Service, PDB or anti-affinity rule takes it for one.
Json preflight_manifest(const ClusterName& cluster, const Platform& platform, const CreatePreflightPod& preflight) {
  Json policy = Json::parse(preflight.from.pod.json);
  const Json little{{"cpu", "100m"}, {"memory", "128Mi"}};
  if (policy.contains("resources")) policy["resources"] = {{"requests", little}, {"limits", little}};
  Json json = launched_pod(cluster, platform, preflight_pod_name(cluster.name), policy, preflight.command,
                           {launcher_path(), "check", "/usr/local/bin/etcd"});
  json["metadata"]["annotations"][kPreflightOfAnnotation] = preflight.from.pod_id();
  json["spec"].update({{"restartPolicy", "OnFailure"}, {"terminationGracePeriodSeconds", 1}});
  follow_members(policy, json);
  return json;
}

bool reads_secret(const Json& pod, const std::string& secret) {
  for (const char* reference : {"secretKeyRef", "secretRef", "secret", "nodePublishSecretRef"})
    if (string_at(pod, {reference, "name"}) == secret) return true;
  if (string_at(pod, {"secretName"}) == secret) return true;
  return pod.is_structured() && std::ranges::any_of(pod, [&](const Json& part) { return reads_secret(part, secret); });
}

}  // namespace etcdop::plan
