#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/metadata.h"
#include "api/reader.h"

namespace etcdop::api {

inline constexpr char kQuotaVariable[] = "ETCD_QUOTA_BACKEND_BYTES";
inline constexpr char kMetricsVariable[] = "ETCD_LISTEN_METRICS_URLS";
// Each lets etcd bootstrap a cluster, or keep data, behind the launcher's back.
inline constexpr std::array kUnsafeVariables{
    "ETCD_FORCE_NEW_CLUSTER", "ETCD_CONFIG_FILE",         "ETCD_WAL_DIR", "ETCD_DISCOVERY",
    "ETCD_DISCOVERY_SRV",     "ETCD_DISCOVERY_ENDPOINTS", "ETCD_PROXY"};

// `spec.pod.persistentVolumeClaimSpec`.
struct PvcPolicy {
  std::string json;
  std::optional<std::string> storage_class;
  std::int64_t bytes = 0;
  std::string shape;  // a hash of the rest, which a PVC cannot change either

  bool operator==(const PvcPolicy&) const = default;
};

// What a member's pod may use, in bytes. Zero means no limit.
struct Limits {
  std::int64_t memory = 0;
  std::int64_t ephemeral_storage = 0;
  std::int64_t empty_dir = 0;  // the sizeLimit of its data volume

  bool operator==(const Limits&) const = default;
};

// From a container's `resources` and an `emptyDir`, as in a PodSpec.
Limits limits_in(const Json& resources, const Json& empty_dir);

// `spec.pod`. Most of it only passes through to pods, and stays JSON.
struct PodPolicy {
  // All that a pod is built from, in one spelling, so that two policies that mean the same have the same text.
  std::string json = "{}";
  std::optional<PvcPolicy> pvc;
  std::string cluster_domain;  // empty, or with a leading dot
  StringMap labels;
  std::set<std::string> env_names;
  bool in_memory = false;
  Limits limits;
  std::optional<int> metrics_port;  // if kMetricsVariable is set; 0 unless that is plain HTTP on every address

  bool operator==(const PodPolicy&) const = default;
};

// A setting of etcd from another field of the spec.
struct Variable {
  std::string name;
  std::string value;
  std::string field;
};

// The `variables` join those of `etcdEnv`, and so roll out as any other setting does.
PodPolicy read_pod_policy(Reader pod, const std::vector<Variable>& variables = {});
// Why users may not set this variable. Empty if they may.
std::string objection_to_variable(const std::string& name);
// `pod.overrides`. Null if there are none.
Json read_overrides(Reader overrides);
// What read_pod_policy reads as `policy`.
Json to_json(const PodPolicy& policy);
// With the labels and annotations that it does not set itself.
PodPolicy with_metadata(PodPolicy policy, const Metadata& common);
// For a spec that names no storage. An empty class means the default one.
PvcPolicy default_pvc_policy(std::int64_t bytes = std::int64_t{8} << 30, const std::string& storage_class = "");

// A part of a PodSpec or a PVC's spec as Kubernetes wants it: keys in its letter case, and no nulls. Keys that
// Kubernetes is not known to have are reported and kept, since a newer Kubernetes may have them.
Json respell_for_kubernetes(const Json& value, const std::string& path, Findings& findings);

}  // namespace etcdop::api
