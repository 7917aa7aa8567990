#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/launcher_protocol.h"

// What is left of a cluster's data when its quorum is gone, and how the planner finds that out.
namespace etcdop::plan {

// A whole snapshot, kept apart from the members.
struct Copy {
  enum class Place {
    Backup,    // the store of `recovery.backup`
    Platform,  // the platform store
    Scratch,   // the operator's own disk, which goes with its pod
  };
  Place place = Place::Backup;
  std::string key;       // empty if a survey found nothing
  std::string survivor;  // the member that it came from; empty for a backup
  std::uint64_t cluster_id = 0;
  std::int64_t revision = 0;
  std::optional<Time> time;  // a backup holds every write from before this

  bool operator==(const Copy&) const = default;
};

// A quorum was seen at this revision.
struct QuorumSample {
  Time time;
  std::int64_t revision = 0;

  bool operator==(const QuorumSample&) const = default;
};

// One loss of the quorum, until it returns or a new epoch begins.
struct Incident {
  std::string id;
  Time since;
  std::vector<QuorumSample> samples;
  std::optional<Copy> rescued;  // the furthest copy of a survivor

  bool operator==(const Incident&) const = default;
};

// What a recovered epoch started from.
struct Origin {
  Copy copy;
  bool served = false;
  // The state that this epoch replaced, to go back to if the copy vanishes before an initial member has started.
  std::string way_back;

  bool operator==(const Origin&) const = default;
};

// Work that is too slow for a reconcile, and that changes no key and no member. Equal tasks are run once.
struct AsyncTask {
  enum class Kind {
    Rescue,   // copy the data of `copy.survivor`
    Survey,   // find the latest state that `recovery.backup` holds
    Prepare,  // make a snapshot of that state
    Check,    // read `copy` through
    Deliver,  // send `copy` to the initial members
    // Around a change of minor version. Each may have a `finding`.
    FindV2Keys,
    FlushLog,     // have every member save a raft snapshot, so that no earlier entry is replayed again
    Preserve,     // store a snapshot, if the cluster has a store. The finding is the object
    CheckLogins,  // find users whose empty password only some members accept
  };
  Kind kind = Kind::Survey;
  Copy copy;
  std::string idempotency_key;  // what makes it worth running again, when that changes

  bool operator==(const AsyncTask&) const = default;
};

struct AsyncTasks {
  std::string scope;  // what was found out under another no longer counts; empty while nothing is being recovered
  std::vector<AsyncTask> wanted;
};

struct TaskResult {
  Copy copy;
  api::RestoreSnapshot restore_snapshot;  // empty after a survey, which reads no data
  std::string damage;                     // why a backup ends earlier than it should
  std::string finding;
};

struct RecoveryInput {
  struct Outcome {
    AsyncTask task;
    Result<TaskResult> result;
  };
  std::string scope;
  std::vector<Outcome> outcomes;
  std::vector<QuorumSample> samples;  // the last few, by this operator
  api::HandoverConfig handover;       // empty until a rescue needs a launcher's help
  std::string backup_problem;         // why `recovery.backup` is not working
};

}  // namespace etcdop::plan
