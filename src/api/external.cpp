#include "api/external.h"

#include <algorithm>

#include "api/backup.h"
#include "api/pod_policy.h"
#include "api/tls_policy.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

// The name is the value of a label on the guard's pods.
constexpr std::size_t kLongestGuardedName = 63;

void read_access(Reader& spec, ExternalSpec& external) {
  external.client_tls_secret = spec.name("clientTLSSecret");
  std::tie(external.ca_config_map, external.ca_key) = read_ca_config_map(spec);
  external.root_secret = read_root_secret(spec.object("auth"));
}

void read_endpoints(Reader& spec, ExternalSpec& external) {
  const bool has_tls = !external.client_tls_secret.empty() || !external.ca_config_map.empty();
  const std::vector<std::string> urls = read_endpoint_urls(spec, "endpoints");
  if (urls.empty()) spec.refuse("endpoints", "is required: a list of client URLs, such as https://10.0.0.1:2379");
  for (const std::string& url : urls) {
    const auto endpoint = parse_endpoint(url, has_tls);
    if (!endpoint) {
      spec.refuse("endpoints", "\"" + url + "\" is not one client URL, such as https://10.0.0.1:2379");
    } else if (endpoint->tls && !has_tls) {
      spec.refuse("clientTLSSecret", "this or caConfigMap is required for " + url);
    } else {
      external.endpoints.push_back((endpoint->tls ? "https://" : "http://") +
                                   host_and_port(endpoint->host, endpoint->port));
    }
  }
}

void read_guard(Reader guard, ExternalSpec& external) {
  external.quorum_guard = guard.boolean("enabled").value_or(false);
  Json placement = Json::object();
  if (!guard.raw("nodeSelector").is_null()) placement["nodeSelector"] = guard.string_map("nodeSelector");
  if (const std::string name = guard.name("priorityClassName"); !name.empty()) placement["priorityClassName"] = name;
  if (const Json& list = guard.list("tolerations"); !std::ranges::all_of(list, &Json::is_object)) {
    guard.refuse("tolerations", "must be a list of maps, as in a PodSpec");
  } else if (!guard.raw("tolerations").is_null()) {
    placement["tolerations"] = respell_for_kubernetes(list, guard.path_of("tolerations"), guard.findings());
    if (std::ranges::any_of(placement["tolerations"], tolerates_cordon)) {
      guard.refuse(
          "tolerations",
          "must not tolerate node.kubernetes.io/unschedulable, or a guard would return to a drained node; name "
          "the key of each taint");
    }
  }
  if (!placement.empty() && guard.raw("enabled").is_null())
    guard.ignore("enabled", "is not true, so there is no guard");
  external.guard_placement = to_text(placement);
}

}  // namespace

ExternalSpec read_external_spec(const std::string& name, const Json& json, Findings& findings) {
  if (!is_within_limits(json, findings)) return {};
  Reader spec(json, "spec", findings);
  ExternalSpec external;
  read_access(spec, external);
  read_endpoints(spec, external);
  if (!spec.raw("maintenance").is_null())
    external.maintenance = read_maintenance_policy(spec.object("maintenance"), /*compacts_by_default=*/false);
  read_guard(spec.object("quorumGuard"), external);
  if (external.quorum_guard && name.size() > kLongestGuardedName)
    findings.errors.emplace_back("metadata.name: may have at most 63 characters under a quorumGuard");
  return external;
}

bool tolerates_cordon(const Json& toleration) {
  const std::string key = string_at(toleration, {"key"});
  const std::string effect = string_at(toleration, {"effect"});
  return (key.empty() || key == "node.kubernetes.io/unschedulable") && (effect.empty() || effect == "NoSchedule");
}

Json to_external_json(const ClusterStatus& status, const Json& stored, Time now) {
  Json json = to_json(status, stored, now);
  for (const char* key : {"serviceName", "clientPort", "selector", "controlPaused", "targetVersion"}) json.erase(key);
  return json;
}

}  // namespace etcdop::api
