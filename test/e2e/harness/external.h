#pragma once

#include <optional>

#include "e2e/harness/certificates.h"

namespace etcdop::e2e {

inline constexpr kube::Resource kExternalEtcds{kClusters.api_version, "externaletcds"};

// `spec` is YAML in flow style, without its outer braces.
void apply_external(const Namespace& ns, const std::string& name, const std::string& spec);
// As Cluster::wait_for, but returns the whole object.
Object wait_for_external(const Namespace& ns, const std::string& name, const std::string& condition,
                         const std::string& state, const std::string& in_message = "");

inline const etcd::Login kRoot{"root", "sesame"};
inline const etcd::Login kAlice{"alice", "wonderland"};
// With those two users. Alice may use the keys under "alice/".
void turn_auth_on(const etcd::Client& client);

// An etcd outside Kubernetes, as a systemd unit would run it. It demands a client certificate.
class HostEtcd {
 public:
  // With `prepare`, a command that fills its data directory and is given the flags that name the member.
  HostEtcd(const Authority& authority, int port, const std::string& prepare = "true");

  [[nodiscard]] std::string url() const;
  [[nodiscard]] etcd::Client client(etcd::Login login = kRoot) const;

 private:
  Folder folder_;
  etcd::Target target_;
  std::optional<Process> process_;
};

}  // namespace etcdop::e2e
