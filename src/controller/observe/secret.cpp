#include "controller/observe/secret.h"

#include "base/json.h"
#include "pki/encoding.h"
#include "plan/resources/manifests.h"

namespace etcdop::controller {

std::string Secret::value(const std::string& key) const {
  const auto found = data.find(key);
  return found == data.end() ? "" : found->second;
}

// A Secret made with `echo` or an editor ends in a line break that nobody means to type.
std::string Secret::password() const {
  std::string password = value("password");
  while (password.ends_with('\n') || password.ends_with('\r')) password.pop_back();
  return password;
}

Result<Secret> get_secret(const kube::Client& kube, const std::string& ns, const std::string& name) {
  const auto object = kube.get(kube::kSecrets, ns, name);
  if (failed_with(object, Code::NotFound)) return fail(Code::NotFound, "Secret " + name + " does not exist");
  if (!object) return fail(object.error().during("Secret " + name));
  Secret secret{.name = name,
                .resource_version = string_at(*object, {"metadata", "resourceVersion"}),
                .annotations = string_map_at(*object, {"metadata", "annotations"})};
  secret.owner_uids = owner_uids_of(*object);
  secret.common = plan::common_metadata_of(*object);
  for (const auto& [key, encoded] : string_map_at(*object, {"data"}))
    secret.data[key] = pki::base64_decode(encoded).value_or("");
  return secret;
}

Result<> put_secret(const kube::Client& kube, const std::string& ns, const Secret& secret, const Json& metadata) {
  Json object{{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", metadata}};
  object["metadata"]["name"] = secret.name;
  for (const auto& [key, value] : secret.annotations) object["metadata"]["annotations"].emplace(key, value);
  // In a merge patch, null drops a key that has been emptied.
  for (const auto& [key, value] : secret.data)
    if (!value.empty() || !secret.resource_version.empty())
      object["data"][key] = value.empty() ? Json() : Json(pki::base64_encode(value));
  if (secret.resource_version.empty()) return without_value(kube.create(kube::kSecrets, ns, object));
  object["metadata"]["resourceVersion"] = secret.resource_version;
  return without_value(kube.patch(kube::kSecrets, ns, secret.name, object));
}

Result<std::string> get_ca(const kube::Client& kube, const std::string& ns, const std::string& config_map,
                           const std::string& key) {
  if (config_map.empty()) return "";
  const std::string what = "ConfigMap " + config_map;
  const auto map = TRY(awaited(during(what, kube.get(kube::kConfigMaps, ns, config_map)), what));
  if (std::string ca = string_at(map, {"data", key}); !ca.empty()) return ca;
  return fail(Code::Invalid, what + " lacks the key " + key);
}

std::vector<std::string> owner_uids_of(const Json& object) {
  std::vector<std::string> uids;
  for (const Json& owner : at(object, {"metadata", "ownerReferences"})) uids.push_back(string_at(owner, {"uid"}));
  return uids;
}

}  // namespace etcdop::controller
