#include "plan/safety/pdb.h"

namespace etcdop::plan {

Guard guard_of(const View& view) {
  const Observed& observed = view.observed;
  Guard guard;
  const Pdb* other = nullptr;
  for (const Pdb& pdb : observed.pdbs) {
    const bool usable = pdb.name == observed.name &&
                        (pdb.owner == Owner::Us || (pdb.owner == Owner::Nobody && pdb.selects_only_members));
    (usable ? guard.pdb : other) = &pdb;
  }
  const auto unguarded = [&](Reason reason, std::string message) {
    guard.condition = {Type::QuorumGuarded, false, reason, std::move(message)};
    return guard;
  };
  if (!view.spec.quorum_guard) return unguarded(Reason::Disabled, "spec.quorumGuard.enabled is false");
  if (!observed.may_use_pdbs) {
    return unguarded(Reason::Forbidden,
                     "drains can take the quorum; to guard it, let the operator get, list, watch, create, patch and "
                     "delete poddisruptionbudgets in API group policy");
  }
  if (other != nullptr) {
    return unguarded(Reason::ForeignBudget,
                     "PodDisruptionBudget " + other->name +
                         " covers the members or has the cluster's name, and two PDBs would make "
                         "every eviction fail; delete it to let the operator guard the quorum");
  }
  guard.ours = true;
  guard.condition = {Type::QuorumGuarded, true, Reason::BudgetKept, ""};
  return guard;
}

int resting_min_available(const View& view) {
  const int size = std::max(view.voters, view.spec.size);
  // A pod stays Ready for some seconds after it has stopped being of use, and Kubernetes would count on it.
  const auto stale_ready_pods = std::ranges::count_if(view.observed.pods, [&](const Pod& pod) {
    const MemberView* member = view.member(pod.name);
    const bool ready = pod.ready || (pod.launcher_status && pod.launcher_status->serving);  // or about to be
    if (pod.terminating) return false;
    if (member == nullptr) return ready;
    // One that has been told to restart may become Ready before it does. On a node that is cut off, nobody can tell.
    const bool may_restart = member->restart_pending || (pod.stranded_since && !pod.node.empty() && !member->answers());
    return may_restart || (ready && !member->healthy);
  });
  // A sole member may be evicted if it comes back on its PVC, or has a launcher that will stay up and hold on.
  const auto would_lose_data = [](const MemberView& member) {
    if (!member.active()) return false;
    if (member.durable()) return member.must_move && !member.lost();
    return !member.restarts_in_place || member.restart_pending || !member.serving();
  };
  const bool may_need_survivor = (view.state->origin || view.state->restore_snapshot) && !view.formed();
  const bool evictable = size == 1 && !may_need_survivor && !view.any(would_lose_data);
  return evictable ? 0 : quorum_of(size) + static_cast<int>(stale_ready_pods);
}

void sync_pdb(const View& view, int at_least, std::vector<Step>& steps) {
  const Guard guard = guard_of(view);
  const Pdb* pdb = guard.pdb;
  if (!guard.ours) {
    if (pdb != nullptr && pdb->owner == Owner::Us)
      steps.push_back({DeletePdb{pdb->uid}, "deleting the PDB: " + guard.condition.message});
    return;
  }
  int wanted = std::max(at_least, resting_min_available(view));
  // There may be more voters than the state knows of, so the PDB sinks only on the word of a quorum.
  if (view.formed() && !view.confirmed)
    wanted = std::max(wanted, pdb != nullptr ? pdb->min_available : static_cast<int>(view.members.size()));
  // Kubernetes lets no unready pod go under a PDB of 0, so a sole member would block a drain for as long as it is down.
  const bool evicts_unready = wanted == 0 && std::ranges::all_of(view.members, &MemberView::durable);
  if (pdb != nullptr && pdb->owner == Owner::Us && pdb->in_our_form && pdb->min_available == wanted &&
      pdb->evicts_unready == evicts_unready)
    return;
  steps.push_back({ApplyPdb{wanted, pdb != nullptr, evicts_unready},
                   "setting the PDB to " + std::to_string(wanted) + " available members"});
}

}  // namespace etcdop::plan
