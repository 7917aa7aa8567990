#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/condition.h"

namespace etcdop::api {

struct MemberDetails {
  std::string name;
  std::uint64_t id = 0;
  Role role = Role::Down;
  std::string node;
  std::string version;
  std::string db_size;  // these two are quantities, and empty if unknown
  std::string quota;

  bool operator==(const MemberDetails&) const = default;
};

struct RaisedAlarm {
  std::string type;
  std::string member;

  auto operator<=>(const RaisedAlarm&) const = default;
};

struct Recovery {
  Time time;
  std::string source;
  std::int64_t revision = 0;  // of the source, before it was raised
  std::string loss;           // what a recovery may have lost, for a person

  bool operator==(const Recovery&) const = default;
};

// For base/codec.h.
void fields(auto& io, Recovery& last) {
  io("time", last.time)("source", last.source)("revision", last.revision)("loss", last.loss);
}

// Data that is kept in case a restore, a recovery or a change of minor was a mistake. One of the two names is set.
struct SafetyCopy {
  std::string snapshot;  // "bucket/key"
  std::string pvc;
  std::optional<Time> expires;  // at the earliest; no value if only the user may delete it

  bool operator==(const SafetyCopy&) const = default;
};

// A quorum that cannot return by itself. The fields from `source` on are empty until the search for one has ended.
struct IncidentStatus {
  std::string id;
  Time since;
  std::vector<std::string> survivors;
  std::string source;
  std::int64_t revision = 0;
  std::string loss;
  std::string approve;  // the value of the annotation that consents
  std::string command;

  bool operator==(const IncidentStatus&) const = default;
};

struct StandbyStatus {
  std::string source;
  std::uint64_t cluster_id = 0;  // of the source
  std::int64_t revision = 0;
  std::optional<std::int64_t> lag_seconds;
  std::optional<Time> last_change;

  bool operator==(const StandbyStatus&) const = default;
};

// Why a member does not start or was killed, or why a step was refused.
struct Problem {
  std::string member;  // empty for a refusal
  Reason reason = Reason::Error;
  std::string message;  // in the words of whoever refused
  std::string next_step;

  bool operator==(const Problem&) const = default;
};

// The worst that is true of a cluster.
struct Headline {
  Reason state = Reason::Creating;
  std::string message;
  std::string next_step;  // empty if none is needed, or if the message has it

  bool operator==(const Headline&) const = default;
};

// An EtcdCluster's `status`.
struct ClusterStatus {
  ClusterPhase phase = ClusterPhase::Creating;
  std::string reason;
  bool paused = false;
  int size = 0;
  std::string service_name;
  std::string selector;
  std::vector<std::string> ready;
  std::vector<std::string> unready;
  std::string current_version;
  std::string target_version;
  std::string snapshot_before_version_change;
  std::uint64_t cluster_id = 0;
  std::string leader;
  std::vector<MemberDetails> members;
  std::vector<RaisedAlarm> alarms;
  std::optional<Recovery> last_recovery;
  std::optional<IncidentStatus> incident;
  std::vector<SafetyCopy> safety_copies;
  Conditions conditions;
  std::vector<Problem> problems;
  std::optional<Headline> headline;  // only of an EtcdCluster
  std::optional<StandbyStatus> standby;

  bool operator==(const ClusterStatus&) const = default;
};

// `stored` is the object's present status.
Json to_json(const ClusterStatus& status, const Json& stored, Time now);

}  // namespace etcdop::api
