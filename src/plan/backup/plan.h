#pragma once

#include "plan/backup/transfer.h"

// When an EtcdBackup takes a snapshot, and what its status says. No I/O.
namespace etcdop::plan::backup {

enum class Step {
  Survey,  // find the newest snapshot in the store
  TakeSnapshot,
  Check,            // see that the store still holds what the status says, and that it opens
  FollowLog,        // it ends well only if the members or the credentials have changed
  RemoveFinalizer,  // which coreos/etcd-operator put on periodic backups, and nothing else would remove
};

struct Memory {
  bool surveyed = false;
  std::optional<Time> last_run;
  int failures = 0;  // in a row
  Time next_check;
  Time damaged;   // when the store was last found to be
  Time repaired;  // when that last called for a snapshot
  Time failing_since;
  std::string warned_of;
  // Of a continuous backup.
  std::optional<protocol::LogState> log;
  bool following = false;
  Time published;
};

struct Observed {
  api::BackupSpec spec;
  api::Findings findings;
  Time created;
  bool deleting = false;
  api::BackupStatus status;
  Memory memory;
  std::optional<Done<Step>> done;
  std::uint64_t cluster_id = 0;  // of the EtcdCluster, for a periodic backup of one
  std::string name;
  std::string namespace_name;
  std::string approval;
};

using Plan = TransferPlan<api::BackupStatus, Memory, Step>;

Plan make_plan(const Observed& observed, Time now);
// While FollowLog is under way, for each report of its worker.
Plan hear(const Observed& observed, const protocol::LogState& log, const std::string& bucket, Time now);

// Retention is about to delete older snapshots, so the status must stop naming them.
void note_pruning(const api::BackupSpec& spec, const protocol::Outcome& newest, const std::string& bucket,
                  api::BackupStatus& status);

// A snapshot may take hours, so the store is checked meanwhile too.
bool check_is_due(const api::BackupStatus& status, const Memory& memory, Time now);
Plan hear_check(const Observed& observed, const Result<protocol::Outcome>& outcome, Time now);

// How far back the writes go that may not be in the store.
Duration lag_of(const Observed& observed, const Plan& plan, Time now);

}  // namespace etcdop::plan::backup
