#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/maintenance.h"
#include "api/pod_policy.h"
#include "api/reader.h"
#include "api/standby.h"
#include "api/tls_policy.h"
#include "api/version.h"

namespace etcdop::api {

// For recovery that may drop acknowledged writes.
struct RecoveryPolicy {
  bool automatic = false;
  std::string backup;
  std::optional<Duration> max_loss;
  Duration keep_safety_copies = 24h * 7;

  bool operator==(const RecoveryPolicy&) const = default;
};

struct NetworkPolicySpec {
  std::optional<bool> enabled;
  std::string clients;  // NetworkPolicyPeers as JSON; empty means the cluster's own namespace

  bool operator==(const NetworkPolicySpec&) const = default;
};

// An EtcdCluster's `spec`, with defaults filled in.
struct ClusterSpec {
  int size = 0;
  std::string repository = "quay.io/coreos/etcd";
  std::optional<Version> version;
  std::string image;
  bool paused = false;
  bool hibernate = false;
  PodPolicy pod;
  bool omits_storage = false;  // then the planner chooses it
  bool delete_volumes = false;
  std::string service_type = "ClusterIP";
  StringMap service_annotations;
  std::vector<std::string> advertise_client_urls;
  bool quorum_guard = true;
  NetworkPolicySpec network_policy;
  TlsPolicy tls;
  std::string root_secret;
  MaintenancePolicy maintenance;
  Duration replace_after = 300s;  // recovery.afterSeconds
  RecoveryPolicy recovery;
  Metadata common;
  std::optional<StandbySource> standby;

  std::string source;  // the JSON that this was read from

  bool operator==(const ClusterSpec&) const = default;
};

// Always returns what could be read; `findings` says whether it can be used.
ClusterSpec read_cluster_spec(const Json& spec, Findings& findings);
// Without the limits of size and depth: a spec that was once accepted stays readable.
ClusterSpec read_stored_cluster_spec(const Json& spec, Findings& findings);
// `version` is the spec's.
std::vector<Variable> read_etcd_settings(Reader& spec, const std::optional<Version>& version);
// For kMetricsVariable.
std::string metrics_url(int port);

void check_cluster_name(const std::string& name, Findings& findings);

// The host in "https://host:2379", without the brackets of an IPv6 address. Empty if `url` is not of that form.
std::string host_of_url(std::string_view url);

}  // namespace etcdop::api
