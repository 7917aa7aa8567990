#pragma once

#include "plan/model/observed.h"
#include "protocol/worker.h"

// What is decided while async tasks run. The controller and the simulator both follow it.
namespace etcdop::plan {

// Several are kept, because the newest sample may be ahead of every copy of the data.
inline constexpr std::size_t kMostSamples = 3;

// Adds to the last few sightings of a quorum, by which a loss is bounded. The members were asked at `asked`.
void note_sample(const Observed& observed, Time asked, std::vector<QuorumSample>& samples);

// Whether to ask the survivor's launcher for its database file, rather than its etcd for a snapshot.
bool rescues_by_handover(const Pod& survivor, const api::ClusterSpec& spec, int failures);
// When a task that is still wanted is run again. `failures` is 0 if it has succeeded.
Duration repeat_after(const AsyncTask& task, int failures);

// What the planner is told of a snapshot that a worker has found or stored as `copy`.
TaskResult result_of(const Observed& observed, Copy copy, const protocol::Outcome& outcome, Time now);

}  // namespace etcdop::plan
