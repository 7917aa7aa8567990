#include "e2e/harness/external.h"

#include "base/text.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {

void apply_external(const Namespace& ns, const std::string& name, const std::string& spec) {
  ns.apply("---\n{apiVersion: " + std::string(kExternalEtcds.api_version) +
           ", kind: ExternalEtcd, metadata: {name: " + name + "}, spec: {" + spec + "}}");
}

Object wait_for_external(const Namespace& ns, const std::string& name, const std::string& condition,
                         const std::string& state, const std::string& in_message) {
  Object object;
  eventually(name + " has " + condition + "=" + state + " " + in_message, [&] {
    object = ns.get(kExternalEtcds, name);
    const Object found = object.condition(condition);
    require((found["status"] + "/" + found["reason"]).starts_with(state) && found["message"].contains(in_message),
            "it is " + found[""]);
    return object["status.observedGeneration"] == object["metadata.generation"];
  });
  return object;
}

void turn_auth_on(const etcd::Client& client) {
  for (const etcd::Login& login : {kRoot, kAlice}) {
    must(client.add_user(login));
    must(client.add_role(login.user));
    must(client.grant_role(login.user, login.user));
  }
  must(client.grant_permission("alice", etcd::KeyRange::prefix("alice/"), etcd::Permission::ReadWrite));
  must(client.enable_auth());
}

HostEtcd::HostEtcd(const Authority& authority, int port, const std::string& prepare)
    : target_{.address = sandbox_setting("SANDBOX_ADDRESS"), .port = port} {
  const Leaf leaf = authority.issue({target_.address});
  target_.tls = {authority.certificate(), leaf.certificate, leaf.key};
  const std::string peer = "http://127.0.0.1:" + std::to_string(port + 1);
  const std::string member = " --name host --data-dir " + folder_ / "data" + " --initial-cluster host=" + peer +
                             " --initial-advertise-peer-urls " + peer;
  run(prepare + member);
  process_.emplace("exec etcd" + member + " --listen-peer-urls " + peer + " --listen-client-urls " + url() +
                   " --advertise-client-urls " + url() + " --client-cert-auth --trusted-ca-file " +
                   folder_.write("ca", authority.certificate()) + " --cert-file " +
                   folder_.write("crt", leaf.certificate) + " --key-file " + folder_.write("key", leaf.key));
  eventually(url() + " serves", [&] { return must(client().health()), true; });
}

std::string HostEtcd::url() const { return "https://" + host_and_port(target_.address, target_.port); }

etcd::Client HostEtcd::client(etcd::Login login) const {
  etcd::Target target = target_;
  target.login = std::move(login);
  return etcd::Pool().client(std::move(target), 10s);
}

}  // namespace etcdop::e2e
