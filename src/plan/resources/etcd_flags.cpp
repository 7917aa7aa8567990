#include "api/names.h"
#include "base/text.h"
#include "plan/model/names.h"
#include "plan/resources/manifests.h"

namespace etcdop::plan {

std::vector<std::string> etcd_flags(const CreatePod& pod) {
  const TlsWiring& tls = pod.from.tls;
  const std::string& peer_url = pod.metadata.peer_url;
  const std::string peer_scheme = peer_url.substr(0, peer_url.find("//") + 2);
  const std::string client_scheme = tls.client_https() ? "https://" : "http://";
  std::vector<std::string> client_urls{client_scheme + host_and_port(host_of_peer(peer_url), api::kClientPort)};
  client_urls.append_range(pod.from.advertise_client_urls);
  // Go takes 0.0.0.0 for every address of both families, so this serves IPv6-only pods too.
  std::vector<std::string> command{"/usr/local/bin/etcd",
                                   "--name=" + pod.name,
                                   std::string("--data-dir=") + protocol::kVolumePath + "/data",
                                   "--initial-cluster-token=" + pod.metadata.token,
                                   "--initial-advertise-peer-urls=" + peer_url,
                                   "--listen-peer-urls=" + peer_scheme + host_and_port("0.0.0.0", api::kPeerPort),
                                   "--listen-client-urls=" + client_scheme + host_and_port("0.0.0.0", api::kClientPort),
                                   "--advertise-client-urls=" + join(client_urls, ",")};
  const auto secure = [&](const std::string& flag, const std::string& role, bool asks_for_certificate) {
    const std::string files = std::string(protocol::kTlsInUseFolder) + "/" + role;
    // One file holds both certificate and key, so that the launcher can replace them together.
    command.insert(command.end(), {flag + "cert-file=" + files + ".pem", flag + "key-file=" + files + ".pem"});
    // A trusted CA alone would make etcd demand one.
    if (asks_for_certificate)
      command.insert(command.end(), {flag + "trusted-ca-file=" + files + "-ca.crt", flag + "client-cert-auth=true"});
  };
  if (!tls.secrets.peer_secret.empty()) secure("--peer-", "peer", true);
  if (tls.client_https()) secure("--", "server", !tls.without_client_certificates);
  return command;
}

}  // namespace etcdop::plan
