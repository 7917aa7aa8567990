#pragma once

#include "plan/model/decision.h"

// The snapshots and PVCs that a restore, a recovery or a change of minor leaves behind. Each is listed, and goes once
// it has been kept for `recovery.keepSafetyCopies` and a backup of later data has been read through.
namespace etcdop::plan {

// Each adds to the list in `next`. An empty `object` stands for none.
void keep_snapshot(const View& view, const std::string& object, std::uint64_t cluster_id, std::int64_t revision,
                   ClusterState& next);
void keep_survivor_snapshots(const View& view, ClusterState& next);
void keep_replaced_pvcs(const View& view, ClusterState& next);

bool has_due_safety_copy(const Observed& observed, const api::ClusterSpec& spec, Time now);
Decision expire_safety_copies(const View& view);
std::vector<api::SafetyCopy> list_safety_copies(const View& view);

}  // namespace etcdop::plan
