#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace etcdop::kube {

// A kind of object, as the API server's paths name it.
struct Resource {
  std::string_view api_version;  // "v1" or "group/version"
  std::string_view plural;

  // An empty `ns` means all namespaces, or a kind that has none. An empty `name` means the collection.
  [[nodiscard]] std::string path(std::string_view ns, std::string_view name = "") const;
};

inline constexpr Resource kPods{"v1", "pods"};
inline constexpr Resource kServices{"v1", "services"};
inline constexpr Resource kEndpoints{"v1", "endpoints"};
inline constexpr Resource kLeases{"coordination.k8s.io/v1", "leases"};
inline constexpr Resource kCertificates{"cert-manager.io/v1", "certificates"};
inline constexpr Resource kPvcs{"v1", "persistentvolumeclaims"};
inline constexpr Resource kSecrets{"v1", "secrets"};
inline constexpr Resource kConfigMaps{"v1", "configmaps"};
inline constexpr Resource kEvents{"v1", "events"};
inline constexpr Resource kNodes{"v1", "nodes"};
inline constexpr Resource kVolumes{"v1", "persistentvolumes"};
inline constexpr Resource kNetworkPolicies{"networking.k8s.io/v1", "networkpolicies"};
inline constexpr Resource kNamespaces{"v1", "namespaces"};
inline constexpr Resource kPdbs{"policy/v1", "poddisruptionbudgets"};
inline constexpr Resource kDefinitions{"apiextensions.k8s.io/v1", "customresourcedefinitions"};

// In the API's syntax, such as "app=etcd,tier!=test" and "metadata.name=example".
struct Selector {
  std::string labels;
  std::string fields;
};

using Query = std::initializer_list<std::pair<std::string_view, std::string_view>>;
// Appends the parameters whose value is not empty.
std::string with_query(std::string path, Query query);

}  // namespace etcdop::kube
