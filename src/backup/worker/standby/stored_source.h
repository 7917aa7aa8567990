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

// Until the next look at the whole backup, for a new timeline, a new epoch, or other users. A large backup is looked at
// less often, but a store that has stalled must not put that off for long.
Duration rest_after_survey(Duration took);

}  // namespace etcdop::backup
