#include "plan/quorum.h"
#include "plan/upkeep/upkeep.h"

namespace etcdop::plan {

void keep_budget(const View& view, int at_least, std::vector<Step>& steps) {
  const Guard guard = guard_of(view);
  const Budget* budget = guard.budget;
  if (!guard.ours) {
    if (budget != nullptr && budget->owner == Owner::Us) {
      steps.push_back({DeleteBudget{budget->uid}, "deleting the disruption budget: " + guard.condition.message});
    }
    return;
  }
  int wanted = std::max(at_least, resting_min_available(view));
  // A joiner's vote raises the quorum, and the budget must not sink between the promotion and the next look at etcd.
  if (const MemberView* joiner = view.joiner(); joiner != nullptr && budget != nullptr && !view.confirmed) {
    wanted = std::max(wanted, budget->min_available);
  }
  if (budget != nullptr && budget->owner == Owner::Us && budget->in_our_form && budget->min_available == wanted) return;
  steps.push_back({ApplyBudget{wanted, budget != nullptr},
                   "setting the disruption budget to " + std::to_string(wanted) + " available members"});
}

}  // namespace etcdop::plan
