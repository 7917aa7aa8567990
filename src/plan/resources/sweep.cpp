#include "plan/resources/resources.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {
namespace {

using State = protocol::LauncherStatus::State;

// Whether the data of a member of this epoch that the state lacks can go.
bool is_dispensable(const View& view, const std::string& name) {
  const bool nothing_has_run = !view.any(&Member::may_have_run);
  return nothing_has_run || (view.quorum && !view.lists(name));
}

bool is_former_member(const View& view, const std::string& name, const std::optional<MemberMetadata>& metadata) {
  return metadata && metadata->token == view.state->token && view.member(name) == nullptr && is_dispensable(view, name);
}

// Of an epoch that was planned, and then lost with the state.
bool is_unused_initial_member(const View& view, const Pod& pod) {
  return pod.metadata->token != view.state->token && pod.owner != Owner::Another && !pod.config.start_token &&
         pod.config.cluster_id == 0;
}

// A former member's pod may hold the one node that a voter could return to, so it goes even without a quorum where
// that destroys nothing that the voters do not have.
bool is_useless(const View& view, const Pod& pod) {
  const Pvc* pvc = named(view.observed.pvcs, pod.name);
  const bool is_all_that_is_wrong =
      view.any(&MemberView::crowded_out) && !view.any(&MemberView::gone) && !view.any(&MemberView::must_move);
  return pod.metadata && pod.metadata->token == view.state->token &&
         (pod.reports(State::Empty) ||
          (pod.was_removed() && pvc != nullptr && (!pvc->terminating || is_all_that_is_wrong)));
}

// A pod of the epoch before whose data has no other lasting copy yet.
bool backs_recovery(const View& view, const Pod& pod) {
  const auto& origin = view.state->origin;
  if (!origin || origin->copy.place != Copy::Place::Scratch || origin->copy.survivor != pod.name || pod.has_pvc)
    return false;
  // It may be in the way of every initial member, under a quota or on a cluster of one node.
  const bool crowds_out_all = std::ranges::all_of(view.members, &MemberView::lacks_room);
  return !view.formed() && !crowds_out_all;
}

// What is on its volume is not a copy of this cluster's data.
bool has_foreign_data(const View& view, const Pod* pod) {
  if (pod == nullptr) return false;
  const bool other_cluster =
      pod->etcd && view.state->cluster_id != 0 && pod->etcd->cluster_id != view.state->cluster_id;
  return other_cluster || pod->reports(State::Foreign);
}

}  // namespace

void sweep(const View& view, std::vector<Step>& steps) {
  // A former member may hold the last copy, if those of the quorum are being deleted. Its pod goes all the same once
  // their replacement needs the room.
  const bool quorum_may_go = view.quorum && view.count([](const MemberView& member) {
    return member.healthy && !member.must_move;
  }) < quorum_of(view.voters);
  for (const Pvc& pvc : view.observed.pvcs) {
    if (pvc.terminating || !is_former_member(view, pvc.name, pvc.metadata)) continue;
    if (has_foreign_data(view, named(view.observed.pods, pvc.name))) {
      const std::string what = "leaving PVC " + pvc.name + " to you: it holds data that is not this cluster's";
      steps.push_back({ReleasePvc{pvc.name, pvc.uid}, what, {{"ClaimReleased", what, true}}});
    } else if (!quorum_may_go) {
      steps.push_back({DeletePvc{pvc.name, pvc.uid}, "deleting PVC " + pvc.name + " of a former member"});
    }
  }
  for (const Pod& pod : view.observed.pods) {
    // The PVCs of an earlier epoch stay until the user deletes them.
    const bool other_epoch =
        pod.metadata && (pod.metadata->epoch < view.state->epoch || is_unused_initial_member(view, pod));
    if (view.member(pod.name) != nullptr || backs_recovery(view, pod)) continue;
    const Pvc* pvc = named(view.observed.pvcs, pod.name);
    const bool goes_with_pod = !pod.has_pvc || (pvc != nullptr && pvc->terminating);
    const bool is_kept = quorum_may_go && goes_with_pod && !pod.terminating && !view.any(&MemberView::lacks_room);
    const bool can_go = is_former_member(view, pod.name, pod.metadata) && !is_kept;
    if (!other_epoch && !can_go && !is_useless(view, pod)) continue;
    // Its launcher status is the only evidence for releasing its PVC, so the PVC is dealt with first.
    if (!other_epoch && has_foreign_data(view, &pod) && pvc != nullptr && !pvc->terminating) continue;
    // The kubelet does not update the launcher config of a pod that is being deleted, so `hold` must be cleared first.
    // An old one, such as 1.25's, also stops once the PVC is being deleted. Waiting would then be for ever.
    const bool is_behind = pod.launcher_status && pod.launcher_status->config_hash != pod.config_hash;
    const bool may_hold = pod.config.hold || (is_behind && (pvc == nullptr || !pvc->terminating));
    if (pod.config.hold || (may_hold && !pod.terminating && view.now - pod.config.sent >= 2s)) {
      protocol::LauncherConfig config = pod.config;
      config.hold = false;
      config.sent = view.now;
      steps.push_back({SetLauncherConfig{pod.name, pod.uid, std::move(config)}, "letting pod " + pod.name + " stop"});
    }
    if (!pod.terminating && !may_hold)
      steps.push_back(
          {DeletePod{may_discard(view, pod.name, pod.uid)}, "deleting pod " + pod.name + " of a former member"});
  }
}

}  // namespace etcdop::plan
