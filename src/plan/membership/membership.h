#pragma once

#include "plan/model/decision.h"

// The rules by which members come, go and change within an epoch.
namespace etcdop::plan {

Decision sync_membership(const View& view);  // bring the state into line with etcd
Decision heal(const View& view);             // remove members that will not come back
Decision change_minor(const View& view);     // prepare an upgrade or a downgrade, and check it afterwards
Decision join(const View& view);             // bring in one new member
Decision shrink(const View& view);           // remove one member too many
Decision roll(const View& view);             // restart one member on the target

// The same before the first quorum, for a member that has had its start token and does not run.
Decision restart_initial_member(const View& view);

// Drops the member from `state`. After a joiner, the next has to wait, longer each time.
void forget(const View& view, const MemberView& member, ClusterState& state);
// Gives a member of `state` the target's spec, and keeps the template for it.
void assign(const Target& target, Member& member, ClusterState& state);
// Down for so long, or so evidently in need of a new volume or pod, that a replacement is called for.
bool given_up(const View& view, const MemberView& member);
// Should the joiner find no room, the member that it replaces will leave first.
bool may_leave_first_for(const View& view, const MemberView& joiner);
// As much of the target as a member can take while it keeps its volume and address.
Target stopgap_for(const View& view, const MemberView& member);
// Null if the image is known to start, or else what to wait for.
std::optional<Decision> await_preflight(const View& view);

}  // namespace etcdop::plan
