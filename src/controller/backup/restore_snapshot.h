#pragma once

#include "backup/task.h"
#include "plan/first_revision.h"
#include "plan/state.h"

namespace etcdop::controller {

// How the initial members start from `snapshot`, replacing the cluster of `state`. `seen` is any later revision that is
// known.
inline api::RestoreSnapshot restore_snapshot_for(const backup::Outcome& snapshot,
                                                 const std::optional<plan::ClusterState>& state,
                                                 std::int64_t seen = 0) {
  seen = std::max({seen, snapshot.revision, state ? state->least_revision() : 0});
  const std::int64_t first = plan::first_revision_after(seen, wall_time());
  return {snapshot.sha256, first - snapshot.revision, first, snapshot.minor};
}

}  // namespace etcdop::controller
