#pragma once

#include <cstdint>

#include "plan/model/state.h"
#include "protocol/worker.h"

// The revision that a restored cluster starts at. It must be past every revision that clients have seen, also in a
// cluster that is gone, or their watches would miss events. So it follows a clock that ticks every 10 µs, which outruns
// any etcd's writes.
namespace etcdop::plan {

// `seen` is the highest revision that the data or its cluster is known to have had.
// The result stays below 10^14 unless `seen` is there already: Lua's cjson, and so APISIX, rounds to 14 digits.
std::int64_t first_revision_after(std::int64_t seen, Time now);

// The same clock counted from 1970, which is for data that is past 10^14. Release 0.10 started every restore there.
std::int64_t high_revision_at(Time time);

// How initial members start from `snapshot`, in place of the cluster of `state`. `seen` is any later revision that is
// known.
protocol::RestoreSnapshot restore_snapshot_for(const protocol::Outcome& snapshot,
                                               const std::optional<ClusterState>& state, std::int64_t seen, Time now);

}  // namespace etcdop::plan
