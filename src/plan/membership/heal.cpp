// Takes out of etcd's membership what is no longer true. The gap that this leaves is filled by `join`, and a pod on a
// surviving PVC is made again by `sync_pods`.

#include "base/text.h"
#include "plan/membership/membership.h"
#include "plan/model/names.h"
#include "plan/model/trust.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {
namespace {

Event replacing(const MemberView& member, const std::string& why) {
  return {"Replacing Dead Member", "The dead member " + member.name + " is being replaced: " + why};
}

Decision remove_lost(const View& view, const MemberView& member) {
  return with_permit(may_disrupt(view, member, Purpose::RemoveLost), [&](const Permit& permit) {
    return take({RemoveMember{permit, view.via_any(permit->id)},
                 "removing member " + member.name + ": " + member.loss,
                 {replacing(member, member.loss)}});
  });
}

// One that is stuck on the target is left out: its replacement would only be stuck in its place.
bool holds_a_live_node(const View& view, const MemberView& member) {
  if (member.answers()) return true;
  const Pod* pod = member.pod;
  return pod != nullptr && !pod->node.empty() && !pod->stranded_since && !pod->problem.empty() &&
         !member.spec.runs_as(view.target.spec);
}

// It may yet return with its data, so it stays until its replacement is known to start.
Decision remove_given_up(const View& view, const MemberView& member) {
  const MemberView* replacement = view.joiner();
  if (replacement == nullptr) return {};
  const bool in_the_way = holds_a_live_node(view, member) && replacement->lacks_room;
  // The others restart on a new CA only when every voter is up, and the replacement cannot start until they have.
  const bool holds_up_trust = replacement->pod == nullptr && behind_on_tls(view) != nullptr &&
                              !tls_obstacle(view, replacement->built_from->tls.secrets).empty();
  if (!replacement->awaits_start_token() && replacement->listed == nullptr && !in_the_way && !holds_up_trust) return {};
  const std::string why = "it has not answered since " + format_time(*member.missing_since);
  return remove_member(view, member, why, {replacing(member, why)});
}

Decision remove_orphan(const View& view, const EtcdMember& orphan) {
  const std::string what = to_hex(orphan.id) + " at " + orphan.peer_url;
  return with_permit(may_remove_orphan(view, orphan), [&](const Permit& permit) {
    return take({RemoveMember{permit, view.via_any()},
                 "removing member " + what + ", which has neither pod nor PVC",
                 {{"Member Removed", "Unknown member " + what + " removed from the cluster"}}});
  });
}

// Where only a PVC was left to adopt, the spec alone said where its member listens. A new member would dial in vain.
bool is_listed_elsewhere(const MemberView& member) {
  return member.healthy && member.listed->peer_url != member.peer_url && member.pod->peer_url() == member.peer_url;
}

}  // namespace

Decision heal(const View& view) {
  // One read that reached the quorum is enough for this, and the other members may not let the operator in.
  if (!view.any(&MemberView::healthy)) return {};
  const auto is_lost = [&](const MemberView& member) {
    return member.listed != nullptr && member.lost() && (member.active() || !view.quorum);
  };
  if (const MemberView* member = view.find(is_lost)) return remove_lost(view, *member);
  if (!view.quorum) return {};
  for (const EtcdMember& listed : view.membership->members)
    if (view.member(name_of_peer(listed.peer_url)) == nullptr) return remove_orphan(view, listed);
  if (const MemberView* moved = view.find(is_listed_elsewhere)) {
    return take({UpdateMember{view.via(), moved->listed->id, moved->peer_url},
                 "telling etcd that " + moved->name + " listens at " + moved->peer_url});
  }
  const MemberView* member =
      view.find([&](const MemberView& seen) { return seen.listed != nullptr && given_up(view, seen); });
  return member == nullptr ? Decision{} : remove_given_up(view, *member);
}

}  // namespace etcdop::plan
