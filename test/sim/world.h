#pragma once

#include <format>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/backup_status.h"
#include "api/restore.h"
#include "plan/plan.h"
#include "sim/certificates.h"
#include "sim/dice.h"
#include "sim/excuses.h"
#include "sim/store.h"

// The true state of Kubernetes, the launchers and etcd. The planner sees it only through sim/operator.h.
namespace etcdop::sim {

using api::Reason;
using plan::Type;

inline constexpr char kClusterName[] = "c";

// Words in a spec that the model gives a meaning.
inline constexpr char kMissingImage[] = "missing";
inline constexpr char kCrashingImage[] = "crashing";
inline constexpr char kCrashingVariable[] = "CRASH";
inline constexpr char kNoSuchNode[] = "nowhere";
inline constexpr char kRefusedAccount[] = "refused";
inline constexpr char kStuckSidecar[] = "stuck";
inline constexpr char kLocalClass[] = "local";

struct Peer {
  std::uint64_t id = 0;
  std::string name;
  std::string url;
  bool learner = false;

  bool operator==(const Peer&) const = default;
};

// The log of a cluster that began as a standby.
struct StandbyLog {
  std::uint64_t source_id = 0;
  std::vector<std::int64_t> revisions;  // after each number of entries, until the promotion
  std::int64_t applied = 0;             // by the worker; the next entry has it
  bool has_diverged = false;
  std::optional<int> promoted_at;  // the length of the log when the first member promoted its data
};

// What a standby follows.
struct Source {
  protocol::Lineage lineage;
  std::int64_t revision = 0;
  std::int64_t log_from = 0;  // a standby that is behind this needs a new seed
  bool down = false;
  bool writes = true;
  std::int64_t owed = 0;              // its revision when the user last asked for a promotion
  bool worker_lacks_member = false;   // that, and not the source, is what last held the worker up
  std::set<std::uint64_t> unrelated;  // each cluster ID that descends from no earlier one
};

// One raft group. Its log never forks, so a length says which writes a disk holds.
struct Cluster {
  std::uint64_t id = 0;
  std::string token;
  std::string object_uid;  // of the EtcdCluster under which it was bootstrapped
  std::vector<Peer> peers;
  std::set<std::uint64_t> started;  // the IDs that have ever had a log
  std::uint64_t leader = 0;
  int committed = 0;
  int minor = 0;
  int downgrade_to = 0;  // while etcd's downgrade is enabled
  std::int64_t first_revision = 0;
  std::string restored_from;       // the SHA-256 of a snapshot
  std::vector<Time> acknowledged;  // when each of the `committed` writes was
  Time last_visible_write;         // by a quorum of pods that Kubernetes still had
  bool is_copy = false;            // it runs in another namespace, and this one has only copies of its volumes
  std::optional<StandbyLog> standby;

  [[nodiscard]] bool is_standby() const { return standby && !standby->promoted_at; }
  [[nodiscard]] Snapshot snapshot_at(int index) const;
  [[nodiscard]] const Peer* peer(std::uint64_t peer_id) const;
  [[nodiscard]] const Peer* peer(const std::string& name) const;
  [[nodiscard]] int voters() const;
};

struct Disk {
  Cluster* cluster = nullptr;  // null while there is no log
  std::uint64_t member_id = 0;
  int index = 0;
  std::vector<Peer> peers;  // as of `index`
  int storage_minor = 0;    // the stamp on its database, which only 3.6 and later write
  bool damaged = false;
  bool foreign = false;
  bool is_of_standby = false;         // its data has not been promoted
  bool has_missed_promotion = false;  // and never can be, since it had stopped elsewhere

  [[nodiscard]] bool intact() const { return cluster != nullptr && !damaged; }
};

struct Launcher {
  protocol::EtcdCommand command;
  protocol::LauncherConfig config;  // as the kubelet last projected them
  protocol::LauncherStatus launcher_status;
  bool has_lock = false;
  bool etcd_runs = false;
  bool published = false;  // etcd opens its client port only once it has been in touch with a quorum
  Time started;
  Time next_start;
  std::optional<Time> terminated;
  Time last_asked;
  std::string unpacked_for;  // a snapshot, and a list of initial members
};

struct Pod : plan::Pod {
  std::string owner_uid;
  plan::Template from;
  bool in_api = true;  // a pod that is deleted by force runs on until its kubelet hears of it
  bool evicted = false;
  bool proxy_is_stuck = false;  // a sidecar that was injected
  bool config_changed = false;
  Time grace_ends;
  std::shared_ptr<Disk> disk;
  std::optional<Launcher> launcher;
  PodCertificates certificates;

  [[nodiscard]] bool runs_etcd() const { return launcher && launcher->etcd_runs; }
};

struct Pvc : plan::Pvc {
  std::string owner_uid;
  bool released = false;
  std::string node;  // of a local volume
  std::shared_ptr<Disk> disk = std::make_shared<Disk>();
};

struct Pdb : plan::Pdb {
  std::string owner_uid;
  std::vector<std::string> healthy;  // the pods that it has counted
  int desired = 0;
};

struct Service {
  plan::ServiceShape shape;
  std::string owner_uid;
};

struct Node {
  enum class State { Up, Off, Unplugged };
  State state = State::Up;
  Time down_since;
  bool cordoned = false;
};

// The EtcdCluster.
struct Object {
  std::string uid;
  int version = 0;
  api::ClusterSpec spec;
  api::Findings findings;
  std::optional<plan::ClusterState> state;
  std::optional<plan::RestoreRequest> restore;
  std::string approval;
  api::ClusterStatus status;
};

// The EtcdRestore. What it restores is the object that has its UID for a key.
struct Restore {
  std::string uid;
  bool of_latest = false;  // then that object is made from the EtcdBackup's path
  api::RestoreStatus status;
};

struct World {
  World(std::uint64_t seed, bool tracing) : dice(seed), luck(~seed), tracing(tracing) {}

  Dice dice;
  Dice luck;  // for recoveries, so that a history without one does not depend on how they go
  Time now = Time(21'000 * 24h);
  std::string namespace_name = "n";

  std::optional<Object> object;
  std::optional<Restore> restore;
  std::map<std::string, Node> nodes;
  std::list<Pod> pods;
  std::list<Pvc> pvcs;
  std::optional<plan::PreflightPod> preflight;
  std::optional<Pdb> pdb;
  std::vector<Service> services;
  std::map<std::string, Secret> secrets;
  std::optional<AuthoritySecret> authority;
  std::set<std::string> sudden_cas;  // those that signed a certificate before any member could have trusted them
  std::list<Cluster> clusters;
  Store store;
  std::optional<Source> source;
  bool has_standby_password = false;
  // By an epoch's token: the cluster IDs whose place it has taken.
  std::map<std::string, std::set<std::uint64_t>> replaced;
  std::set<std::string> started_epochs;  // by their tokens
  std::set<std::string> chosen;          // the snapshots of other namespaces that it may serve

  // Whatever can happen does so in a step with this chance, which is what interleaves things.
  int pace = 100;
  bool busy = false;  // something could have happened in the last step
  int mishaps = 0;
  std::function<void()> before_mishap;
  std::set<std::string> taken_away;  // the voters that the operator has restarted, until they are back
  Excuses excuses;

  bool tracing;
  std::vector<std::string> trace;
  std::string violation;  // the first

  // Lets Kubernetes, the launchers and etcd each move once.
  void step();
  // Call when something can happen: tells whether it does now.
  bool due();
  // Call just before something takes a member away unasked, which no operator or PDB could have prevented.
  void mishap();
  void excuse(Excuse excuse);
  // One that shares nothing with this.
  [[nodiscard]] World copy() const;
  std::string new_uid();

  Pod* pod(const std::string& name);
  Pvc* pvc(const std::string& name);
  [[nodiscard]] bool reachable(const Pod& pod) const;
  // The pod in which this member's etcd runs and can be reached, if any.
  Pod* process_of(const Cluster& cluster, std::uint64_t id);
  // The same, if it also has a connection to the leader or there is none.
  Pod* in_touch(const Cluster& cluster, std::uint64_t id);
  // The one that the state speaks of, unless a later epoch runs. Without a cluster state, the newest.
  Cluster* current_cluster();

  template <typename... Arguments>
  void note(std::format_string<const Arguments&...> format, const Arguments&... arguments) {
    if (tracing) add_to_trace(format.get(), std::make_format_args(arguments...));
  }
  void violate(const std::string& what);

 private:
  void add_to_trace(std::string_view format, std::format_args arguments);

  int uids_ = 0;
};

plan::Owner owner_of(const std::string& owner_uid, const std::string& object_uid);

constexpr int majority_of(int voters) { return voters / 2 + 1; }

}  // namespace etcdop::sim
