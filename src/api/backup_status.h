#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "api/condition.h"

// The status of an EtcdBackup and of an EtcdRestore. Times are to the second.
namespace etcdop::api {

// What the two have in common.
struct TransferStatus {
  std::optional<Phase> phase;  // none if it is new, or if coreos/etcd-operator wrote it
  bool succeeded = false;
  std::string reason;
  Conditions conditions;

  bool operator==(const TransferStatus&) const = default;
};

struct BackupStatus : TransferStatus {
  struct Snapshot {
    std::string object;
    std::int64_t size = 0;
    std::int64_t revision = 0;
    std::string sha256;
    std::optional<Duration> duration;

    bool operator==(const Snapshot&) const = default;
  };
  struct ChangeLog {
    std::string timeline;
    bool current = false;
    std::int64_t lag_seconds = 0;
    std::optional<Time> earlier_timelines_from;

    bool operator==(const ChangeLog&) const = default;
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

  bool operator==(const BackupStatus&) const = default;
};

struct RestoreStatus : TransferStatus {
  std::string object;  // these four say what is restored
  std::string sha256;
  std::int64_t revision = 0;
  std::optional<Time> time;
  std::string replaced_object;
  std::optional<Time> completion_time;
  std::string failed_spec_hash;

  // Nothing more will happen, unless the spec is edited or a repeat is approved.
  [[nodiscard]] bool is_over() const { return succeeded || phase == Phase::Failed || (!phase && !reason.empty()); }
};

BackupStatus read_backup_status(const Json& status);
RestoreStatus read_restore_status(const Json& status);
// `stored` is the object's present status.
Json to_json(const BackupStatus& status, const Json& stored, Time now);
Json to_json(const RestoreStatus& status, const Json& stored, Time now);

}  // namespace etcdop::api
