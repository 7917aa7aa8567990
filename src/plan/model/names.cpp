#include "plan/model/names.h"

#include "api/names.h"
#include "base/text.h"

namespace etcdop::plan {

std::string client_service_name(const std::string& cluster) { return cluster + "-client"; }

std::string preflight_pod_name(const std::string& cluster) { return cluster + "-trial"; }
std::string network_policy_name(const std::string& cluster) { return cluster + "-members"; }

std::string authority_secret_name(const std::string& cluster) { return cluster + "-auto-ca"; }
std::string password_secret_name(const std::string& cluster) { return cluster + "-auto-root"; }
std::string token_key_secret_name(const std::string& cluster) { return cluster + "-auto-jwt"; }
std::string standby_secret_name(const std::string& cluster) { return cluster + "-auto-standby"; }
std::string managed_client_secret_name(const std::string& cluster) { return cluster + "-cm-client"; }

api::StringMap cluster_labels(const std::string& cluster) {
  return {{api::kAppLabel, api::kAppName}, {api::kClusterLabel, cluster}};
}

std::string label_selector(const std::string& cluster) {
  return std::string(api::kAppLabel) + "=" + api::kAppName + "," + api::kClusterLabel + "=" + cluster;
}

std::string approval_command(const Observed& cluster, const std::string& incident) {
  return "kubectl -n " + cluster.namespace_name + " annotate --overwrite etcdcluster " + cluster.name + " " +
         api::kApproveAnnotation + "=" + incident;
}

std::string new_member_name(const std::string& cluster, std::uint64_t entropy) {
  constexpr std::string_view kAlphabet = "bcdfghjklmnpqrstvwxz2456789";
  std::string name = cluster + "-";
  std::uint64_t digits = stable_hash(to_hex(entropy) + name);
  for (int i = 0; i < 10; ++i, digits /= kAlphabet.size()) name += kAlphabet[digits % kAlphabet.size()];
  return name;
}

std::string peer_url_for(const Observed& cluster, const std::string& member, const Template& from) {
  return (from.tls.peer_https ? "https://" : "http://") + member + "." + cluster.name + "." + cluster.namespace_name +
         ".svc" + from.pod.cluster_domain + ":" + std::to_string(api::kPeerPort);
}

// etcd can list a member with any URL, or with none.
std::string host_of_peer(const std::string& peer_url) {
  const std::size_t start = peer_url.contains("//") ? peer_url.find("//") + 2 : 0;
  return peer_url.substr(start, peer_url.rfind(':') - start);
}

std::string name_of_peer(const std::string& peer_url) {
  const std::string host = host_of_peer(peer_url);
  return host.substr(0, host.find_first_of(".:"));
}

std::string peer_url_like(std::string peer_url, const std::string& member) {
  return peer_url.replace(peer_url.find("//") + 2, name_of_peer(peer_url).size(), member);
}

}  // namespace etcdop::plan
