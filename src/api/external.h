#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/cluster_status.h"
#include "api/maintenance.h"
#include "api/reader.h"

namespace etcdop::api {

inline constexpr char kExternalKind[] = "ExternalEtcd";

// An ExternalEtcd's `spec`, with defaults filled in.
struct ExternalSpec {
  std::vector<std::string> endpoints;  // each with its scheme
  std::string client_tls_secret;
  std::string ca_config_map;
  std::string ca_key = "ca.crt";
  std::string root_secret;
  std::optional<MaintenancePolicy> maintenance;
  bool quorum_guard = false;
  std::string guard_placement = "{}";  // JSON: the fields of a PodSpec that the user gave
};

// Always returns what could be read; `findings` says whether it can be used.
ExternalSpec read_external_spec(const std::string& name, const Json& spec, Findings& findings);

// A guard with such a toleration would return to a drained node, and let the next node be drained too.
bool tolerates_cordon(const Json& toleration);

// The fields of an EtcdCluster's status that an ExternalEtcd has.
Json to_external_json(const ClusterStatus& status, const Json& stored, Time now);

}  // namespace etcdop::api
