#include "plan/quorum.h"
#include "plan/resources/resources.h"

namespace etcdop::plan {

void sync_pdb(const View& view, int at_least, std::vector<Step>& steps) {
  const Guard guard = guard_of(view);
  const Pdb* pdb = guard.pdb;
  if (!guard.ours) {
    if (pdb != nullptr && pdb->owner == Owner::Us) {
      steps.push_back({DeletePdb{pdb->uid}, "deleting the PDB: " + guard.condition.message});
    }
    return;
  }
  int wanted = std::max(at_least, resting_min_available(view));
  // A joiner's vote raises the quorum, and the PDB must not sink between the promotion and the next look at etcd.
  if (const MemberView* joiner = view.joiner(); joiner != nullptr && pdb != nullptr && !view.confirmed) {
    wanted = std::max(wanted, pdb->min_available);
  }
  if (pdb != nullptr && pdb->owner == Owner::Us && pdb->in_our_form && pdb->min_available == wanted) return;
  steps.push_back(
      {ApplyPdb{wanted, pdb != nullptr}, "setting the PDB to " + std::to_string(wanted) + " available members"});
}

}  // namespace etcdop::plan
