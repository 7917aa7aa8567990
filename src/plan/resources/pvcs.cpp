#include "plan/resources/resources.h"

namespace etcdop::plan {

MemberMetadata metadata_for(const View& view, const Member& member) {
  return {.epoch = view.state->epoch,
          .token = view.state->token,
          .peer_url = member.peer_url,
          .spec = member.spec,
          .restores = view.state->restores,
          .ancestors = view.state->ancestors,
          .inherited = member.inherited,
          .defaults = view.state->defaults};
}

void sync_pvcs(const View& view, std::vector<Step>& steps) {
  const bool owned = view.spec.delete_volumes;
  for (const MemberView& member : view.members) {
    if (!member.durable()) continue;
    const api::PvcPolicy& policy = *member.built_from->pod.pvc;
    const Pvc* pvc = member.pvc;
    MemberMetadata metadata = metadata_for(view, member);
    metadata.may_have_run = member.may_have_run();
    metadata.cluster_id = view.state->cluster_id;
    metadata.cluster_minor = view.state->cluster_minor;
    if (view.standby() != nullptr) metadata.standby = view.standby()->config();
    metadata.pvc_shape = pvc != nullptr && pvc->metadata ? pvc->metadata->pvc_shape : policy.shape;
    if (pvc == nullptr) {
      // A member that has run never gets a second, empty volume.
      if (!member.may_have_run())
        steps.push_back({CreatePvc{member.name, policy, std::move(metadata), owned}, "creating PVC " + member.name});
      continue;
    }
    if (pvc->terminating || pvc->owner == Owner::Another) continue;
    // The volume of a member that has never run holds nothing, and may tie it to a node that is gone.
    if (!member.may_have_run() && pvc->metadata == metadata && pvc->bound && member.is(Process::Unschedulable) &&
        view.now - member.pod->created > std::max<Duration>(view.spec.replace_after, 60s))
      steps.push_back({DeletePvc{pvc->name, pvc->uid}, "deleting unused PVC " + pvc->name + ": its pod finds no node"});
    if (pvc->metadata != metadata || (pvc->owner == Owner::Us) != owned)
      steps.push_back({UpdatePvc{pvc->name, pvc->uid, std::move(metadata), owned}, "annotating PVC " + pvc->name});
    // A member's spec catches up with the cluster's only if its PVC is otherwise as the spec wants it.
    if (pvc->bound && pvc->bytes < policy.bytes && member.spec == view.target.spec) {
      steps.push_back({ExpandPvc{pvc->name, pvc->uid, policy.bytes},
                       "expanding PVC " + pvc->name,
                       {{"ClaimExpanded", "Asked for a larger volume for member " + member.name}}});
    }
  }
}

}  // namespace etcdop::plan
