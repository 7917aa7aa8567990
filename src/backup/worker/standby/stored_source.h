#pragma once

#include "backup/worker/replay_plan.h"

namespace etcdop::backup {

// What a store has of the cluster that a standby follows, or is to follow.
struct StoredSource {
  Lineage lineage;
  std::string doubt;
  Catalog catalog;    // of that epoch. Empty if the location is a single object
  ReplayPlan latest;  // from the newest snapshot
};

// It leaves out the snapshots in `unusable`.
Result<StoredSource> find_stored_source(const Work& work, const FollowedLine& line,
                                        const std::set<std::string>& unusable = {});

}  // namespace etcdop::backup
