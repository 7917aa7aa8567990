// `pod.overrides`: what it may set, and what the members' safety rests on.

#include <algorithm>
#include <format>

#include "api/pod_policy.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

struct Refusal {
  std::string_view keys;
  std::string_view why;
};

constexpr std::string_view kPodSpecKeys =
    "affinity automountServiceAccountToken dnsConfig hostAliases hostIPC hostPID hostUsers imagePullSecrets "
    "nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates resourceClaims resources "
    "runtimeClassName schedulerName schedulingGates securityContext serviceAccountName shareProcessNamespace "
    "tolerations topologySpreadConstraints";
constexpr auto kRefusedInPodSpec = std::to_array<Refusal>({
    {"hostname hostnameOverride subdomain setHostnameAsFQDN hostNetwork dnsPolicy",
     "members find each other by their pods' own names and addresses"},
    {"restartPolicy activeDeadlineSeconds terminationGracePeriodSeconds",
     "a member's pod must last until the operator has let it go"},
    {"nodeName", "it would put every member on one node"},
    {"enableServiceLinks", "a Service could then set etcd's variables"},
    {"ephemeralContainers", "no pod can be created with any"},
});

constexpr std::string_view kOpenInOurContainers = "name envFrom imagePullPolicy ports volumeMounts";
constexpr auto kRefusedInOurContainers = std::to_array<Refusal>({
    {"image", "use spec.image or spec.repository"},
    {"command args", "use spec.etcd.extraArgs"},
    {"env", "use spec.pod.etcdEnv"},
    {"resources resizePolicy", "use spec.pod.resources, which the quota follows"},
    {"securityContext", "use spec.pod.containerSecurityContext"},
    {"readinessProbe livenessProbe startupProbe lifecycle restartPolicy restartPolicyRules",
     "only the operator can tell when a member may be stopped"},
    {"terminationMessagePath terminationMessagePolicy workingDir volumeDevices stdin stdinOnce tty",
     "the launcher depends on it"},
});

constexpr std::string_view kOurVolumes =
    "etcd-data launcher orders member-peer-tls member-server-tls etcd-client-tls tls-in-use root-password token-key";
constexpr std::array kOurPaths{"/var/etcd/", "/launcher/",    "/etc/hosts/",
                               "/etc/etcd-", "/etc/etcdtls/", "/usr/local/bin/"};

void copy_keys(Reader& from, std::string_view keys, Json& to) {
  for (const std::string& key : split(keys, ' '))
    if (const Json& value = from.raw(key); !value.is_null()) to[key] = value;
}

void refuse_keys(Reader& from, const Refusal& refusal) {
  for (const std::string& key : split(refusal.keys, ' '))
    if (!from.raw(key).is_null()) from.refuse(key, "cannot be overridden: " + std::string(refusal.why));
}

void check_mounts(Reader& container, bool is_ours) {
  for (const Json& mount : container.list("volumeMounts")) {
    const std::string path = string_at(mount, {"mountPath"});
    if (is_ours && std::ranges::any_of(kOurPaths, [&](const char* own) { return (path + "/").starts_with(own); }))
      container.refuse("volumeMounts", path + " is the operator's; mount elsewhere");
    if (string_at(mount, {"name"}) == "etcd-data" && !bool_at(mount, {"readOnly"}))
      container.refuse("volumeMounts", "only etcd may write to etcd-data; mount it with readOnly: true");
  }
}

Json read_container(Reader container) {
  Json json = Json::object();
  copy_keys(container, kOpenInOurContainers, json);
  const std::string name = container.name("name");
  if (name.empty()) container.refuse("name", "is required");
  const bool is_ours = name == "etcd" || name == "launcher";
  for (const Refusal& refusal : kRefusedInOurContainers)
    is_ours ? refuse_keys(container, refusal) : copy_keys(container, refusal.keys, json);
  if (!is_ours && container.string("image").empty())
    container.refuse("image", "is required, since the operator's own containers are etcd and launcher");
  check_mounts(container, is_ours);
  return json;
}

}  // namespace

Json read_overrides(Reader overrides) {
  Json json;
  copy_keys(overrides, kPodSpecKeys, json);
  for (const Refusal& refusal : kRefusedInPodSpec) refuse_keys(overrides, refusal);
  for (const char* list : {"initContainers", "containers"}) {
    for (const Json& container : overrides.list(list)) {
      const std::string path = overrides.path_of(std::format("{}[{}]", list, json[list].size()));
      json[list].push_back(read_container({container, path, overrides.findings()}));
    }
  }
  for (const Json& volume : overrides.list("volumes")) {
    const std::string name = string_at(volume, {"name"});
    if (name.empty()) overrides.refuse("volumes", "every entry needs a name");
    if (std::ranges::contains(split(kOurVolumes, ' '), name))
      overrides.refuse("volumes", name + " is the operator's; choose another name");
    json["volumes"].push_back(volume);
  }
  if (to_text(json).contains(R"("$patch")"))
    overrides.refuse("$patch", "is not supported; overrides only add and replace");
  return json;
}

}  // namespace etcdop::api
