// Takes over from coreos/etcd-operator. Its pods and PVCs get member metadata like our own, and from then on the other
// rules treat them as any member. Nothing here restarts one.

#include "plan/legacy/adopt.h"
#include "base/text.h"
#include "plan/legacy/edits.h"
#include "plan/legacy/members.h"
#include "plan/model/names.h"
#include "plan/resources/resources.h"

namespace etcdop::plan {
namespace {

MemberMetadata metadata_of(const View& view, const std::string& name) {
  const MemberView* member = view.member(name);
  return member != nullptr ? metadata_for(view, *member) : first_metadata(view, name);
}

Decision mark(const View& view) {
  Decision decision;
  for (const Pvc& pvc : view.observed.pvcs) {
    if (!is_unmarked(view.observed, pvc)) continue;
    const MemberView* member = view.member(pvc.name);
    const auto& policy = member != nullptr ? member->built_from->pod.pvc : view.spec.pod.pvc;
    MemberMetadata metadata = metadata_of(view, pvc.name);
    metadata.may_have_run = true;
    metadata.cluster_id = view.state->cluster_id;
    metadata.cluster_minor = view.state->cluster_minor;
    metadata.pvc_shape = policy ? policy->shape : "";
    const bool owned = view.spec.delete_volumes;
    decision.steps.push_back({UpdatePvc{pvc.name, pvc.uid, std::move(metadata), owned},
                              "annotating PVC " + pvc.name + (owned ? "" : ", and taking off its owner reference")});
  }
  for (const Pod& pod : view.observed.pods) {
    if (!is_unmarked(pod)) continue;
    decision.steps.push_back({MarkPod{pod.name, pod.uid, metadata_of(view, pod.name)},
                              "annotating pod " + pod.name + ", which keeps running"});
  }
  return decision;
}

// The legacy operator bootstraps a second cluster beside the first if the status is lost. Only the user knows which one
// counts.
const MemberView* member_of_other_cluster(const View& view) {
  if (view.state->cluster_id != 0 || !view.confirmed) return nullptr;
  return view.find([&](const MemberView& member) {
    if (!member.inherited || member.pod == nullptr || member.pod->terminating) return false;
    const auto& answer = member.pod->etcd;
    return answer ? answer->cluster_id != view.membership->cluster_id : member.pod->ready && member.listed == nullptr;
  });
}

// A PVC with neither pod nor owner is left alone at first. But if the members count it as a voter's, it is one.
Decision claim_pvc(const View& view) {
  const MemberView* model = view.find([](const MemberView& member) { return member.inherited && member.durable(); });
  for (const Pvc& pvc : view.observed.pvcs) {
    const bool votes =
        view.lists(pvc.name) || view.any([&](const MemberView& one) { return one.knows_voter(pvc.name); });
    if (pvc.metadata || pvc.owner != Owner::Nobody || pvc.terminating || model == nullptr || !votes) continue;
    ClusterState state = *view.state;
    state.members.push_back({.name = pvc.name,
                             .peer_url = peer_url_like(model->peer_url, pvc.name),
                             .membership = Member::Active{},
                             .spec = model->spec,
                             .since = view.now,
                             .inherited = true});
    return take(save(view, std::move(state), "adopting " + pvc.name + ", of which only the PVC is left"));
  }
  return {};
}

Decision release_edits(const View& view) {
  if (!view.state->adoption) return {};
  ClusterState state = *view.state;
  state.adoption = remaining_holds(view);
  if (state.adoption == view.state->adoption) return {};
  if (view.observed.approval != incident_of(*view.state->adoption))
    return take(save(view, std::move(state), "recording which edits are still held"));
  const std::string what = "following the approved edits: " + list_edits(*view.state->adoption);
  return take(save(view, std::move(state), what, {{"EditsApproved", what}}));
}

}  // namespace

Decision take_over(const View& view, ClusterState state) {
  const auto has_pod = [&](const Member& member) { return named(view.observed.pods, member.name) != nullptr; };
  if (!view.spec.version && std::ranges::none_of(state.members, has_pod))
    return {.waiting = "only coreos/etcd-operator's PVCs are left; set spec.version to the etcd version that last ran"};
  if (const auto held = hold_ignored_edits(view, state); !held)
    return {.waiting = "leaving the cluster alone: " + held.error().message};
  // The snapshots that coreos/etcd-operator made are of this cluster's past.
  if (state.ancestors.empty()) state.ancestors.emplace_back();
  std::vector<std::string> names;
  names.reserve(state.members.size());
  for (const Member& member : state.members)
    names.push_back(member.name + (has_pod(member) ? "" : " (only its PVC is left)"));
  std::string what = "adopting " + etcdop::join(names, ", ") + " from coreos/etcd-operator, on etcd " +
                     state.settled_version.text() + " and with no restart";
  if (state.adoption) what += "; holding for approval: " + list_edits(*state.adoption);
  return take(save(view, std::move(state), what, {{"Adopted", what}}));
}

Decision adopt(const View& view) {
  if (any_unmarked(view.observed)) return mark(view);
  if (const MemberView* other = member_of_other_cluster(view); other != nullptr && !view.observed.restore) {
    const MemberView* listed = view.find([](const MemberView& member) { return member.listed != nullptr; });
    return {.waiting = "pod " + other->name + " is not of the same etcd cluster as " +
                       (listed != nullptr ? listed->name : "the others") +
                       "; delete the pods and PVCs of the cluster that you do not want"};
  }
  Decision claiming = view.quorum ? Decision{} : claim_pvc(view);
  return claiming.steps.empty() ? release_edits(view) : claiming;
}

}  // namespace etcdop::plan
