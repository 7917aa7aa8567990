#include "controller/observe/secret.h"

#include "base/json.h"
#include "pki/encoding.h"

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
  for (const Json& owner : at(*object, {"metadata", "ownerReferences"}))
    secret.owner_uids.push_back(string_at(owner, {"uid"}));
  for (const auto& [key, encoded] : string_map_at(*object, {"data"}))
    secret.data[key] = pki::base64_decode(encoded).value_or("");
  return secret;
}

Result<> put_secret(const kube::Client& kube, const std::string& ns, const Secret& secret, const Json& metadata) {
  Json object{{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", metadata}};
  object["metadata"].update({{"name", secret.name}, {"annotations", secret.annotations}});
  // In a merge patch, null drops a key that has been emptied.
  for (const auto& [key, value] : secret.data) {
    if (!value.empty() || !secret.resource_version.empty())
      object["data"][key] = value.empty() ? Json() : Json(pki::base64_encode(value));
  }
  if (secret.resource_version.empty()) {
    RETURN_IF_ERROR(kube.create(kube::kSecrets, ns, object));
  } else {
    object["metadata"]["resourceVersion"] = secret.resource_version;
    RETURN_IF_ERROR(kube.patch(kube::kSecrets, ns, secret.name, object));
  }
  return {};
}

}  // namespace etcdop::controller
