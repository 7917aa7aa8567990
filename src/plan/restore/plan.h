#pragma once

#include "api/restore.h"
#include "plan/backup/transfer.h"
#include "plan/model/settings.h"

// An EtcdRestore. Until its request is on the cluster nothing has changed, and any setback starts it over: verify the
// backup, keep what is there, make the request. From then on the cluster's planner leads, and this one feeds the
// initial members until they serve. For a key prefix the cluster only remembers the request, and this one writes the
// keys. No I/O.
namespace etcdop::plan::restore {

// Reads the backup through, after any replay.
struct Verify {};
// Stores the cluster's present data, from any of `members` that still answers.
struct KeepPresentData {
  std::string name;
  std::string backup;  // the EtcdBackup whose store and key to use. Empty means those of the source
  std::vector<std::string> members;
};
// Finds the latest revision in the backup, which may be past the one that is restored.
struct Survey {};
// Fails if the cluster is another, or has another request, than was observed. No value withdraws the request.
struct SetRequest {
  std::optional<RestoreRequest> request;
};
// The cluster is born with its request, so it never serves an empty database.
struct CreateCluster {
  RestoreRequest request;
};
struct Deliver {
  std::string key;
};
// For a restore of a key prefix, through any of `members`.
struct RewriteKeys {
  RestoreRequest request;
  std::vector<std::string> members;
};
struct DeleteSelf {};
using Step = std::variant<Verify, KeepPresentData, Survey, SetRequest, CreateCluster, Deliver, DeleteSelf, RewriteKeys>;

struct Memory {
  // What has been found out on the way to a request.
  struct Attempt {
    std::optional<protocol::Outcome> verified;
    std::string kept_as;  // the name under which the present data has been dealt with
    protocol::Outcome kept;
    std::string kept_beside;
    std::optional<std::int64_t> latest_stored;
    std::optional<RestoreRequest::Keys> keys;
  };

  Time started;
  Attempt attempt;
  int failures = 0;  // in a row
  Time last_progress;
  bool was_taken_up = false;      // the cluster has been seen to begin on the request
  bool snapshot_is_gone = false;  // the one that the request names
};

// The EtcdCluster that the restore goes into.
struct Target {
  plan::Observed cluster;
  std::string waiting_for;          // in the words of its status
  bool other_restore_runs = false;  // the one whose request it has
  bool earlier_epoch_serves = false;
  std::string own_backup;  // an EtcdBackup of it that has worked, if there is one
  std::string own_bucket;
};

struct Observed {
  std::string name;
  std::string namespace_name;
  std::string uid;
  Time created;
  bool deleting = false;
  std::string approval;
  api::RestoreSpec spec;
  std::string spec_hash;
  api::Findings findings;
  api::RestoreStatus status;
  Memory memory;
  std::optional<Done<Step>> done;

  Result<Target> target;           // NotFound if there is none
  Result<std::string> bucket;      // or why the store cannot be reached
  bool backup_is_missing = false;  // the EtcdBackup that the spec names
};

using Plan = TransferPlan<api::RestoreStatus, Memory, Step>;

Plan make_plan(const Observed& observed, const Settings& settings, Time now);

}  // namespace etcdop::plan::restore
