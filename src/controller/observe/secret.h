#pragma once

#include <map>
#include <string>
#include <vector>

#include "api/metadata.h"
#include "base/json_fwd.h"
#include "kube/client.h"

namespace etcdop::controller {

// A Secret, decoded.
struct Secret {
  std::string name;
  std::string resource_version;
  std::vector<std::string> owner_uids;
  std::map<std::string, std::string> annotations;
  std::map<std::string, std::string> data;
  api::Metadata common;

  // Empty if there is no such key.
  [[nodiscard]] std::string value(const std::string& key) const;
  [[nodiscard]] std::string password() const;
};

// By name and never from a watch, since the legacy operator's Role allows only `get`. Errors name the Secret.
Result<Secret> get_secret(const kube::Client& kube, const std::string& ns, const std::string& name);

// Creates it if it has no resource_version, and otherwise replaces its data unless it has changed since. `metadata` is
// merged into its own.
Result<> put_secret(const kube::Client& kube, const std::string& ns, const Secret& secret, const Json& metadata);

// An object that is missing may yet be applied.
template <typename Object>
Result<Object> awaited(Result<Object> object, const std::string& what) {
  if (failed_with(object, Code::NotFound)) return fail(Code::NotReady, "waiting for " + what + " to exist");
  return object;
}

// A CA bundle. Empty if no ConfigMap is named.
Result<std::string> get_ca(const kube::Client& kube, const std::string& ns, const std::string& config_map,
                           const std::string& key);

std::vector<std::string> owner_uids_of(const Json& object);

}  // namespace etcdop::controller
