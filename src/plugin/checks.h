#pragma once

#include "plugin/probe.h"

// The checks of `kubectl etcd doctor`.
namespace etcdop::plugin {

struct Finding {
  enum class Level { Fine, Unknown, Warning, Failure };
  Level level = Level::Fine;
  std::string topic;
  std::string what;
  std::string fix;
};
using Findings = std::vector<Finding>;

// Health, DNS, storage, spread, space, certificates and backups.
Findings check_cluster(const Session& session, const Json& cluster);

}  // namespace etcdop::plugin
