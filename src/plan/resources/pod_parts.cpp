#include "plan/resources/pod_parts.h"

#include <map>

#include "api/names.h"
#include "base/json.h"

namespace etcdop::plan {
namespace {

constexpr int kDefaultUser = 65532;

// The lists that we fill and that Kubernetes merges, each with the key that tells its entries apart.
const std::map<std::string, std::string> kMergeKeys{{"containers", "name"},
                                                    {"initContainers", "name"},
                                                    {"volumes", "name"},
                                                    {"imagePullSecrets", "name"},
                                                    {"volumeMounts", "mountPath"},
                                                    {"ports", "containerPort"},
                                                    {"topologySpreadConstraints", "topologyKey"}};

// The defaults meet the `restricted` Pod Security Standard. Each gives way to what the user sets.
Json pod_security(const Json& policy, const Platform& platform) {
  const Json& given = at(policy, {"securityContext"});
  const bool root = at(given, {"runAsUser"}) == 0 || at(policy, {"containerSecurityContext", "runAsUser"}) == 0;
  Json defaults{{"runAsNonRoot", !root},
                {"seccompProfile", {{"type", "RuntimeDefault"}}},
                {"fsGroupChangePolicy", "OnRootMismatch"}};
  if (!platform.assigns_user_ids)
    defaults.update({{"runAsUser", kDefaultUser}, {"runAsGroup", kDefaultUser}, {"fsGroup", kDefaultUser}});
  return overridden(std::move(defaults), given);
}

}  // namespace

Json overridden(Json defaults, const Json& given) {
  if (given.is_object()) defaults.update(given);
  return defaults;
}

Json mount(const char* volume, const char* path) { return {{"name", volume}, {"mountPath", path}}; }

Json container(const char* name, const std::string& image, const Json& argv, const Json& policy) {
  Json json{{"name", name},
            {"image", image},
            {"command", argv},
            {"terminationMessagePolicy", "FallbackToLogsOnError"},
            {"securityContext", overridden({{"allowPrivilegeEscalation", false}, {"capabilities", {{"drop", {"ALL"}}}}},
                                           at(policy, {"containerSecurityContext"}))}};
  if (policy.contains("resources")) json["resources"] = policy["resources"];
  return json;
}

Json pod_spec(const Json& policy, const Platform& platform) {
  Json spec{{"automountServiceAccountToken", false},
            // A Service called `etcd` would otherwise set variables that etcd takes for its own.
            {"enableServiceLinks", false},
            {"securityContext", pod_security(policy, platform)}};
  for (const char* key : {"nodeSelector", "tolerations", "imagePullSecrets", "priorityClassName", "serviceAccountName"})
    if (policy.contains(key)) spec[key] = policy[key];
  if (!platform.architecture.empty()) spec["nodeSelector"].emplace("kubernetes.io/arch", platform.architecture);
  for (const std::string& secret : platform.pull_secrets) {
    const Json reference{{"name", secret}};
    if (!std::ranges::contains(spec["imagePullSecrets"], reference)) spec["imagePullSecrets"].push_back(reference);
  }
  return spec;
}

void follow_members(const Json& policy, Json& pod) {
  for (const char* part : {"labels", "annotations"})
    if (policy.contains(part)) pod["metadata"][part].update(policy[part]);
  Json overrides = overridden(Json::object(), at(policy, {"overrides"}));
  for (const Json* from : {&policy, &at(policy, {"overrides"})})
    if (const Json& nodes = at(*from, {"affinity", "nodeAffinity"}); !nodes.is_null())
      pod["spec"]["affinity"]["nodeAffinity"] = nodes;
  for (const char* key : {"initContainers", "containers", "volumes", "affinity", "topologySpreadConstraints"})
    overrides.erase(key);
  apply_overrides(overrides, pod["spec"]);
}

void apply_overrides(const Json& overrides, Json& spec) {
  for (const auto& [key, value] : overrides.items()) {
    const auto merge_key = kMergeKeys.find(key);
    if (value.is_null()) {
      spec.erase(key);
    } else if (value.is_object() && spec[key].is_object()) {
      apply_overrides(value, spec[key]);
    } else if (value.is_array() && spec[key].is_array() && merge_key != kMergeKeys.end()) {
      const auto id_of = [&](const Json& entry) { return at(entry, {merge_key->second}); };
      for (const Json& entry : value) {
        const auto found = std::ranges::find(spec[key], id_of(entry), id_of);
        found == spec[key].end() ? spec[key].push_back(entry) : apply_overrides(entry, *found);
      }
    } else {
      spec[key] = value;
    }
  }
}

int metrics_port(const api::PodPolicy& policy, const Defaults& defaults) {
  return policy.metrics_port.value_or(defaults.metrics ? api::kMetricsPort : 0);
}

}  // namespace etcdop::plan
