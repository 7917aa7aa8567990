#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/model/owner.h"
#include "plan/model/secrets.h"
#include "plan/model/state.h"

// What one reconcile saw of an EtcdCluster, of Kubernetes and of etcd.
namespace etcdop::plan {

struct EtcdMember {
  std::uint64_t id = 0;
  std::string peer_url;
  bool learner = false;
};

// What the etcd in a pod answered.
struct EtcdAnswer {
  std::uint64_t cluster_id = 0;
  std::uint64_t member_id = 0;
  std::uint64_t leader = 0;
  bool linearizable = false;        // a read went through the quorum
  std::vector<EtcdMember> members;  // asked for after that read; a learner gives none
  int cluster_minor = 0;            // 0 if not asked for
  bool auth_enabled = false;
  std::int64_t revision = 0;
  int storage_minor = 0;  // of its database, where etcd stamps that
  int downgrade_to = 0;   // the minor for which etcd's downgrade is enabled, if it is
};

// What can be read from a pod that coreos/etcd-operator made.
struct LegacyPod {
  std::string peer_url;
  api::PodPolicy policy;  // with whatever Kubernetes has added to it
};

struct Pod {
  std::string name;
  std::string uid;
  Owner owner = Owner::Us;
  std::optional<MemberMetadata> metadata;  // none on a pod that something else made
  protocol::EtcdCommand command;
  protocol::LauncherConfig config;
  std::uint64_t config_hash = 0;  // as in protocol::LauncherStatus
  bool has_pvc = false;
  api::StaticTls secrets;  // that it mounts

  Time created;
  std::string node;
  std::string ip;
  bool ready = false;
  bool terminating = false;
  bool finished = false;  // Succeeded or Failed: it will not run again
  bool unschedulable = false;
  std::string problem;                 // why Kubernetes cannot schedule it or start a container
  std::string kept_unready_by;         // a sidecar or a readiness gate, such as "container proxy"
  std::optional<Time> stranded_since;  // Kubernetes has reported its node lost, or its volume out of reach

  std::optional<protocol::LauncherStatus> launcher_status;  // if its launcher answered
  std::optional<EtcdAnswer> etcd;                           // if its etcd answered
  std::optional<Code> refusal;                              // why it did not, if it was asked
  std::optional<LegacyPod> legacy;  // then it has no launcher, and `launcher_status` is made up from `etcd`

  api::Limits limits;               // as Kubernetes has admitted it, so with the defaults of a LimitRange
  std::optional<std::string> zone;  // of its node, if that is known; empty if the node has none
  Time unschedulable_since;
  std::optional<Time> running_since;     // of its etcd container
  std::optional<Time> out_of_memory_at;  // when one of our containers was last killed for that
  Duration clock_offset{};               // of its node from the operator's, at least
  api::Metadata common;                  // in each kind of object: what it has been given of `spec.commonMetadata`

  [[nodiscard]] std::string peer_url() const { return legacy ? legacy->peer_url : metadata ? metadata->peer_url : ""; }
  [[nodiscard]] bool reports(protocol::LauncherStatus::State state) const {
    return launcher_status && launcher_status->state == state;
  }
  // By its own etcd's word, which counts where no quorum can be asked.
  [[nodiscard]] bool was_removed() const {
    return reports(protocol::LauncherStatus::State::Crashing) &&
           launcher_status->problem.contains("permanently removed");
  }
};

struct Pvc {
  std::string name;
  std::string uid;
  Owner owner = Owner::Nobody;
  std::optional<MemberMetadata> metadata;
  std::string storage_class;
  std::int64_t bytes = 0;  // asked for
  bool bound = false;
  bool lost = false;  // its volume is gone
  bool terminating = false;
  std::string volume;  // these two once it is bound
  std::int64_t capacity = 0;
  std::string problem;  // why it is not
  api::Metadata common;
};

// A pod that does nothing but show that an image can be pulled and holds the right etcd.
struct PreflightPod {
  std::string uid;
  protocol::EtcdCommand command;
  std::string pod_id;
  bool passed = false;
  std::string problem;
};

// The parts of a Service that the operator sets.
struct ServiceShape {
  std::string name;
  bool headless = false;
  std::string type = "ClusterIP";
  bool publishes_unready = false;
  std::vector<int> ports;
  api::StringMap selector;
  api::StringMap labels;
  api::StringMap annotations;

  bool operator==(const ServiceShape&) const = default;
};

struct Service {
  ServiceShape shape;
  Owner owner = Owner::Us;
  api::Metadata common;
};

// A PodDisruptionBudget that has the cluster's name or covers its pods.
struct Pdb {
  std::string name;
  std::string uid;
  Owner owner = Owner::Us;
  bool selects_only_members = true;
  bool in_our_form = true;  // our selector and labels, and an integer minAvailable
  int min_available = 0;
  bool in_force = false;  // Kubernetes has observed its present spec
  int allowed = 0;        // evictions, by its last count of Ready pods
  std::vector<std::string> disrupted_pods;
  bool evicts_unready = false;
  api::Metadata common;

  bool operator==(const Pdb&) const = default;
};

// One that has the name of the cluster's own, or limits who may connect to its members.
struct NetworkPolicy {
  std::string name;
  std::string uid;
  Owner owner = Owner::Us;
  std::string spec_hash;  // of what the operator wrote
  api::Metadata common;
};

// A Certificate of cert-manager that the spec calls for.
struct ManagedCertificate {
  std::string name;
  std::string uid;  // empty if there is none
  Owner owner = Owner::Us;
  std::string spec_hash;  // of what the operator wrote
  Time created;
  std::string problem;  // why it is not Ready
  api::Metadata common;
};

struct Observed {
  // Read from the API server in this reconcile, PDBs before pods. A cache can only show that nothing needs doing.
  bool fresh = false;
  std::uint64_t entropy = 0;  // for new names and tokens

  std::string name;
  std::string namespace_name;
  std::string uid;
  api::ClusterSpec spec;
  api::Findings findings;
  std::optional<ClusterState> state;
  std::optional<Error> state_error;
  std::uint64_t cluster_id_in_status = 0;
  std::vector<std::string> declared_gone;  // by the user's annotation
  std::string approval;                    // likewise
  DefragmentRequest defragment;            // likewise
  std::optional<RestoreRequest> restore;

  std::vector<Pod> pods;
  std::vector<Pvc> pvcs;
  std::optional<PreflightPod> preflight;
  std::vector<Service> services;
  std::vector<Pdb> pdbs;
  bool may_use_pdbs = true;
  std::vector<NetworkPolicy> network_policies;
  bool may_use_network_policies = false;
  bool over_quota = false;  // in the last reconcile, a ResourceQuota refused a pod or PVC

  std::vector<Credential> credentials;  // those that members use, and those that the spec calls for
  KeptSecret<Authority> authority;      // these two under TLS.auto
  std::vector<KeptSecret<Leaf>> leaves;
  bool may_write_secrets = true;          // until Kubernetes has refused that
  bool issuer_is_busy = false;            // with the certificates of other clusters
  bool server_secret_fits_peers = false;  // looked at only after such a refusal
  std::vector<ManagedCertificate> certificates;
  std::map<std::string, api::Metadata> own_secrets;  // each that the operator has made, with its `common`
  Auth auth;
  DatabaseStatus databases;
  std::vector<ChangeLog> change_logs;  // of this epoch
  RecoveryInput recovery;
  std::optional<MirrorReport> mirror;

  [[nodiscard]] bool is_to_be_replaced() const { return restore && !restore->keys; }
  [[nodiscard]] bool has_member(const std::string& member) const {
    return state && std::ranges::contains(state->members, member, &Member::name);
  }
};

}  // namespace etcdop::plan
