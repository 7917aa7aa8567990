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
  std::string role;  // leader, follower, learner, joining or down
  std::string node;
  std::string version;

  bool operator==(const MemberDetails&) const = default;
};

struct Recovery {
  Time time;
  std::string source;

  bool operator==(const Recovery&) const = default;
};

// An EtcdCluster's `status`.
struct ClusterStatus {
  std::string phase;
  std::string reason;
  bool paused = false;
  int size = 0;
  std::string service_name;
  std::string selector;
  std::vector<std::string> ready;
  std::vector<std::string> unready;
  std::string current_version;
  std::string target_version;
  std::uint64_t cluster_id = 0;
  std::string leader;
  std::vector<MemberDetails> members;
  std::optional<Recovery> last_recovery;
  std::vector<Condition> conditions;

  bool operator==(const ClusterStatus&) const = default;
};

// `stored` is the object's present status.
Json to_json(const ClusterStatus& status, const Json& stored, Time now);

}  // namespace etcdop::api
