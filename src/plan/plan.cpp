#include "plan/plan.h"

#include <array>

#include "plan/adoption/original.h"
#include "plan/issuing.h"
#include "plan/rules/maintain.h"
#include "plan/rules/rules.h"
#include "plan/status.h"
#include "plan/upkeep/upkeep.h"
#include "plan/view.h"

namespace etcdop::plan {
namespace {

// In order of urgency. The first that has steps to take decides the pass.
constexpr std::array<Rule, 12> kRules{restore, recover,      found, remember, hibernate, trust,
                                      heal,    change_minor, join,  shrink,   roll,      maintain};

Decision decide(const View& view) {
  if (view.record == nullptr) return begin(view);
  if (Decision adopting = adopt(view); !adopting.steps.empty() || !adopting.waiting.empty()) return adopting;
  // As in the original, a new cluster comes up even if it is paused.
  if (view.spec.paused && view.formed()) return restore(view);
  Decision sum;
  for (const Rule rule : kRules) {
    Decision decision = rule(view);
    sum.min_available = std::max(sum.min_available, decision.min_available);
    sum.wants_trial |= decision.wants_trial;
    if (rule == recover) sum.recovery = std::move(decision.recovery);
    if (sum.waiting.empty()) sum.waiting = std::move(decision.waiting);
    sum.steps = std::move(decision.steps);
    if (!sum.steps.empty()) break;
  }
  // Its errands go on, and its questions stand, while a more urgent rule acts.
  Decision changing = change_minor(view);
  if (sum.recovery.errands.scope.empty()) sum.recovery.errands = std::move(changing.recovery.errands);
  sum.version_problem = std::move(changing.version_problem);
  return sum;
}

std::vector<Step> upkeep(const View& view, const Decision& decision) {
  std::vector<Step> steps;
  if (view.record == nullptr || (view.spec.paused && view.formed())) return steps;
  if (any_unmarked(view.observed)) return steps;
  keep_secrets(view, steps);
  keep_services(view, steps);
  keep_claims(view, steps);
  keep_pods(view, decision.steps, steps);
  keep_trial(view, decision.wants_trial, steps);
  keep_budget(view, decision.min_available, steps);
  sweep(view, steps);
  keep_auth(view, steps);
  return steps;
}

}  // namespace

api::ClusterSpec spec_in_force(const Observed& observed, const Settings& settings, Time now) {
  return View(observed, settings, now).spec;
}

Plan make_plan(const Observed& observed, const Settings& settings, Time now) {
  const View view(observed, settings, now);
  Decision decision = decide(view);
  Plan plan{.upkeep = upkeep(view, decision), .steps = std::move(decision.steps), .errands = decision.recovery.errands};
  const bool acts = !plan.upkeep.empty() || !plan.steps.empty();
  if (acts && !observed.fresh && view.has(Safeguard::FreshView)) return {.look_again = true};
  describe(view, decision, plan);
  return plan;
}

}  // namespace etcdop::plan
