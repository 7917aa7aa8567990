#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/standby.h"
#include "protocol/launcher.h"
#include "protocol/lineage.h"

// What is left of a cluster's data when its quorum is gone, and how the planner finds that out.
namespace etcdop::plan {

// A whole snapshot, kept apart from the members.
struct Copy {
  enum class Place {
    Backup,    // the store of an EtcdBackup
    Platform,  // the platform store
    Scratch,   // the operator's own disk, or for a large one a scratch pod. Both go with the operator's pod
    Source,    // the store that a standby follows
  };
  Place place = Place::Backup;
  std::string key;       // empty if a survey found nothing
  std::string survivor;  // the member that it came from; empty for a backup
  std::uint64_t cluster_id = 0;
  std::int64_t revision = 0;
  std::optional<Time> time;  // a backup holds every write from before this
  std::string backup;        // the name of that EtcdBackup. Empty means `recovery.backup`
  std::string source;        // for a standby's seed: the name of its source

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
  std::optional<Copy> rescued;    // the furthest copy of a survivor
  bool majority_cut_off = false;  // it has been seen on unreachable nodes, where it may have gone on serving
  // Until then the quorum may have come back for a while, unseen, and taken writes.
  std::optional<Time> beyond_repair_since;

  bool operator==(const Incident&) const = default;
};

// The tasks: work that is too slow for a reconcile, and that changes no key and no member. Equal tasks are run once, so
// a `key` holds what makes one worth running again.

// Copies a survivor's data to the store of `backup`, or without one to the platform store. Failing that, it goes to
// scratch space. The finding is the object, if it is in a store.
struct RescueSurvivor {
  std::string survivor;
  std::string key;
  std::string backup;
  bool operator==(const RescueSurvivor&) const = default;
};
// Finds the latest state that an EtcdBackup holds.
struct SurveyBackup {
  std::string backup;
  protocol::Requester requester;
  std::string key;
  bool operator==(const SurveyBackup&) const = default;
};
// Makes a snapshot of that state.
struct PrepareBackup {
  std::string backup;
  protocol::Requester requester;
  std::string key;
  bool operator==(const PrepareBackup&) const = default;
};
// Reads it through.
struct CheckCopy {
  Copy copy;
  bool operator==(const CheckCopy&) const = default;
};
// Sends it to the initial members.
struct DeliverCopy {
  Copy copy;
  bool operator==(const DeliverCopy&) const = default;
};
// Before a change of minor, stores a snapshot if the cluster has a store. The finding is the object.
struct KeepSnapshot {
  int next_minor = 0;
  bool operator==(const KeepSnapshot&) const = default;
};
// Reads through the newest snapshot that an EtcdBackup has of this epoch, and sees that its change log is unbroken.
struct ProveBackup {
  std::string backup;
  std::uint64_t cluster_id = 0;
  bool operator==(const ProveBackup&) const = default;
};
// For a safety copy that has expired.
struct DeleteSnapshot {
  std::string object;
  bool operator==(const DeleteSnapshot&) const = default;
};
// Finds which cluster a standby's source is now, and how far it has come.
struct SurveySource {
  api::StandbySource source;
  protocol::FollowedLine line;
  bool operator==(const SurveySource&) const = default;
};
// Finds or takes a snapshot of that cluster, and reads it through.
struct PrepareSeed {
  api::StandbySource source;
  std::uint64_t cluster_id = 0;
  bool operator==(const PrepareSeed&) const = default;
};
// What is asked of the members around a change of minor.
enum class MemberTask {
  FindV2Keys,
  FlushLog,     // have every member save a raft snapshot, so that no earlier entry is replayed again
  CheckLogins,  // find users whose empty password only some members accept
};

using AsyncTask = std::variant<RescueSurvivor, SurveyBackup, PrepareBackup, CheckCopy, DeliverCopy, KeepSnapshot,
                               ProveBackup, DeleteSnapshot, MemberTask, SurveySource, PrepareSeed>;

struct AsyncTasks {
  std::string scope;  // what was found out under another no longer counts; empty while nothing is being recovered
  std::vector<AsyncTask> wanted;
};

struct TaskResult {
  Copy copy;
  protocol::RestoreSnapshot restore_snapshot;  // empty after a survey, which reads no data
  std::string damage;                          // why a backup ends earlier than it should
  std::string finding;
  protocol::Lineage lineage;  // of a standby's source
};

struct RecoveryInput {
  struct Outcome {
    AsyncTask task;
    Result<TaskResult> result;
  };
  std::string scope;
  std::vector<Outcome> outcomes;
  std::vector<QuorumSample> samples;  // the last few, by this operator
  protocol::HandoverConfig handover;  // empty until a rescue needs a launcher's help
  std::string backup_problem;         // why `recovery.backup` is not working
  // In an incident: the cluster's other EtcdBackups that have stored something.
  Result<std::vector<std::string>> other_backups;
  // Once a safety copy is due to expire: the EtcdBackups that say they can restore this epoch.
  std::vector<std::string> current_backups;

  // Null until the task has been run under `of_scope`.
  [[nodiscard]] const Result<TaskResult>* outcome_of(const std::string& of_scope, const AsyncTask& task) const {
    const auto found = std::ranges::find(outcomes, task, &Outcome::task);
    return scope != of_scope || found == outcomes.end() ? nullptr : &found->result;
  }
};

}  // namespace etcdop::plan
