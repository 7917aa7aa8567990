#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/backup_source.h"
#include "api/backup_status.h"
#include "etcd/types.h"
#include "protocol/lineage.h"
#include "protocol/standby.h"
#include "store/config.h"

// What the operator asks of etcd-backup-worker, and what it hears back: one line of JSON each.
// The two come from one image, so this is no stored format.
namespace etcdop::protocol {

// A pod with the disk and the memory for one database. It has no credentials: a worker sends it all that it needs.
struct ScratchPod {
  std::string name;
  std::string address;
  int port = 0;
  std::string fingerprint;  // of its certificate
  std::string token;        // the pod knows only its SHA-256
};

// A namespace other than the operator's own.
struct Tenant {
  std::string name;
  std::string uid;                // only in the platform store, whose bucket is marked with it
  bool was_given_bucket = false;  // by the administrator, whoever has marked it
};

struct Location {
  store::Config store;
  std::string key;  // of one object, or of a series
  bool is_series = false;
  std::vector<std::string> keys;  // the first encrypts, and any may decrypt; empty means no encryption
  // The bucket is made on first use, so until then it counts as holding nothing.
  bool creates_bucket = false;
  // How far its change log is known to go, from an EtcdBackup's status.
  std::string reported_timeline;
  std::int64_t reported_revision = 0;
  Requester requester;
  std::optional<ScratchPod> holder;  // takes the place of `store`, for one object
  Tenant tenant;

  // One object in the same folder.
  [[nodiscard]] Location beside(const std::string& name) const {
    return at_key(key.substr(0, key.rfind('/') + 1) + name);
  }
  [[nodiscard]] Location at_key(std::string other) const {
    return {.store = store, .key = std::move(other), .keys = keys, .creates_bucket = creates_bucket, .tenant = tenant};
  }
};

using api::Point;

// An initial member's launcher.
struct Receiver {
  std::string name;
  std::string address;
  int port = 0;
  std::string fingerprint;
};

// How a survivor's launcher is asked for its database file.
struct HandoverClient {
  int port = 0;
  std::string token;
  std::string certificate;
  std::string key;
};

// Finds the latest state that can be restored, by names and labels alone.
struct Survey {
  bool opens = false;  // and sees whether the keys fit its snapshot
};

// Stores a snapshot, proves it and prunes.
struct Backup {
  std::vector<etcd::Target> members;
  Lineage lineage;  // with no cluster ID for an etcd that is not ours
  bool needs_quorum = true;
  bool restore_pending = false;
  bool compress = false;
  bool verify = false;
  api::Retention retention;
  std::string name;                 // of the EtcdBackup
  std::vector<std::string> others;  // the namespace's other EtcdBackups, which prune their own snapshots
};

// Ships every change until it is stopped or fails, and takes snapshots as it goes.
struct Follow {
  Backup snapshots;
  api::Schedule schedule;
  Duration timeout{};  // of one snapshot
  Duration max_lag = 1s;
  Duration check_interval = 2min;  // between two looks at what the store holds
};

// Finds or makes one object with a whole snapshot of `point`, and reads it through.
struct Inspect {
  Point point;
  bool settle_for_last_good = false;  // where the backup is damaged, take the last point before that
};

// Streams a snapshot to initial members.
struct Deliver {
  std::string sha256;
  std::vector<Receiver> receivers;
};

// Stores the data of a member that has no quorum.
struct Rescue {
  etcd::Target survivor;
  std::optional<HandoverClient> handover;  // without it, etcd is asked
  // A larger database is not stored, and then the outcome has only its size.
  std::optional<std::int64_t> most_bytes;
};

// Deletes one object.
struct Remove {};

// Finds the snapshot that a standby starts from. The outcome's `source_revision` is how far the store goes after it.
struct FindSeed {
  FollowedLine line;
  bool reads = false;  // the snapshot through
};

// Applies a source's revisions to a standby, until it is stopped or fails. It is Expired if the source does not go on
// from where the standby is, and Corrupt if the two differ.
struct Mirror {
  etcd::Target standby;              // its leader
  std::vector<etcd::Target> source;  // without these, the source is the task's location
  FollowedLine line;
  std::int64_t seed_revision = 0;
  bool drains = false;  // it succeeds once it has applied all that there is
};

// Leaves the answer in its scratch pod, as lines of protocol/answer.h.
struct Query {
  bool is_diff = false;
  etcd::KeyRange keys;
  Point from;
  Point to;
  std::vector<etcd::Target> members;  // to compare with, in place of `to`
  bool shows_values = false;
};

// Makes keys of a running cluster as they are in the location's snapshot. It can be run again after any failure.
struct RewriteKeys {
  etcd::KeyRange keys;
  std::string sha256;
  std::vector<etcd::Target> members;
  std::int64_t unchanged_since = 0;
};

struct Task {
  Location location;
  std::variant<Survey, Backup, Follow, Inspect, Deliver, Rescue, Remove, FindSeed, Mirror, Query, RewriteKeys> job;
  bool has_scratch_pods = false;  // or else a scratch etcd runs beside the worker

  [[nodiscard]] const Follow* follow() const { return std::get_if<Follow>(&job); }
  // Only for a Backup or a Follow.
  [[nodiscard]] const Backup& backup() const {
    return follow() != nullptr ? follow()->snapshots : std::get<Backup>(job);
  }
  // The other jobs read the latest state.
  [[nodiscard]] Inspect inspect() const {
    return std::holds_alternative<Inspect>(job) ? std::get<Inspect>(job) : Inspect{};
  }
};

struct Outcome {
  std::string key;        // empty if a Survey found nothing
  std::int64_t size = 0;  // as stored
  std::string sha256;     // of the plain snapshot
  std::int64_t revision = 0;
  int minor = 0;             // the oldest etcd that can open it, or 0 if that is not known
  std::string etcd_version;  // of the member that a Backup read
  // Whether that member serves v2 keys, which no snapshot holds. No value if it did not say.
  std::optional<bool> lacks_v2_keys;
  std::uint64_t cluster_id = 0;  // of the source; 0 for another tool's snapshot
  // The source's own. A snapshot shows less where the last revisions were deletes that have been compacted.
  std::int64_t source_revision = 0;
  std::optional<Time> time;         // unknown for a single object
  std::optional<Time> complete_to;  // it holds every write that was acknowledged before this
  bool log_ends_early = false;      // before the time that was asked for
  std::optional<Time> oldest;       // in the series
  std::optional<api::Verification> verified;
  Duration duration{};
  std::string damage;  // why an Inspect or a Survey settled for an earlier point
  // Neither undoes a Backup. For an Inspect, the first names a bad snapshot that the change log made up for.
  std::string verify_problem;
  std::string prune_problem;
  bool verify_unfinished = false;  // the problem says nothing about the snapshot
  Lineage lineage;                 // of a seed
  api::KeyCounts rewritten;
  std::string page;  // of a scratch etcd's keys
};

// How a Follow stands, once its timeline has a snapshot.
struct LogState {
  std::string timeline;
  std::string cause;                // why it began, unless it was carried on
  std::int64_t revision = 0;        // the last that is stored
  Time changed;                     // when that was received
  std::optional<Time> complete_to;  // every write acknowledged before this is stored
  bool idle = false;                // a member is being watched, and all that it has sent is stored
  std::int64_t from_revision = 0;
  Time from;
  std::vector<api::Extent> earlier;  // the other timelines of this cluster
  std::optional<Time> checked;       // when the store was last seen to hold an unbroken chain
  std::string damage;                // if it was seen not to
  std::string problem;               // with storing changes
  std::string snapshot_problem;
  std::optional<Outcome> snapshot;  // once for each; with no `sha256` if it was only found
};

struct Progress {
  api::Phase phase = api::Phase::Queued;
  std::int64_t bytes = 0;
  std::int64_t total = 0;  // 0 if unknown
  std::optional<LogState> log;
  // Asks for a scratch pod for a database of this size, which gets exactly one answer. Zero gives the pod back.
  std::optional<std::int64_t> scratch_bytes;
  std::optional<StandbyState> standby;
  // The new snapshot, before retention deletes others. It gets exactly one receipt, once the status offers them no
  // more.
  std::optional<Outcome> before_pruning;
};
using Reporter = std::function<void(const Progress&)>;

std::string encode(const Task& task);
Result<Task> decode_task(std::string_view line);

std::string encode(const Progress& progress);
std::string encode(const Result<Outcome>& outcome);
// Hands a line of progress to `report`, and returns nothing for it.
std::optional<Result<Outcome>> decode_answer(std::string_view line, const Reporter& report);

std::string encode(const Result<ScratchPod>& pod);
Result<ScratchPod> decode_scratch_pod(std::string_view line);

std::string encode_receipt(const Result<>& written);
// No value for any other line.
std::optional<Result<>> decode_receipt(std::string_view line);

}  // namespace etcdop::protocol
