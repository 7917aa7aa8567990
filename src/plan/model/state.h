#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/cluster.h"
#include "api/cluster_status.h"
#include "plan/model/databases.h"
#include "plan/model/held_edits.h"
#include "plan/model/standby.h"
#include "plan/model/tasks.h"
#include "protocol/launcher.h"

// The cluster state: all that is stored from one reconcile to the next.
namespace etcdop::plan {

using api::Condition;
using api::Reason;
using Type = api::ConditionType;

// The Secrets that a pod mounts. An empty name means plaintext.
struct TlsWiring {
  api::StaticTls secrets;
  bool peer_https = false;  // while peer TLS is turned on or off, members have its Secret and listen without it
  bool without_client_certificates = false;

  bool operator==(const TlsWiring&) const = default;
  [[nodiscard]] bool client_https() const { return !secrets.server_secret.empty(); }
  [[nodiscard]] bool any() const { return client_https() || !secrets.peer_secret.empty(); }
};

// What a member's pod and PVC are built from, apart from the image.
struct Template {
  api::PodPolicy pod;
  TlsWiring tls;
  std::vector<std::string> advertise_client_urls;
  // A move to another registry takes a new pod, since the init container's image and the pull secrets move too.
  std::string registry;

  bool operator==(const Template&) const = default;
  // Hashes of what the user asked for, never of the pod that this release builds, so a new operator rolls nothing.
  [[nodiscard]] std::string pod_id() const;  // leaves out the PVC's spec
  [[nodiscard]] std::string id() const;
};

struct MemberSpec {
  std::string template_id;
  std::string pod_id;
  api::Version version;
  std::string image;

  bool operator==(const MemberSpec&) const = default;
  [[nodiscard]] bool runs_as(const MemberSpec& other) const {
    return pod_id == other.pod_id && version == other.version && image == other.image;
  }
};

struct Member {
  enum class Entry { Join, Bootstrap };
  // It has no start token, so it has never run.
  struct Planned {
    Entry entry;
    bool operator==(const Planned&) const = default;
  };
  // One launcher may start it on an empty volume. It is starting, or catching up as a learner.
  struct StartAuthorized {
    Entry entry;
    std::string nonce;
    bool operator==(const StartAuthorized&) const = default;
  };
  // A quorum has counted it as a voter. An initial member that was late keeps its start token until it is seen to run.
  struct Active {
    std::string nonce;
    bool operator==(const Active&) const = default;
  };
  using Membership = std::variant<Planned, StartAuthorized, Active>;

  std::string name;
  std::string peer_url;
  Membership membership;
  std::uint64_t id = 0;
  // A pod that has to be made again is made from this. Only a rollout changes it.
  MemberSpec spec;
  Time since;                          // when it was planned
  std::optional<Time> missing_since;   // counts only while the others have a quorum
  std::optional<Time> isolated_since;  // its etcd runs, with no leader and no quorum
  bool inherited = false;              // coreos/etcd-operator made it

  bool operator==(const Member&) const = default;
  [[nodiscard]] bool active() const { return std::holds_alternative<Active>(membership); }
  [[nodiscard]] bool joining() const { return enters_by(Entry::Join); }
  [[nodiscard]] bool initial() const { return enters_by(Entry::Bootstrap); }
  [[nodiscard]] bool may_have_run() const { return !std::holds_alternative<Planned>(membership); }
  [[nodiscard]] bool enters_by(Entry entry) const;
  // Of its start token. Empty if it has none.
  [[nodiscard]] const std::string& nonce() const;
  void authorize(std::string nonce);
  // For a start token that has been used, or handed back.
  void revoke();
};

// The last change of etcd's minor version.
struct MinorChange {
  int cleared = 0;  // the minor for which all has been prepared; 0 once that is called off
  Time time;
  bool logins_unchecked = false;  // it may have left members with empty passwords
  std::string snapshot;           // the object that holds the data from before it

  bool operator==(const MinorChange&) const = default;
};

// The source of a recovery that had none.
inline constexpr char kEmptySource[] = "empty";

// A snapshot or a PVC that is kept in case a restore, a recovery or a change of minor was a mistake.
struct SafetyCopy {
  std::string snapshot;  // "bucket/key"; empty for a PVC
  std::string pvc;
  std::uint64_t cluster_id = 0;
  std::int64_t revision = 0;  // that a backup must reach before this may go
  Time since;
  std::optional<Time> expires;  // for a standby's own PVC, which goes once the cluster itself has reached `revision`

  bool operator==(const SafetyCopy&) const = default;
};

// PVCs may have been taken back to an earlier moment. So a revived cluster gets no clients until it has shown that it
// is as far as its backup.
struct BackupComparison {
  std::int64_t backup_revision = 0;
  std::int64_t found_revision = 0;  // once a quorum has been seen to be behind. Leases that expire would hide that

  bool operator==(const BackupComparison&) const = default;
};

// What a spec gets where it says nothing. These are on for a new cluster, and off for one that an earlier release or
// coreos/etcd-operator made, whose pods and clients must not be disturbed.
struct Defaults {
  bool fitted_quota = false;
  bool network_policy = false;
  bool metrics = false;
  bool signed_tokens = false;  // only if it is made with auth

  bool operator==(const Defaults&) const = default;
};

struct ClusterState;

// What a recovered epoch starts from, and how far it has come with that.
struct Origin {
  struct Delivering {
    // At most one: the state to go back to, if the copy vanishes before an initial member has started.
    std::vector<ClusterState> replaced;
    bool operator==(const Delivering&) const;
  };
  // The copy has vanished, and there is no earlier state. The backup is searched again.
  struct Vanished {
    bool operator==(const Vanished&) const = default;
  };
  struct Served {
    bool operator==(const Served&) const = default;
  };

  Copy copy;
  std::variant<Delivering, Vanished, Served> progress;

  bool operator==(const Origin&) const = default;
  [[nodiscard]] bool served() const { return std::holds_alternative<Served>(progress); }
};

// Kept in an annotation on the EtcdCluster, and written before any action that depends on it.
struct ClusterState {
  std::string owner_uid;  // a state that was copied from another object is void
  int epoch = 1;
  std::string token;
  std::uint64_t cluster_id = 0;
  int cluster_minor = 0;
  api::Version settled_version;  // the last that all members ran
  std::vector<Member> members;
  std::string initial_cluster;  // their --initial-cluster, from the first start token on
  std::map<std::string, Template> templates;
  api::ClusterSpec spec;  // the last valid one

  int failed_joins = 0;
  Time next_join;
  std::optional<api::Problem> join_problem;  // of the last of those
  std::string left_first_for;                // the template for which a member has left before its replacement came

  MinorChange minor_change;
  std::int64_t first_revision = 0;                            // of an epoch that started from a snapshot
  std::optional<protocol::RestoreSnapshot> restore_snapshot;  // while bootstrapping from a snapshot
  std::vector<std::string> restores;
  std::vector<protocol::Ancestor> ancestors;
  std::optional<api::Recovery> last_recovery;
  std::optional<Incident> incident;
  std::optional<Origin> origin;
  std::optional<BackupComparison> comparison;
  std::vector<SafetyCopy> safety_copies;  // the oldest first
  std::optional<Standby> standby;
  std::optional<FormerSource> former_source;

  std::optional<Adoption> adoption;
  MaintenanceLog maintenance;
  Defaults defaults;

  bool operator==(const ClusterState&) const = default;
  Member& member(const std::string& name);
  // A quorum is lost, or the epoch that follows does not serve yet.
  [[nodiscard]] bool recovering() const { return incident || (origin && !origin->served()); }
  // A revision that this epoch has reached, even if no member can be asked. Release 0.10 kept no `first_revision`.
  [[nodiscard]] std::int64_t least_revision() const;
};

// Kept on each pod and PVC, so that the cluster state can be rebuilt from those alone.
struct MemberMetadata {
  int epoch = 1;
  std::string token;
  std::string peer_url;
  MemberSpec spec;
  std::vector<std::string> restores;
  std::vector<protocol::Ancestor> ancestors;
  // On PVCs only; a pod's launcher config has the same.
  bool may_have_run = false;
  std::uint64_t cluster_id = 0;
  int cluster_minor = 0;
  std::string pvc_shape;

  bool inherited = false;  // as in Member
  Defaults defaults;
  std::optional<protocol::StandbyConfig> standby;  // on PVCs only

  bool operator==(const MemberMetadata&) const = default;
};

// Put on an EtcdCluster by an EtcdRestore, once the backup is verified and the present data can be got back.
struct RestoreRequest {
  std::string id;  // one that the state lists is not carried out again
  std::string name;
  protocol::RestoreSnapshot restore_snapshot;
  // With these any operator can carry the restore on.
  std::string restore_uid;
  std::string key;       // of the object that was verified, so that "the latest" cannot change meanwhile
  std::string replaced;  // the key of the snapshot of what was there before, if there is one
  std::int64_t revision = 0;
  std::optional<Time> time;      // of the state, if it is known
  std::uint64_t cluster_id = 0;  // that the state is of
  std::string replaced_backup;   // the EtcdBackup that `replaced` is stored beside; empty means beside `key`
  std::string replaced_bucket;
  std::uint64_t replaced_cluster_id = 0;

  // For a restore of some keys. The cluster then only remembers it, and `restore_snapshot` is empty.
  struct Keys {
    std::string sha256;
    std::uint64_t cluster_id = 0;  // that they are written to
    std::int64_t unchanged_since = 0;
    bool operator==(const Keys&) const = default;
  };
  std::optional<Keys> keys;

  bool operator==(const RestoreRequest&) const = default;
};

std::string encode(const ClusterState& state);
std::string encode(const MemberMetadata& metadata);
std::string encode(const RestoreRequest& request);
// The whole state of an ExternalEtcd.
std::string encode(const MaintenanceLog& log);
Result<ClusterState> decode_cluster_state(std::string_view text);
Result<MemberMetadata> decode_member_metadata(std::string_view text);
Result<RestoreRequest> decode_restore_request(std::string_view text);
Result<MaintenanceLog> decode_maintenance_log(std::string_view text);

}  // namespace etcdop::plan
