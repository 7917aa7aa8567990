#include "api/pod_policy.h"

#include <map>

#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

constexpr std::string_view kKnownKeys =
    "accessModes add allowPrivilegeEscalation apiGroup apiVersion appArmorProfile capabilities cidr claims "
    "configMapKeyRef containerName dataSource dataSourceRef divisor drop effect except fieldPath fieldRef fsGroup "
    "fsGroupChangePolicy ipBlock key kind labelSelector level limits localhostProfile matchExpressions matchFields "
    "matchLabelKeys matchLabels maxSkew minDomains mismatchLabelKeys name namespace namespaceSelector namespaces "
    "nodeAffinity nodeAffinityPolicy nodeSelectorTerms nodeTaintsPolicy operator optional podAffinity "
    "podAffinityTerm podAntiAffinity podSelector preference preferredDuringSchedulingIgnoredDuringExecution privileged "
    "procMount readOnlyRootFilesystem request requests requiredDuringSchedulingIgnoredDuringExecution resource "
    "resourceFieldRef resources role runAsGroup runAsNonRoot runAsUser seLinuxChangePolicy seLinuxOptions "
    "seccompProfile secretKeyRef selector storageClassName supplementalGroups supplementalGroupsPolicy sysctls "
    "tolerationSeconds topologyKey type user value valueFrom values volumeAttributesClassName volumeMode "
    "volumeName weight whenUnsatisfiable";

std::map<std::string, std::string> known_keys_by_lower_case() {
  std::map<std::string, std::string> keys;
  for (const std::string& key : split(kKnownKeys, ' ')) keys[lower_case(key)] = key;
  return keys;
}

bool has_users_own_keys(std::string_view key) { return key == "matchLabels" || key == "limits" || key == "requests"; }

}  // namespace

Json respell_for_kubernetes(const Json& value, const std::string& path, Findings& findings) {
  static const auto known_keys = known_keys_by_lower_case();
  if (value.is_array()) {
    Json list = Json::array();
    for (const Json& element : value)
      list.push_back(respell_for_kubernetes(element, path + "[" + std::to_string(list.size()) + "]", findings));
    return list;
  }
  if (!value.is_object()) return value;

  Json object = Json::object();
  Reader reader(value, path, findings);
  for (const auto& [spelling, unused] : value.items()) {
    const auto known = known_keys.find(lower_case(spelling));
    const std::string& key = known == known_keys.end() ? spelling : known->second;
    const Json& child = reader.raw(key);
    if (known == known_keys.end()) {
      if (!reader.refuse_if_misplaced(key)) reader.ignore(key, "unknown field, passed on to Kubernetes as it is");
      object[key] = child;
    } else if (!child.is_null()) {
      object[key] = has_users_own_keys(key) ? child : respell_for_kubernetes(child, reader.path_of(key), findings);
    }
  }
  return object;
}

}  // namespace etcdop::api
