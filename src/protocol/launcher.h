#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/version.h"
#include "base/result.h"
#include "base/time.h"

// What the operator and a member's launcher tell each other. Pods outlive the operator that made them, so each side
// ignores fields that it does not know, and a change of meaning needs a new `version`.
//
// The launcher config is an annotation on the pod, which the kubelet projects into a file: only someone who may patch
// the pod can change it. The kubelet takes up to a second for that, so the operator that made the pod also posts a
// config with a start token, under its signature. The launcher status is served over HTTP, and holds no secret.
namespace etcdop::protocol {

inline constexpr char kStatusPath[] = "/v1/report";
inline constexpr char kReadyPath[] = "/ready";
inline constexpr char kConfigPath[] = "/v1/orders";
inline constexpr char kSignerVariable[] = "LAUNCHER_SIGNER";  // the public key that a posted config must be signed with

// Paths in a member's pod.
inline constexpr char kVolumePath[] = "/var/etcd";
inline constexpr char kLauncherFolder[] = "/launcher";
inline constexpr char kLauncherConfigFolder[] = "/etc/etcd-orders";
inline constexpr char kRootSecretFolder[] = "/etc/etcd-root";  // only in the init container of a restore
inline constexpr char kTlsInUseFolder[] = "/etc/etcdtls/in-use";
inline constexpr char kPeerSecretFolder[] = "/etc/etcdtls/member/peer-tls";
inline constexpr char kServerSecretFolder[] = "/etc/etcdtls/member/server-tls";
inline constexpr char kOperatorSecretFolder[] = "/etc/etcdtls/operator/etcd-tls";

// What the etcd container is meant to run. It comes as an environment variable, which the kubelet fills in when it
// starts the container, so it always fits the image, also when that is patched in place.
struct EtcdCommand {
  std::string image;
  api::Version version;
  std::vector<std::string> flags;  // those that depend on the version

  bool operator==(const EtcdCommand&) const = default;
};

// One-time permission to start etcd on an empty volume.
struct StartToken {
  enum class Kind { Bootstrap, Join, Restore };
  Kind kind = Kind::Join;
  std::string nonce;  // from the launcher's status, so that no later launcher can use this
  std::string initial_cluster;

  bool operator==(const StartToken&) const = default;
};

// The snapshot that the initial members of an epoch start from.
struct RestoreSnapshot {
  std::string sha256;
  std::int64_t revision_bump = 0;
  std::int64_t first_revision = 0;  // that the bump leads to. The raft index starts there too
  int minor = 0;                    // the oldest etcd that can open it, or 0 if that is not known

  bool operator==(const RestoreSnapshot&) const = default;
};
// For base/codec.h.
void fields(auto& io, RestoreSnapshot& snapshot) {
  io("sha256", snapshot.sha256)("revisionBump", snapshot.revision_bump);
  io("firstRevision", snapshot.first_revision)("etcdMinor", snapshot.minor);
}

// Permission to send etcd's database file to the holder of one key, while there is no quorum.
struct HandoverConfig {
  std::string fingerprint;  // of that key's certificate
  std::string token;        // by which the holder knows the launcher

  bool operator==(const HandoverConfig&) const = default;
};

struct TlsConfig {
  // PEM certificates of the CAs that each port trusts, sorted. etcd reads them only when it starts.
  std::vector<std::string> peer_trust;
  std::vector<std::string> client_trust;
  // The hash of the mounted certificates and keys once the operator has checked them. The launcher loads no others.
  std::string approved;

  // The launcher restarts etcd when this changes.
  std::string start_id;

  bool operator==(const TlsConfig&) const = default;
};

// How etcd keeps within its volume. Each is for its next start, and zero leaves etcd's own default.
struct SpaceConfig {
  std::int64_t quota = 0;
  std::int64_t snapshot_count = 0;
  std::int64_t most_wal_files = 0;  // beyond these, the launcher deletes those that etcd has finished with

  bool operator==(const SpaceConfig&) const = default;
};

// How far the database of a standby's member had come when its etcd stopped.
struct StopPoint {
  std::int64_t revision = 0;
  std::uint64_t raft_index = 0;
  std::uint64_t hash = 0;  // of all that a promotion changes

  bool operator==(const StopPoint&) const = default;
};

// Each member changes its own database, so all must start from the same. One that has another hash, or has applied
// raft entries beyond this index, has missed the promotion.
struct Promotion {
  StopPoint from;
  std::int64_t first_revision = 0;

  bool operator==(const Promotion&) const = default;
};

struct StandbyConfig {
  bool stop = false;  // and say where
  std::optional<Promotion> promotion;

  bool operator==(const StandbyConfig&) const = default;
  [[nodiscard]] bool follows() const { return !stop && !promotion; }
};
// For base/codec.h.
void fields(auto& io, StopPoint& at) { io("revision", at.revision)("raftIndex", at.raft_index)("hash", at.hash); }
void fields(auto& io, Promotion& promotion) { io("from", promotion.from)("firstRevision", promotion.first_revision); }
void fields(auto& io, StandbyConfig& standby) { io("stop", standby.stop)("promotion", standby.promotion); }

struct LauncherConfig {
  std::optional<StartToken> start_token;
  std::optional<RestoreSnapshot> restore_snapshot;
  std::string restore_members;  // the initial members, as for --initial-cluster
  std::uint64_t cluster_id = 0;
  // Members' hosts and addresses. They bridge the time for which DNS may cache an old answer, and then lapse, so
  // that they cannot mislead a member while the operator is away.
  std::map<std::string, std::string> addresses;
  Time addresses_until;
  // This pod has the only copy of the data: when told to stop, keep serving until it has been moved, or until the
  // operator has stopped asking for the launcher status.
  bool hold = false;
  HandoverConfig handover;
  TlsConfig tls;
  // Sending the config again makes the kubelet refresh the pod's mounts, which it otherwise does once a minute.
  Time sent;
  // coreos/etcd-operator made the volume, so the data on it is this member's although nothing there says so.
  bool inherited = false;
  SpaceConfig space;
  bool restart_for_quota = false;  // if etcd runs with another
  std::optional<StandbyConfig> standby;

  bool operator==(const LauncherConfig&) const = default;
};

// Then the member's volume is a copy. Its etcd would join the cluster that it was copied from, as one of its members.
bool is_of_other_namespace(std::string_view peer_url, std::string_view namespace_name);

struct LauncherStatus {
  enum class State {
    Empty,     // no data: waiting for a start token
    Running,   // etcd is running, though it may still be loading
    Crashing,  // etcd keeps exiting
    Damaged,   // etcd keeps exiting because of its files
    Foreign,   // the volume holds another member's data
    Unusable,  // etcd cannot be started in this pod at all
  };
  std::string pod_uid;
  State state = State::Empty;
  std::string problem;
  std::string nonce;           // while Empty and ready for a start token
  std::string returned_nonce;  // of a start token under which etcd exited before it could take part in anything
  std::string image;           // from the EtcdCommand that it was started with
  api::Version version;
  bool steady = false;     // etcd has been running for some seconds
  bool answering = false;  // its client port does
  bool serving = false;    // as a voter with a leader
  bool defragmenting = false;
  std::optional<bool> unhealthy;    // it serves, and yet its /health fails or hangs. No value if that is never asked
  std::int64_t db_size_in_use = 0;  // from etcd 3.4
  int data_minor = 0;               // the cluster version in its database, while etcd does not start on that
  std::string unresolved_host;
  std::vector<std::string> voters;  // as its etcd knows them, while it does not serve
  std::string unpacked_sha256;      // of the snapshot that is unpacked and ready for a Restore start token
  std::string tls_in_use;           // as TlsConfig::approved
  std::string start_id;
  std::uint64_t config_hash = 0;         // the stable_hash of the launcher config that it has
  std::int64_t quota = 0;                // from the launcher config that etcd was started under
  bool unused = false;                   // etcd has had its first start on this volume, and has never answered a client
  std::string peer_error;                // what etcd last logged about its peers, while it does not serve
  std::optional<Time> out_of_memory_at;  // when the kernel last killed etcd for that
  std::optional<Time> time;              // by the clock of its node
  std::optional<StopPoint> stopped_at;   // while it is told to stop as a standby
  bool standby = false;                  // etcd was last started as a standby, or has yet to be started for a promotion

  bool operator==(const LauncherStatus&) const = default;
};

// Whether `config` has the launcher restart the etcd that `status` is of.
inline bool is_told_to_restart(const LauncherStatus& status, const LauncherConfig& config) {
  return status.start_id != config.tls.start_id || (config.restart_for_quota && status.quota != config.space.quota);
}

// A certificate and its key as etcd gets them: in one file, without the indentation that Go refuses.
// TlsConfig::approved has the first digits of this file's SHA-256 for the peer, server and operator Secrets, in turn.
inline constexpr std::size_t kApprovedDigits = 16;
std::string pem_file(std::string_view certificate, std::string_view key);

std::string encode(const EtcdCommand& command);
std::string encode(const LauncherConfig& config);
std::string encode(const LauncherStatus& status);
Result<EtcdCommand> decode_etcd_command(std::string_view text);
Result<LauncherConfig> decode_launcher_config(std::string_view text);
Result<LauncherStatus> decode_launcher_status(std::string_view text);

}  // namespace etcdop::protocol
