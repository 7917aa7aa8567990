#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "api/reader.h"

namespace etcdop::api {

using StringMap = std::map<std::string, std::string>;

// `spec.pod.persistentVolumeClaimSpec`.
struct PvcPolicy {
  std::string json;
  std::optional<std::string> storage_class;
  std::int64_t bytes = 0;
  std::string shape;  // a hash of the rest, which a PVC cannot change either

  bool operator==(const PvcPolicy&) const = default;
};

// `spec.pod`. Most of it only passes through to pods, and stays JSON.
struct PodPolicy {
  // All that a pod is built from, in one spelling, so that two policies that mean the same have the same text.
  std::string json = "{}";
  std::optional<PvcPolicy> pvc;
  std::string cluster_domain;  // empty, or with a leading dot
  StringMap labels;
  std::set<std::string> env_names;
  bool in_memory = false;

  bool operator==(const PodPolicy&) const = default;
};

PodPolicy read_pod_policy(Reader pod);
// What read_pod_policy reads as `policy`.
Json to_json(const PodPolicy& policy);
// 8Gi of the default class.
PvcPolicy default_pvc_policy();

// A part of a PodSpec or a PVC's spec as Kubernetes wants it: keys in its letter case, and no nulls. Keys that
// Kubernetes is not known to have are reported and kept, since a newer Kubernetes may have them.
Json respell_for_kubernetes(const Json& value, const std::string& path, Findings& findings);

}  // namespace etcdop::api
