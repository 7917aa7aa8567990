#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "plan/model/observed.h"

// Turns Kubernetes' JSON into the planner's small structs.
namespace etcdop::controller {

inline constexpr char kZoneLabel[] = "topology.kubernetes.io/zone";

// An EtcdCluster, as the start of an observation.
struct ClusterObject {
  plan::Observed observed;
  std::string resource_version;
  std::int64_t generation = 0;
  std::optional<std::string> scope;
  bool deleting = false;
  std::string status;        // JSON
  std::uint64_t inputs = 0;  // a hash of what a reconcile depends on, which the status is not
};

plan::Owner owner_among(const std::vector<std::string>& owner_uids, const std::string& cluster_uid);

// Whose an object is can only be said once its cluster's UID is known.
template <typename Object>
struct Owned {
  Object object;
  std::string cluster;  // by its label
  std::vector<std::string> owner_uids;

  [[nodiscard]] Object seen_by(const std::string& cluster_uid) const {
    Object seen = object;
    seen.owner = owner_among(owner_uids, cluster_uid);
    return seen;
  }
};

struct LabelRequirement {
  std::string key;
  std::string relation;  // In, NotIn, Exists or DoesNotExist
  std::vector<std::string> values;
};

// Any PDB in the namespace. Which clusters it bears on depends on its selector.
struct AnyPdb {
  Owned<plan::Pdb> pdb;
  std::optional<std::vector<LabelRequirement>> selector;  // none selects no pod, and an empty one all
  [[nodiscard]] bool covers(const api::StringMap& pod_labels) const;
};

// Likewise.
struct AnyNetworkPolicy {
  Owned<plan::NetworkPolicy> policy;
  std::optional<std::vector<LabelRequirement>> selector;  // none if it says nothing of incoming connections
};

ClusterObject read_cluster(const Json& object);
Owned<plan::Pod> read_pod(const Json& object);
Owned<plan::Pvc> read_pvc(const Json& object);
Owned<plan::Service> read_service(const Json& object);
AnyPdb read_pdb(const Json& object);
AnyNetworkPolicy read_network_policy(const Json& object);
Owned<plan::ManagedCertificate> read_certificate(const Json& object);
// No value unless the EtcdBackup is continuous.
std::optional<plan::ChangeLog> read_change_log(const Json& backup);
plan::PreflightPod read_preflight(const Json& object);

// Each adds the object if it has the name of the cluster's own, or selects its members.
void add_if_relevant(const AnyPdb& any, const plan::Observed& observed, std::vector<plan::Pdb>& pdbs);
void add_if_relevant(const AnyNetworkPolicy& any, const plan::Observed& observed,
                     std::vector<plan::NetworkPolicy>& policies);

// Fills in `legacy` and `command`, if the pod is laid out as coreos/etcd-operator makes them.
void read_legacy_pod(const Json& object, plan::Pod& pod);

}  // namespace etcdop::controller
