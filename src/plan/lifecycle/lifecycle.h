#pragma once

#include "plan/model/decision.h"

// The rules by which an epoch begins, sleeps and ends.
namespace etcdop::plan {

Decision initialize(const View& view);     // there is no state: revive a cluster, or plan a new one
Decision start_restore(const View& view);  // start a new epoch from the snapshot of an EtcdRestore
Decision bootstrap(const View& view);      // start the initial members, all at once
Decision hibernate(const View& view);      // stop every pod

// PVCs may have been lying there while the cluster went on elsewhere, or have been taken back to an earlier moment.
// The first has no value once `revived` may be saved. The second then lets clients in, or asks.
std::optional<Decision> look_at_backup(const View& view, ClusterState& revived);
Decision compare_with_backup(const View& view);

Decision open_incident(const View& view);    // note that the quorum is lost
Decision follow_incident(const View& view);  // start a new epoch from what is left, if the quorum cannot return
Decision close_incident(const View& view);
Decision follow_recovery(const View& view);  // see that epoch through, until it serves

// The cluster state for a new epoch, whose initial members have no start tokens yet.
ClusterState plan_epoch(const View& view, int epoch, std::string token,
                        const std::optional<protocol::RestoreSnapshot>& restore_snapshot = {});
// Saves `state`, which is for a new cluster, once it is known what `recovery.backup` holds for it to start from.
Decision bootstrap_from_backup(const View& view, ClusterState state);
// For an epoch that replaces `state`, until its copy has been delivered.
Origin::Delivering way_back_to(ClusterState state);
// Whether to send the epoch's snapshot to the initial members now, in a restore or in a recovery.
bool delivery_is_due(const View& view);

}  // namespace etcdop::plan
