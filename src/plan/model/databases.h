#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"

// What maintenance observes, remembers and asks for, in either kind of cluster. Members go by their etcd IDs.
namespace etcdop::plan {

// One member's file. Sizes are in bytes, and 0 where its etcd is too old to tell.
struct Database {
  std::uint64_t member = 0;
  std::int64_t size = 0;
  std::int64_t in_use = 0;
  std::int64_t quota = 0;
  std::int64_t revision = 0;
  std::int64_t compact_revision = 0;

  [[nodiscard]] std::int64_t waste() const { return in_use == 0 ? 0 : size - in_use; }
  [[nodiscard]] std::int64_t used() const { return size - waste(); }
  [[nodiscard]] bool fills(int percent) const { return quota != 0 && size >= quota / 100 * percent; }
};

struct Alarm {
  enum class Kind { NoSpace, Corrupt };
  Kind kind = Kind::NoSpace;
  std::uint64_t member = 0;

  bool operator==(const Alarm&) const = default;
};

// Members that hold the same history have the same fingerprint.
struct Fingerprint {
  std::uint64_t member = 0;
  std::uint64_t value = 0;
};

// At this time the cluster had reached this revision.
struct RevisionSample {
  Time time;
  std::int64_t revision = 0;
};

// What the status of a continuous EtcdBackup says.
struct ChangeLog {
  std::string backup;
  std::uint64_t cluster_id = 0;
  std::int64_t revision = 0;  // the last that is stored
  bool follows = false;       // nothing keeps it from storing changes, though it may be behind
  bool restorable = false;    // and it is not behind
  Time checked;

  // An operator that is down leaves its last status behind.
  [[nodiscard]] bool works(Time now) const { return follows && now - checked <= 5min; }
};

struct DatabaseStatus {
  std::vector<Database> databases;  // of the members that answered, which one does not while it defragments
  std::vector<Alarm> alarms;
  std::vector<Fingerprint> fingerprints;  // from the last comparison, which may be an hour old
  std::vector<Fingerprint> earlier_fingerprints;
  std::vector<RevisionSample> samples;  // by this operator, the oldest first

  [[nodiscard]] const Database* database(std::uint64_t member) const;
  [[nodiscard]] std::vector<Alarm> raised(Alarm::Kind kind) const;
};

// A member's last defragmentation.
struct Defragmentation {
  std::uint64_t member = 0;
  Time started;
  std::int64_t size_before = 0;
  std::int64_t size_after = 0;  // 0 while it is under way
  std::int64_t waste_after = 0;
  std::int64_t compact_revision = 0;
  int futile = 0;       // how many in a row have gained nothing
  std::string request;  // the last that has been followed for this member

  bool operator==(const Defragmentation&) const = default;
};

struct MaintenanceLog {
  std::vector<Defragmentation> defragmentations;
  std::int64_t compacted_to = 0;
  Time compacted_at;
  Time pressed_at;                     // when less than `keep` was last kept, to stay under the quota
  std::int64_t used_when_pressed = 0;  // until that is seen to have freed space
  std::uint64_t expelled = 0;          // as corrupt, until the alarm is over
  Time expelled_at;
  std::string request;  // the last that has been carried out in full

  bool operator==(const MaintenanceLog&) const = default;
  [[nodiscard]] const Defragmentation* last_of(std::uint64_t member) const;
  // Whether a defragmentation is reason enough for the member's silence.
  [[nodiscard]] bool excuses(std::uint64_t member, Time now) const;
};

// From the annotation `defragment`.
struct DefragmentRequest {
  std::string id;      // each is carried out once
  std::string member;  // empty means all
};

struct Voter {
  std::string name;
  std::uint64_t id = 0;
  bool healthy = false;
  bool leader = false;
  bool can_move_leader = false;
};

// One call to `member`, which takes no member out of service.
struct Operation {
  enum class Kind { MoveLeader, Compact, Disarm };
  Kind kind = Kind::MoveLeader;
  std::uint64_t member = 0;
  std::uint64_t replacement = 0;
  std::int64_t revision = 0;
  Alarm alarm;
};

}  // namespace etcdop::plan
