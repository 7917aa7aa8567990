#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace etcdop::etcd {

using MemberId = std::uint64_t;
using LeaseId = std::int64_t;

// PEM text, not paths.
struct Tls {
  std::string ca;           // may hold several certificates
  std::string certificate;  // with `key`, or neither
  std::string key;
  std::string server_name;  // what the server's certificate must be for; empty means the address dialled

  bool operator==(const Tls&) const = default;
};

struct Login {
  std::string user;
  std::string password;

  bool operator==(const Login&) const = default;
};

// One member, and how to talk to it.
struct Target {
  std::string address;  // a host name or an IP address, with no brackets
  int port = 2379;
  std::optional<Tls> tls;
  std::optional<Login> login;  // harmless while auth is off

  bool operator==(const Target&) const = default;
};

struct Status {
  std::uint64_t cluster_id = 0;
  MemberId member_id = 0;
  MemberId leader = 0;  // 0 while this member knows of none
  std::string version;
  std::uint64_t term = 0;
  std::uint64_t index = 0;          // the last entry known to be committed
  std::uint64_t applied_index = 0;  // 0 before 3.4
  bool is_learner = false;
  std::int64_t db_size = 0;
  std::int64_t db_size_in_use = 0;  // 0 before 3.4
  std::int64_t revision = 0;
  std::vector<std::string> errors;  // alarms, and the lack of a leader; from 3.4
  std::string storage_version;      // of its database; these two from 3.6
  std::string downgrade_target;     // while a downgrade is enabled
};

// Proof that a member is in touch with a quorum.
struct Health {
  bool auth_enabled = false;
};

struct Member {
  MemberId id = 0;
  std::string name;  // empty until the member has started once
  std::vector<std::string> peer_urls;
  std::vector<std::string> client_urls;
  bool is_learner = false;
};

struct Membership {
  std::uint64_t cluster_id = 0;
  std::vector<Member> members;
};

enum class Role { Voter, Learner };

struct Versions {
  std::string server;   // "3.6.18"
  std::string cluster;  // "3.6.0", or empty while the members have not agreed on one
};

struct Alarm {
  enum class Kind { NoSpace = 1, Corrupt = 2 };  // as on the wire
  MemberId member = 0;
  Kind kind = Kind::NoSpace;

  bool operator==(const Alarm&) const = default;
};

// Two members' hashes can be compared only if both revisions are the same.
struct Hash {
  std::uint32_t value = 0;
  std::int64_t revision = 0;
  std::int64_t compact_revision = 0;
};

// What etcd tells only in its metrics. Each is 0 where the version lacks it.
struct Gauges {
  std::int64_t quota = 0;
  std::int64_t compact_revision = 0;
  std::int64_t raft_snapshots = 0;  // saved since it started
  std::int64_t auth_revision = 0;   // rises with each change of a user or role; old releases do not tell
};

struct KeyValue {
  std::string key;
  std::string value;
  std::int64_t create_revision = 0;
  std::int64_t mod_revision = 0;
  std::int64_t version = 0;
  LeaseId lease = 0;

  bool operator==(const KeyValue&) const = default;
};

// The keys from `key` up to but not including `end`. An empty `end` means `key` alone.
struct KeyRange {
  std::string key;
  std::string end;

  static KeyRange all();
  static KeyRange prefix(std::string prefix);
};

struct ReadOptions {
  std::int64_t limit = 0;     // 0 means no limit
  std::int64_t revision = 0;  // 0 means the newest
  bool serializable = false;  // from this member's own copy, which needs no quorum
  bool keys_only = false;
  bool count_only = false;
};

struct Page {
  std::int64_t revision = 0;
  std::vector<KeyValue> items;
  bool more = false;       // the limit cut the list short
  std::int64_t count = 0;  // of the whole range
};

struct Change {
  bool is_delete = false;  // then only `key` and `mod_revision` are set
  KeyValue item;

  bool operator==(const Change&) const = default;
};

// One step of a transaction.
struct Operation {
  enum class Kind { Put, Delete, Transaction };
  Kind kind = Kind::Put;
  KeyRange keys;
  std::string value;
  LeaseId lease = 0;
  std::vector<Operation> nested;

  static Operation put(std::string key, std::string value, LeaseId lease = 0) {
    return {Kind::Put, {std::move(key)}, std::move(value), lease};
  }
  static Operation erase(KeyRange keys) { return {Kind::Delete, std::move(keys)}; }
  // From 3.3.
  static Operation transaction(std::vector<Operation> steps) {
    return {.kind = Kind::Transaction, .nested = std::move(steps)};
  }
};

// What a transaction requires of a key's mod revision, which is 0 if there is no such key.
struct Guard {
  enum class Kind { Equal = 0, Less = 2 };  // as on the wire
  std::string key;
  Kind kind = Kind::Equal;
  std::int64_t revision = 0;
};

// One or more whole revisions. With no changes it tells that the watch has started, or is still alive.
struct ChangeBatch {
  std::uint64_t cluster_id = 0;
  std::int64_t revision = 0;  // the member's newest, which the changes may lag
  std::vector<Change> changes;
};

enum class Permission { Read, Write, ReadWrite };

}  // namespace etcdop::etcd
