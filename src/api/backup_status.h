#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/condition.h"

// The status of an EtcdBackup, an EtcdRestore and an EtcdQuery. Times are to the second.
namespace etcdop::api {

// What they have in common.
struct TransferStatus {
  std::optional<Phase> phase;  // none if it is new, or if coreos/etcd-operator wrote it
  bool succeeded = false;
  std::string reason;
  Conditions conditions;

  bool operator==(const TransferStatus&) const = default;
};

// The ends of a timeline of a change log.
struct Extent {
  std::uint64_t cluster_id = 0;
  Time from;
  std::int64_t from_revision = 0;
  Time to;
  std::int64_t to_revision = 0;

  bool operator==(const Extent&) const = default;
};

// A backup has been restored on trial.
struct Verification {
  Time time;
  std::int64_t revision = 0;
  std::int64_t keys = 0;
  std::int64_t seconds = 0;  // until an etcd served it

  bool operator==(const Verification&) const = default;
};

// What a restore of a key prefix has done.
struct KeyCounts {
  std::int64_t put = 0;
  std::int64_t deleted = 0;
  std::int64_t with_lease = 0;  // of those that were put
  std::int64_t conflicts = 0;   // left alone, since they had changed meanwhile

  bool operator==(const KeyCounts&) const = default;
};

// For base/codec.h.
void fields(auto& io, KeyCounts& keys) {
  io("put", keys.put)("deleted", keys.deleted)("withLease", keys.with_lease)("conflicts", keys.conflicts);
}
void fields(auto& io, Extent& extent) {
  io("clusterID", extent.cluster_id)("from", extent.from)("fromRevision", extent.from_revision);
  io("to", extent.to)("toRevision", extent.to_revision);
}
void fields(auto& io, Verification& last) {
  io("time", last.time)("revision", last.revision)("keys", last.keys)("seconds", last.seconds);
}

struct BackupStatus : TransferStatus {
  struct Snapshot {
    std::string object;
    std::int64_t size = 0;
    std::int64_t revision = 0;
    std::string sha256;
    std::optional<Duration> duration;
    std::uint64_t cluster_id = 0;

    bool operator==(const Snapshot&) const = default;
  };
  struct ChangeLog {
    std::string timeline;
    bool current = false;
    std::int64_t lag_seconds = 0;
    std::optional<Time> earlier_timelines_from;
    std::vector<Extent> earlier_timelines;

    bool operator==(const ChangeLog&) const = default;
  };

  // It outlasts the field in the spec, until the user consents to plaintext.
  struct Encryption {
    std::string secret;
    Time since;

    bool operator==(const Encryption&) const = default;
  };

  std::string etcd_version;
  std::int64_t etcd_revision = 0;
  std::optional<Time> last_success;
  Snapshot last_snapshot;
  std::optional<Time> restorable_from;
  std::int64_t restorable_from_revision = 0;
  std::optional<Time> restorable_to;
  std::int64_t restorable_revision = 0;
  std::optional<ChangeLog> change_log;
  std::optional<Time> next_run;
  std::optional<Verification> last_verified;
  std::optional<Time> last_checked;  // when the store was last seen to hold what is reported
  Encryption encryption;

  bool operator==(const BackupStatus&) const = default;
};

struct RestoreStatus : TransferStatus {
  std::string object;  // these four say what is restored
  std::string sha256;
  std::int64_t revision = 0;
  std::optional<Time> time;
  std::string replaced_object;
  std::string replaced_backup;  // the EtcdBackup whose store and key that has, if not the source's
  std::optional<Time> start_time;
  std::optional<Time> completion_time;
  std::string failed_spec_hash;
  std::int64_t unchanged_since = 0;  // these two with a key prefix
  std::optional<KeyCounts> keys;

  // Nothing more will happen, unless the spec is edited or a repeat is approved.
  [[nodiscard]] bool is_over() const {
    return succeeded || phase == Phase::Failed || phase == Phase::AlreadyDone || (!phase && !reason.empty());
  }
};

struct QueryStatus : TransferStatus {
  std::string pod;  // that holds the answer
  std::string fingerprint;
};

BackupStatus read_backup_status(const Json& status);
RestoreStatus read_restore_status(const Json& status);
QueryStatus read_query_status(const Json& status);
// `stored` is the object's present status.
Json to_json(const BackupStatus& status, const Json& stored, Time now);
Json to_json(const RestoreStatus& status, const Json& stored, Time now);
Json to_json(const QueryStatus& status, const Json& stored, Time now);

}  // namespace etcdop::api
