#include "plan/legacy/fields.h"

#include <algorithm>
#include <array>

#include "api/quantity.h"
#include "base/json.h"
#include "plan/model/names.h"
#include "plan/model/trust.h"

namespace etcdop::plan {
namespace {

// The legacy operator passed these on to its pods.
constexpr std::array kPassedOn{"affinity", "nodeSelector", "resources", "securityContext", "tolerations"};
// It did not know these.
constexpr std::array kUnknownToLegacyOperator{
    "advertiseClientURLs",           "image",        "pod.containerSecurityContext", "pod.emptyDir",
    "pod.imagePullSecrets",          "pod.inMemory", "pod.priorityClassName",        "pod.serviceAccountName",
    "pod.topologySpreadConstraints", "pod.overrides"};

bool same_quantity(const Json& one, const Json& other) {
  const auto read = [](const Json& value) {
    return api::parse_thousandths(value.is_string() ? value.get<std::string>() : to_text(value));
  };
  return read(one) && read(one) == read(other);
}

// Kubernetes and its admission plugins add to a pod, so only what it lacks counts.
bool covers(const Json& have, const Json& asked) {
  if (asked.is_object()) {
    return std::ranges::all_of(asked.items(), [&](const auto& entry) {
      const Json& value = at(have, {entry.key()});
      const bool amounts = entry.key() == "requests" || entry.key() == "limits";
      if (!amounts) return covers(value, entry.value());
      return std::ranges::all_of(entry.value().items(), [&](const auto& amount) {
        return same_quantity(at(value, {amount.key()}), amount.value());
      });
    });
  }
  if (asked.is_array()) {
    return std::ranges::all_of(asked, [&](const Json& element) {
      return std::ranges::any_of(have, [&](const Json& candidate) { return covers(candidate, element); });
    });
  }
  return have == asked || asked.is_null() || (asked == Json("") && have.is_null());
}

// Other controllers label and annotate pods too, and that must not find its way into the spec.
Json only_keys_of(const Json& asked, const Json& have) {
  Json kept;
  for (const auto& [key, unused] : asked.items())
    if (have.contains(key)) kept[key] = have[key];
  return kept;
}

void compare_policy(const api::ClusterSpec& spec, const api::PodPolicy& policy, Fields& fields) {
  const Json asked = Json::parse(spec.pod.json);
  const Json have = Json::parse(policy.json);
  for (const std::string key : kPassedOn)
    if (!covers(at(have, {key}), at(asked, {key}))) fields["pod." + key] = to_text(at(have, {key}));
  for (const std::string key : {"annotations", "labels"})
    if (!covers(at(have, {key}), at(asked, {key})))
      fields["pod." + key] = to_text(only_keys_of(at(asked, {key}), at(have, {key})));
  const bool setting_removed = std::ranges::any_of(policy.env_names, [&](const std::string& name) {
    return name.starts_with("ETCD_") && !spec.pod.env_names.contains(name);
  });
  if (setting_removed || !covers(at(have, {"etcdEnv"}), at(asked, {"etcdEnv"})))
    fields["pod.etcdEnv"] = to_text(at(have, {"etcdEnv"}));
  if (asked.contains("antiAffinity") && !asked.contains("affinity") &&
      at(have, {"affinity", "podAntiAffinity"}).is_null()) {
    fields["pod.antiAffinity"] = kUnset;
  }
}

}  // namespace

Fields shortfall_of(const Observed& observed, const Pvc& pvc) {
  const std::optional<api::PvcPolicy>& asked = observed.spec.pod.pvc;
  const bool same_class = asked && asked->storage_class.value_or(pvc.storage_class) == pvc.storage_class;
  if (same_class && asked->bytes == pvc.bytes) return {};
  Json have = Json::parse(asked.value_or(api::default_pvc_policy()).json);
  if (!same_class) have["storageClassName"] = pvc.storage_class;
  have["resources"]["requests"]["storage"] = api::format_quantity(pvc.bytes);
  return {{kPvcField, to_text(have)}};
}

Fields shortfall_of(const Observed& observed, const Pod& pod, const Pvc* pvc) {
  const api::ClusterSpec& spec = observed.spec;
  Fields fields;
  if (!pod.has_pvc && spec.pod.pvc) fields[kPvcField] = kUnset;
  if (pod.has_pvc && pvc != nullptr) fields = shortfall_of(observed, *pvc);
  if (pod.has_pvc && pvc == nullptr && !spec.pod.pvc) fields[kPvcField] = api::default_pvc_policy().json;
  compare_policy(spec, pod.legacy->policy, fields);

  const auto compare = [&](const std::string& field, std::string have) {
    if (have != value_in(spec, field)) fields[field] = std::move(have);
  };
  for (const char* field : kUnknownToLegacyOperator) compare(field, kUnset);
  compare("repository", text_value(pod.command.image.substr(0, pod.command.image.rfind(':'))));
  if (spec.version) compare(kVersionField, text_value(pod.command.version.text()));
  const std::string host = host_of_peer(pod.legacy->peer_url);
  const std::string stem = pod.name + "." + observed.name + "." + observed.namespace_name + ".svc";
  compare("pod.ClusterDomain", text_value(host.substr(std::min(stem.size(), host.size()))));
  if (tls_value(pod.secrets) != tls_value(named_secrets(observed.name, spec))) fields["TLS"] = tls_value(pod.secrets);
  return fields;
}

}  // namespace etcdop::plan
