#pragma once

#include <format>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {

inline constexpr kube::Resource kUsers{kClusters.api_version, "etcdusers"};

// `spec` is YAML in flow style, without its outer braces.
inline void apply_user(const Namespace& ns, const std::string& name, const std::string& spec) {
  ns.apply(std::format("apiVersion: {}\nkind: EtcdUser\nmetadata: {{name: {}}}\nspec: {{{}}}", kClusters.api_version,
                       name, spec));
}

// Until Ready has this reason under the present spec. Returns its message.
inline std::string wait_for_user(const Namespace& ns, const std::string& name,
                                 const std::string& reason = "AsDeclared") {
  Object user;
  eventually("user " + name + " is " + reason, [&] {
    user = ns.get(kUsers, name);
    require(user.condition("Ready")["reason"] == reason, user["status"]);
    return user["status.observedGeneration"] == user["metadata.generation"];
  });
  return user.condition("Ready")["message"];
}

// With nothing but an EtcdUser's Secret.
inline etcd::Target target_in(const Object& secret) {
  const std::string url = secret.secret("endpoints");
  const std::size_t host = url.find("//") + 2;
  etcd::Target target{.address = url.substr(host, url.rfind(':') - host) + "." + sandbox_setting("SANDBOX_DOMAIN"),
                      .login = etcd::Login{secret.secret("username"), secret.secret("password")}};
  if (url.starts_with("https:"))
    target.tls = {secret.secret("ca.crt"), secret.secret("tls.crt"), secret.secret("tls.key")};
  return target;
}

inline etcd::Client client_of(const Namespace& ns, const std::string& secret) {
  const etcd::Client client = etcd::Pool().client(target_in(ns.get(kube::kSecrets, secret)), 20s);
  eventually("the Service leads to a member", [&] { return !failed_with(client.status(), Code::Unavailable); });
  return client;
}

}  // namespace etcdop::e2e
