#include "api/pod_policy.h"

#include <algorithm>
#include <array>

#include "api/names.h"
#include "api/quantity.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

constexpr char kPvcKey[] = "persistentVolumeClaimSpec";

// Set by flags, which won silently up to etcd 3.3. From 3.4 giving both is fatal.
constexpr std::array kManagedVariables{"ETCD_NAME",
                                       "ETCD_DATA_DIR",
                                       "ETCD_LISTEN_PEER_URLS",
                                       "ETCD_LISTEN_CLIENT_URLS",
                                       "ETCD_ADVERTISE_CLIENT_URLS",
                                       "ETCD_INITIAL_ADVERTISE_PEER_URLS",
                                       "ETCD_INITIAL_CLUSTER",
                                       "ETCD_INITIAL_CLUSTER_STATE",
                                       "ETCD_INITIAL_CLUSTER_TOKEN",
                                       "ETCD_CERT_FILE",
                                       "ETCD_KEY_FILE",
                                       "ETCD_TRUSTED_CA_FILE",
                                       "ETCD_CLIENT_CERT_AUTH",
                                       "ETCD_PEER_CERT_FILE",
                                       "ETCD_PEER_KEY_FILE",
                                       "ETCD_PEER_TRUSTED_CA_FILE",
                                       "ETCD_PEER_CLIENT_CERT_AUTH"};

Json kubernetes_object(Reader& pod, std::string_view key) {
  const Json& value = pod.raw(key);
  if (value.is_object()) return respell_for_kubernetes(value, pod.path_of(key), pod.findings());
  if (!value.is_null()) pod.refuse(key, "must be a map of fields, as in a PodSpec");
  return {};
}

Json kubernetes_list(Reader& pod, std::string_view key) {
  const Json& list = pod.list(key);
  if (std::ranges::all_of(list, &Json::is_object))
    return respell_for_kubernetes(list, pod.path_of(key), pod.findings());
  pod.refuse(key, "must be a list of maps, as in a PodSpec");
  return {};
}

StringMap read_labels(Reader& pod) {
  StringMap labels = pod.string_map("labels");
  for (const auto& [key, value] : labels)
    if (is_reserved_label(key))
      pod.refuse("labels." + key, "this label is reserved for the operator; choose another key");
  return labels;
}

StringMap read_annotations(Reader& pod) {
  StringMap annotations = pod.string_map("annotations");
  std::erase_if(annotations, [&](const auto& annotation) {
    const bool reserved = is_reserved_annotation(annotation.first);
    if (reserved) pod.ignore("annotations." + annotation.first, "the operator sets this annotation itself");
    return reserved;
  });
  return annotations;
}

Json read_environment(Reader& pod, const std::vector<Variable>& variables) {
  Json kept = Json::array();
  for (Json variable : kubernetes_list(pod, "etcdEnv")) {
    const std::string name = string_at(variable, {"name"});
    const Json& value = at(variable, {"value"});
    if (value.is_number_integer() || value.is_boolean()) variable["value"] = to_text(value);
    if (name.empty())
      pod.refuse("etcdEnv", "every entry needs a name");
    else if (!value.is_null() && !value.is_string())
      pod.refuse("etcdEnv", "the value of " + name + " must be text (put it in quotes)");
    else if (std::ranges::contains(kManagedVariables, name))
      pod.ignore("etcdEnv", objection_to_variable(name));
    else if (const std::string objection = objection_to_variable(name); !objection.empty())
      pod.refuse("etcdEnv", objection);
    else if (const auto twin = std::ranges::find(variables, name, &Variable::name); twin != variables.end())
      pod.refuse("etcdEnv", name + " cannot be used beside " + twin->field + "; keep one");
    else
      kept.push_back(std::move(variable));
  }
  for (const Variable& variable : variables) kept.push_back({{"name", variable.name}, {"value", variable.value}});
  return kept;
}

int metrics_port_in(std::string_view urls) {
  for (const std::string_view start : {"http://0.0.0.0:", "http://[::]:"})
    if (urls.starts_with(start)) return static_cast<int>(parse_integer(urls.substr(start.size())).value_or(0));
  return 0;
}

std::string read_cluster_domain(Reader& pod) {
  std::string domain = lower_case(pod.string("ClusterDomain"));
  if (domain.starts_with('.')) domain.erase(0, 1);
  if (domain.ends_with('.')) domain.pop_back();
  if (domain.empty()) return "";
  if (!is_dns_name(domain)) pod.refuse("ClusterDomain", "must be a domain such as .cluster.local");
  return "." + domain;
}

std::optional<PvcPolicy> read_pvc(Reader& pod) {
  Json spec = kubernetes_object(pod, kPvcKey);
  if (spec.is_null()) return std::nullopt;
  if (at(spec, {"accessModes"}).empty()) spec["accessModes"] = {"ReadWriteOnce"};
  PvcPolicy pvc{.json = to_text(spec)};
  if (at(spec, {"storageClassName"}).is_string()) pvc.storage_class = string_at(spec, {"storageClassName"});
  {
    Reader requests(at(spec, {"resources", "requests"}), pod.path_of(kPvcKey) + ".resources.requests", pod.findings());
    pvc.bytes = requests.quantity("storage").value_or(0);
    if (pvc.bytes == 0) requests.refuse("storage", "is required: the size of each member's volume, such as 8Gi");
  }
  if (spec.contains("volumeName")) pod.refuse(kPvcKey, "volumeName cannot serve several members; use a selector");
  spec.erase("storageClassName");
  spec.erase("resources");
  pvc.shape = to_hex(stable_hash(to_text(spec)));
  return pvc;
}

}  // namespace

Limits limits_in(const Json& resources, const Json& empty_dir) {
  const auto bytes = [](const Json& value) {
    return parse_quantity(value.is_string() ? string_at(value, {}) : to_text(value)).value_or(0);
  };
  return {bytes(at(resources, {"limits", "memory"})), bytes(at(resources, {"limits", "ephemeral-storage"})),
          bytes(at(empty_dir, {"sizeLimit"}))};
}

std::string objection_to_variable(const std::string& name) {
  if (std::ranges::contains(kManagedVariables, name)) return "the operator sets " + name + " itself";
  if (std::ranges::contains(kUnsafeVariables, name)) return name + " could lose data under the operator; remove it";
  if (name != "ETCD_LISTEN_CLIENT_HTTP_URLS") return "";
  return name + " takes /metrics off the client port, so no member would become Ready; remove it";
}

PodPolicy read_pod_policy(Reader pod, const std::vector<Variable>& variables) {
  PodPolicy policy{.pvc = read_pvc(pod), .cluster_domain = read_cluster_domain(pod), .labels = read_labels(pod)};
  Json json = Json::object();
  const auto keep = [&](const char* key, Json value) {
    const bool unset = value.is_string() ? string_at(value, {}).empty() : value.empty() || value == false;
    if (!unset) json[key] = std::move(value);
  };
  keep("labels", policy.labels);
  keep("annotations", read_annotations(pod));
  keep("nodeSelector", pod.string_map("nodeSelector"));
  keep("antiAffinity", pod.boolean("antiAffinity").value_or(false));
  keep("etcdEnv", read_environment(pod, variables));
  keep("overrides", read_overrides(pod.object("overrides")));
  keep("ClusterDomain", policy.cluster_domain);
  for (const char* key : {"priorityClassName", "serviceAccountName"}) keep(key, pod.name(key));
  for (const char* key : {"affinity", "resources", "securityContext", "containerSecurityContext"})
    keep(key, kubernetes_object(pod, key));
  for (const char* key : {"tolerations", "imagePullSecrets", "topologySpreadConstraints"})
    keep(key, kubernetes_list(pod, key));
  if (Reader memory = pod.object("inMemory"); memory.present()) {
    policy.in_memory = true;
    const auto limit = memory.quantity("sizeLimit");
    json["inMemory"] = limit ? Json{{"sizeLimit", format_quantity(*limit)}} : Json::object();
    if (policy.pvc) pod.refuse("inMemory", "cannot be used beside persistentVolumeClaimSpec; keep one");
  }
  if (Reader disk = pod.object("emptyDir"); disk.present()) {
    // Without a limit it is the pod that an earlier release made of no storage field, so writing it restarts nothing.
    if (const auto limit = disk.quantity("sizeLimit")) json["emptyDir"] = {{"sizeLimit", format_quantity(*limit)}};
    if (policy.pvc || policy.in_memory)
      pod.refuse("emptyDir", "cannot be used beside persistentVolumeClaimSpec or inMemory; keep one");
  }
  policy.limits = limits_in(at(json, {"resources"}), at(json, {policy.in_memory ? "inMemory" : "emptyDir"}));
  // Settings of the legacy operator's check-dns container. Members here never wait for DNS.
  pod.string("busyboxImage");
  pod.integer("DNSTimeoutInSecond", INT64_MIN, INT64_MAX);

  for (const Json& variable : at(json, {"etcdEnv"})) {
    const std::string& name = *policy.env_names.insert(string_at(variable, {"name"})).first;
    if (name == kMetricsVariable) policy.metrics_port = metrics_port_in(string_at(variable, {"value"}));
  }
  policy.json = to_text(json);
  return policy;
}

PvcPolicy default_pvc_policy(std::int64_t bytes, const std::string& storage_class) {
  Json pod;
  pod[kPvcKey]["resources"]["requests"]["storage"] = format_quantity(bytes);
  if (!storage_class.empty()) pod[kPvcKey]["storageClassName"] = storage_class;
  Findings none;
  return *read_pod_policy(Reader(pod, "spec.pod", none)).pvc;
}

Json to_json(const PodPolicy& policy) {
  Json json = Json::parse(policy.json);
  if (policy.pvc) json[kPvcKey] = Json::parse(policy.pvc->json);
  return json;
}

PodPolicy with_metadata(PodPolicy policy, const Metadata& common) {
  Json json = Json::parse(policy.json);
  for (const auto& [key, value] : common.labels) json["labels"].emplace(key, value);
  for (const auto& [key, value] : common.annotations) json["annotations"].emplace(key, value);
  policy.labels = string_map_at(json, {"labels"});
  policy.json = to_text(json);
  return policy;
}

}  // namespace etcdop::api
