#pragma once

#include <string>
#include <variant>
#include <vector>

#include "plan/model/observed.h"

// What the planner can ask for. Each action is one call; those on an existing object carry its UID as a precondition.
namespace etcdop::plan {

// Proof that safety/gate.h has let one member be disrupted. Nothing else can make one.
class Permit {
 public:
  struct Terms {
    std::string name;
    std::string pod_uid;
    std::uint64_t id = 0;
    int min_available = 0;  // that the PDB must hold meanwhile
    std::string outage;     // what to announce, if clients will notice
  };

  const Terms* operator->() const { return &terms_; }

 private:
  friend struct Gate;
  explicit Permit(Terms terms) : terms_(std::move(terms)) {}

  Terms terms_;
};

// Fails if the EtcdCluster has changed since it was observed.
struct SaveState {
  ClusterState state;
};

struct CreatePod {
  std::string name;
  Template from;
  MemberMetadata metadata;
  protocol::EtcdCommand command;
  protocol::LauncherConfig config;
  std::string root_secret;  // has the password that root gets in restored data
  api::Metadata common;
};
// Asks Kubernetes whether it would accept the pod, and creates nothing.
struct CheckPod {
  CreatePod pod;
};
struct CreatePreflightPod {
  Template from;
  protocol::EtcdCommand command;
};
// Never with another `tls.start_id`.
struct SetLauncherConfig {
  std::string name;
  std::string uid;
  protocol::LauncherConfig config;
};
// Has the launcher restart etcd, on the CAs and certificates in `config`.
struct RestartEtcd {
  Permit permit;
  protocol::LauncherConfig config;
};

// Restarts the etcd container on another image. The pod and its volume stay.
struct SetEtcdCommand {
  Permit permit;
  protocol::EtcdCommand command;
  protocol::LauncherConfig config;
};
struct AdoptPod {
  std::string name;
  std::string uid;
};
// Adds member metadata to a pod that coreos/etcd-operator made.
struct MarkPod {
  std::string name;
  std::string uid;
  MemberMetadata metadata;
};
// Always with the pod's grace period, never by force.
struct DeletePod {
  Permit permit;
};

struct CreatePvc {
  std::string name;
  api::PvcPolicy policy;
  MemberMetadata metadata;
  bool owned = false;
};
struct UpdatePvc {
  std::string name;
  std::string uid;
  MemberMetadata metadata;
  bool owned = false;
};
struct ExpandPvc {
  std::string name;
  std::string uid;
  std::int64_t bytes = 0;
};
// Takes our labels and owner reference off a PVC, and leaves it to the user.
struct ReleasePvc {
  std::string name;
  std::string uid;
};
struct DeletePvc {
  std::string name;
  std::string uid;
};

// etcd refuses to add or remove a member while the one that is asked reports a peer as disconnected. After a peer's
// address changes, it can wrongly do so for good. So these pods are asked in turn.
struct AnyOf {
  std::vector<std::string> pods;

  Result<> ask(const auto& call) const {
    Result<> result;
    for (const std::string& pod : pods) {
      result = call(pod);
      if (result || result.error().code != Code::NotReady) break;
    }
    return result;
  }
};

// `via` is the pod whose etcd is asked.
struct AddMember {
  AnyOf via;
  std::string peer_url;
  bool learner = false;
};
struct PromoteMember {
  std::string via;
  std::uint64_t id = 0;
};
struct UpdateMember {
  std::string via;
  std::uint64_t id = 0;
  std::string peer_url;
};
struct RemoveMember {
  Permit permit;
  AnyOf via;
};
struct MoveLeader {
  std::string via;
  std::uint64_t to = 0;
};

struct EnableDowngrade {
  std::string via;
  int minor = 0;
};
struct CancelDowngrade {
  std::string via;
};

struct Defragment {
  Permit permit;
};

struct Maintain {
  std::string via;
  Operation operation;
};

struct ApplyService {
  ServiceShape shape;
  bool exists = false;
};
struct ApplyPdb {
  int min_available = 0;
  bool exists = false;
  bool evicts_unready = false;
};
struct DeletePdb {
  std::string uid;
};

struct ApplyNetworkPolicy {
  std::string spec;  // JSON
  bool exists = false;
};

struct DeleteNetworkPolicy {
  std::string uid;
};

// The two that write a Secret fail if it has changed since it was observed.
struct SaveAuthority {
  enum class Change { None, Create, Introduce, Promote, Retire };
  Change change = Change::None;
  Duration validity{};
  bool owned = false;
  bool rsa = false;
};
struct IssueCertificate {
  std::string secret;
  bool for_peers = false;
  std::string common_name;
  std::vector<std::string> names;  // hosts and addresses; with none it is a client's
  Duration validity{};
  std::string request;
  Time state_since;
  bool rsa = false;
};
struct ApplyCertificate {
  std::string name;
  std::string spec;  // JSON
  bool exists = false;
};

struct SetCommonMetadata {
  enum class Kind { Pod, Pvc, Service, Pdb, NetworkPolicy, Secret, Certificate };
  Kind kind = Kind::Pod;
  std::string name;
  api::Metadata before;
  api::Metadata after;
};

struct EnableAuth {
  std::string via;
};
struct ChangeRootPassword {
  std::string via;
};
struct CopyRootPassword {};
struct CreateTokenKey {};
struct CreateStandbyPassword {
  bool owned = false;
};

using Action =
    std::variant<SaveState, CreatePod, CheckPod, CreatePreflightPod, SetLauncherConfig, RestartEtcd, SetEtcdCommand,
                 AdoptPod, MarkPod, DeletePod, CreatePvc, UpdatePvc, ExpandPvc, ReleasePvc, DeletePvc, AddMember,
                 PromoteMember, UpdateMember, RemoveMember, MoveLeader, EnableDowngrade, CancelDowngrade, Defragment,
                 Maintain, ApplyService, ApplyPdb, DeletePdb, ApplyNetworkPolicy, DeleteNetworkPolicy, SaveAuthority,
                 IssueCertificate, EnableAuth, ChangeRootPassword, CopyRootPassword, CreateTokenKey, ApplyCertificate,
                 SetCommonMetadata, CreateStandbyPassword>;

struct Event {
  std::string reason;
  std::string message;
  bool warning = false;

  bool operator==(const Event&) const = default;
};

struct Step {
  Action action;
  std::string reason;         // what and why, for a person
  std::vector<Event> events;  // emitted if it succeeds
};

}  // namespace etcdop::plan
