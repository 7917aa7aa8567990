#include "plan/upkeep/upkeep.h"

namespace etcdop::plan {

Note note_for(const View& view, const Member& member) {
  return {.epoch = view.record->epoch,
          .token = view.record->token,
          .peer_url = member.peer_url,
          .revision = member.revision,
          .restores = view.record->restores,
          .inherited = member.inherited};
}

void keep_claims(const View& view, std::vector<Step>& steps) {
  const bool owned = view.spec.delete_volumes;
  for (const MemberView& member : view.members) {
    if (!member.durable()) continue;
    const api::ClaimPolicy& policy = *member.built_from->pod.claim;
    const Claim* claim = member.claim;
    Note note = note_for(view, member);
    note.may_have_run = member.may_have_run();
    note.cluster_id = view.record->cluster_id;
    note.cluster_minor = view.record->cluster_minor;
    note.claim_shape = claim != nullptr && claim->note ? claim->note->claim_shape : policy.shape;
    if (claim == nullptr) {
      // A member that has run never gets a second, empty volume.
      if (!member.may_have_run() || !view.has(Safeguard::OneGrant)) {
        steps.push_back({CreateClaim{member.name, policy, std::move(note), owned}, "creating claim " + member.name});
      }
      continue;
    }
    if (claim->terminating || claim->owner == Owner::Another) continue;
    if (claim->note != note || (claim->owner == Owner::Us) != owned) {
      steps.push_back(
          {UpdateClaim{claim->name, claim->uid, std::move(note), owned}, "annotating claim " + claim->name});
    }
    // A member's revision catches up with the spec only if its claim is otherwise as the spec wants it.
    if (claim->bound && claim->bytes < policy.bytes && member.revision == view.target.revision) {
      steps.push_back({ExpandClaim{claim->name, claim->uid, policy.bytes},
                       "expanding claim " + claim->name,
                       {{"ClaimExpanded", "Asked for a larger volume for member " + member.name}}});
    }
  }
}

}  // namespace etcdop::plan
