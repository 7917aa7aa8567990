#include "plan/plan.h"

#include <array>

#include "plan/issuing.h"
#include "plan/legacy/members.h"
#include "plan/resources/resources.h"
#include "plan/rules/maintain.h"
#include "plan/rules/rules.h"
#include "plan/status.h"
#include "plan/view.h"

namespace etcdop::plan {
namespace {

// In order of urgency. The first that has steps to take decides the reconcile.
constexpr std::array<Rule, 12> kRules{restore, recover,      bootstrap, sync_membership, hibernate, trust,
                                      heal,    change_minor, join,      shrink,          roll,      maintain};

Decision decide(const View& view) {
  if (view.state == nullptr) return initialize(view);
  if (Decision adopting = adopt(view); !adopting.steps.empty() || !adopting.waiting.empty()) return adopting;
  // As in the legacy operator, a new cluster comes up even if it is paused.
  if (view.spec.paused && view.formed()) return restore(view);
  Decision sum;
  for (const Rule rule : kRules) {
    Decision decision = rule(view);
    sum.min_available = std::max(sum.min_available, decision.min_available);
    sum.wants_preflight |= decision.wants_preflight;
    if (rule == recover) sum.recovery = std::move(decision.recovery);
    if (sum.waiting.empty()) sum.waiting = std::move(decision.waiting);
    sum.steps = std::move(decision.steps);
    if (!sum.steps.empty()) break;
  }
  // Its tasks go on, and its questions stand, while a more urgent rule acts.
  Decision changing = change_minor(view);
  if (sum.recovery.tasks.scope.empty()) sum.recovery.tasks = std::move(changing.recovery.tasks);
  sum.version_problem = std::move(changing.version_problem);
  return sum;
}

std::vector<Step> sync_resources(const View& view, const Decision& decision) {
  std::vector<Step> steps;
  if (view.state == nullptr || (view.spec.paused && view.formed())) return steps;
  if (any_unmarked(view.observed)) return steps;
  sync_secrets(view, steps);
  sync_services(view, steps);
  sync_pvcs(view, steps);
  sync_pods(view, decision.steps, steps);
  sync_preflight_pod(view, decision.wants_preflight, steps);
  sync_pdb(view, decision.min_available, steps);
  sweep(view, steps);
  sync_auth(view, steps);
  return steps;
}

}  // namespace

api::ClusterSpec spec_in_force(const Observed& observed, const Settings& settings, Time now) {
  return View(observed, settings, now).spec;
}

Plan make_plan(const Observed& observed, const Settings& settings, Time now) {
  const View view(observed, settings, now);
  Decision decision = decide(view);
  Plan plan{.resource_steps = sync_resources(view, decision),
            .steps = std::move(decision.steps),
            .tasks = decision.recovery.tasks};
  const bool acts = !plan.resource_steps.empty() || !plan.steps.empty();
  if (acts && !observed.fresh && view.has(Safeguard::FreshView)) return {.look_again = true};
  describe(view, decision, plan);
  return plan;
}

}  // namespace etcdop::plan
