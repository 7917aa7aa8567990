#include "api/cluster.h"

#include <algorithm>
#include <cctype>

#include "api/releases.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

// With a dash and ten characters, a member's name fills a DNS label.
constexpr std::size_t kLongestName = 52;

std::optional<Version> read_version(Reader& spec) {
  if (spec.raw("version").is_number()) {
    spec.refuse("version", "is a number, and YAML reads 3.10 as 3.1; give all three parts in quotes, such as \"" +
                               default_version().text() + "\"");
    return std::nullopt;
  }
  const std::string text = spec.string("version");
  auto version = parse_version(text);
  if (!version && !text.empty()) {
    spec.refuse("version", "\"" + text + "\" is not an etcd release; give all three parts, such as \"" +
                               default_version().text() + "\"");
  } else if (version && version->minor < releases().front().minor) {
    spec.refuse("version", "etcd " + minor_text(releases().front().minor) + " is the oldest that is supported");
  }
  return version;
}

std::string read_image_name(Reader& spec, std::string_view key) {
  std::string name = spec.string(key);
  if (name.find_first_of(" \t\r\n") != std::string::npos || name.contains("://"))
    spec.refuse(key, "\"" + name + "\" is not an image name, such as quay.io/coreos/etcd");
  return name;
}

void read_image(Reader& spec, ClusterSpec& cluster) {
  cluster.version = read_version(spec);
  cluster.image = read_image_name(spec, "image");
  if (!cluster.image.empty() && !cluster.version)
    spec.refuse("version", "is required beside image, which must report it");
  if (std::string repository = read_image_name(spec, "repository"); !repository.empty()) {
    if (repository.find(':', repository.rfind('/') + 1) != std::string::npos)
      spec.refuse("repository", "must not have a tag or digest; put the exact image in spec.image");
    cluster.repository = std::move(repository);
  }
}

void read_exposure(Reader& spec, ClusterSpec& cluster) {
  Reader service = spec.object("service");
  const std::string type = service.choice("type", {"ClusterIP", "NodePort", "LoadBalancer"});
  if (!type.empty()) cluster.service_type = type;
  cluster.service_annotations = service.string_map("annotations");
  cluster.advertise_client_urls = spec.strings("advertiseClientURLs");
  for (const std::string& url : cluster.advertise_client_urls) {
    if (host_of_url(url).empty()) {
      spec.refuse("advertiseClientURLs", "\"" + url +
                                             "\" must have a scheme, a host and a port and no path, such as "
                                             "https://etcd.example.com:2379");
    }
  }
}

NetworkPolicySpec read_network_policy(Reader policy) {
  NetworkPolicySpec read{policy.boolean("enabled")};
  const Json& clients = policy.list("clients");
  if (clients.is_null()) return read;
  if (!std::ranges::all_of(clients, &Json::is_object)) policy.refuse("clients", "must be a list of NetworkPolicyPeers");
  read.clients = to_text(respell_for_kubernetes(clients, policy.path_of("clients"), policy.findings()));
  read.enabled = read.enabled.value_or(true);
  return read;
}

void read_pod(Reader& spec, ClusterSpec& cluster) {
  cluster.pod = read_pod_policy(spec.object("pod"), read_etcd_settings(spec, cluster.version));
  Findings reported_above;
  const bool has_empty_dir = !Reader(spec.raw("pod"), "", reported_above).raw("emptyDir").is_null();
  cluster.omits_storage = !cluster.pod.pvc && !cluster.pod.in_memory && !has_empty_dir;
}

void read_recovery(Reader recovery, ClusterSpec& cluster) {
  if (const auto seconds = recovery.integer("afterSeconds", 0, INT32_MAX))
    cluster.replace_after = std::chrono::seconds(*seconds);
  cluster.recovery.automatic = recovery.choice("policy", {"Manual", "Automatic"}) == "Automatic";
  cluster.recovery.backup = recovery.name("backup");
  if (const auto seconds = recovery.integer("maxLossSeconds", 0, INT32_MAX))
    cluster.recovery.max_loss = std::chrono::seconds(*seconds);
  if (const auto time = recovery.duration("keepSafetyCopies")) cluster.recovery.keep_safety_copies = *time;
}

}  // namespace

ClusterSpec read_cluster_spec(const Json& json, Findings& findings) {
  return is_within_limits(json, findings) ? read_stored_cluster_spec(json, findings) : ClusterSpec{};
}

ClusterSpec read_stored_cluster_spec(const Json& json, Findings& findings) {
  Reader spec(json, "spec", findings);
  ClusterSpec cluster{.source = to_text(json)};
  cluster.size = static_cast<int>(spec.integer("size", 1, 9).value_or(0));
  if (cluster.size == 0) spec.refuse("size", "is required: the number of members, from 1 to 9");
  read_image(spec, cluster);
  cluster.paused = spec.boolean("paused").value_or(false);
  read_pod(spec, cluster);
  cluster.hibernate = spec.boolean("hibernate").value_or(false);
  cluster.delete_volumes = spec.choice("volumeRetention", {"Retain", "Delete"}) == "Delete";
  read_exposure(spec, cluster);
  cluster.quorum_guard = spec.object("quorumGuard").boolean("enabled").value_or(true);
  cluster.network_policy = read_network_policy(spec.object("networkPolicy"));
  cluster.tls = read_tls_policy(spec.object("TLS"));
  cluster.root_secret = read_root_secret(spec.object("auth"));
  if (cluster.tls.without_client_certificates && cluster.root_secret.empty())
    spec.refuse("TLS.clientAuth", "None would let anyone read and write every key; set spec.auth too");
  cluster.common = read_common_metadata(spec.object("commonMetadata"));
  read_recovery(spec.object("recovery"), cluster);
  cluster.standby = read_standby(spec, cluster.version);
  cluster.maintenance = read_maintenance_policy(spec.object("maintenance"), /*compacts_by_default=*/true);
  if (std::ranges::any_of(cluster.pod.env_names,
                          [](const std::string& name) { return name.starts_with("ETCD_AUTO_COMPACTION_"); }))
    cluster.maintenance.compact = false;
  return cluster;
}

void check_cluster_name(const std::string& name, Findings& findings) {
  if (name.size() > kLongestName)
    findings.errors.push_back("metadata.name: may have at most 52 characters, not " + std::to_string(name.size()));
  else if (name.contains('.') || std::isalpha(name[0]) == 0)
    findings.errors.emplace_back("metadata.name: names a Service too, so it must start with a letter and have no dot");
}

std::string host_of_url(std::string_view url) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) return "";
  url.remove_prefix(url.find("//") + 2);
  const std::size_t colon = url.rfind(':');
  if (colon == std::string_view::npos || !parse_integer(url.substr(colon + 1))) return "";
  const std::string host = lower_case(url.substr(0, colon));
  if (host.starts_with('[') && host.ends_with(']')) return host.substr(1, host.size() - 2);
  return is_dns_name(host) ? host : "";
}

}  // namespace etcdop::api
