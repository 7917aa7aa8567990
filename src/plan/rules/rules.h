#pragma once

#include <string>
#include <vector>

#include "plan/view.h"

namespace etcdop::plan {

struct RecoveryState {
  AsyncTasks tasks;
  std::optional<api::IncidentStatus> incident;  // while the cluster is beyond repair
  bool needs_consent = false;
};

// What a rule makes of the cluster. Empty if there is nothing in it for this rule.
struct Decision {
  std::vector<Step> steps;
  std::string waiting;    // for what, if the rule has work that it cannot do yet
  int min_available = 0;  // that the PDB must hold meanwhile
  bool wants_preflight = false;
  RecoveryState recovery;
  std::optional<api::Condition> version_problem;  // Upgrading or Degraded, while a change of minor is held up
};

using Rule = Decision (*)(const View&);

Decision initialize(const View& view);       // there is no state: revive a cluster, or plan a new one
Decision adopt(const View& view);            // mark the legacy operator's pods and PVCs, and release held edits
Decision restore(const View& view);          // start a new epoch from a snapshot
Decision recover(const View& view);          // start one from what is left, when the quorum cannot return
Decision bootstrap(const View& view);        // start the initial members, all at once
Decision sync_membership(const View& view);  // bring the state into line with etcd
Decision hibernate(const View& view);        // stop every pod
Decision change_minor(const View& view);     // prepare an upgrade or a downgrade, and check it afterwards
Decision trust(const View& view);            // restart one etcd on new CAs
Decision heal(const View& view);             // remove members that will not come back
Decision join(const View& view);             // bring in one new member
Decision shrink(const View& view);           // remove one member too many
Decision roll(const View& view);             // restart one member on the target

// For `initialize`, when `state` has members that coreos/etcd-operator made.
Decision take_over(const View& view, ClusterState state);

inline Decision wait_for(const std::string& what) { return {.waiting = "waiting for " + what}; }
inline Decision take(Step step) {
  Decision decision;
  decision.steps.push_back(std::move(step));
  return decision;
}

// In recover.cpp.

// Saves `state`, which is for a new cluster, once it is known what `recovery.backup` holds for it to start from.
Decision bootstrap_from_backup(const View& view, ClusterState state);
// A pod of the epoch before whose data has no other lasting copy yet.
bool backs_recovery(const View& view, const Pod& pod);

// Shared by the rules, in common.cpp.

// Also drops the templates that no member uses, and adds the target's if one does.
Step save(const View& view, ClusterState state, std::string reason, std::vector<Event> events = {});
// Moves leadership away first, and waits until the member can be spared.
Decision remove_member(const View& view, const MemberView& member, const std::string& why,
                       std::vector<Event> events = {});
// The cluster state for a new epoch, whose initial members have no start tokens yet.
ClusterState plan_epoch(const View& view, int epoch, std::string token,
                        const std::optional<api::RestoreSnapshot>& restore_snapshot = {});
// For a member whose template went with a lost state: its own image, on the target's template, which is added to
// `state`.
MemberSpec stand_in_spec(const View& view, const std::string& peer_url, const MemberSpec& known, bool durable,
                         ClusterState& state);
// Drops the member from `state`. After a joiner, the next has to wait, longer each time.
void forget(const View& view, const MemberView& member, ClusterState& state);
// Down for so long, or so evidently in need of a new volume or pod, that a replacement is called for.
bool given_up(const View& view, const MemberView& member);
// Kubernetes has had time to create and schedule the joiner's pod, and another pod's leaving might let it.
bool lacks_room(const View& view, const MemberView& joiner);
// Before 3.4 a member votes from the moment it is added, so there may be no quorum until it runs.
bool may_vote_before_start(const View& view, const MemberView& joiner);
// Every pod should be stopped.
bool hibernating(const View& view);
// Null if the image is known to start, or else what to wait for.
std::optional<Decision> await_preflight(const View& view);

}  // namespace etcdop::plan
