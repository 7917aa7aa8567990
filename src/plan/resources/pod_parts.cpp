#include "plan/resources/pod_parts.h"

#include "base/json.h"

namespace etcdop::plan {
namespace {

constexpr int kDefaultUser = 65532;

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
  for (const std::string& secret : platform.pull_secrets) {
    const Json reference{{"name", secret}};
    if (!std::ranges::contains(spec["imagePullSecrets"], reference)) spec["imagePullSecrets"].push_back(reference);
  }
  return spec;
}

void keep_node_affinity(const Json& policy, Json& spec) {
  if (const Json& nodes = at(policy, {"affinity", "nodeAffinity"}); !nodes.is_null())
    spec["affinity"]["nodeAffinity"] = nodes;
}

}  // namespace etcdop::plan
