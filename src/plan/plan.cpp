#include "plan/plan.h"

#include "plan/auth/auth.h"
#include "plan/auth/tokens.h"
#include "plan/legacy/adopt.h"
#include "plan/legacy/members.h"
#include "plan/lifecycle/lifecycle.h"
#include "plan/lifecycle/safety_copies.h"
#include "plan/lifecycle/standby.h"
#include "plan/maintenance/maintain.h"
#include "plan/membership/membership.h"
#include "plan/resources/resources.h"
#include "plan/safety/pdb.h"
#include "plan/status.h"
#include "plan/tls/cert_manager.h"
#include "plan/tls/issuing.h"

namespace etcdop::plan {
namespace {

using Rules = std::vector<Decision (*)(const View&)>;

// In order of urgency. The first that has steps to take decides the reconcile.
Rules rules_for(Uninitialized) { return {initialize}; }
Rules rules_for(Bootstrapping) {
  return {start_restore, note_source,     open_incident, follow_recovery, restart_initial_member,
          bootstrap,     sync_membership, heal,          load_trust};
}
Rules rules_for(BootstrapFailed) { return {start_restore, follow_incident, sync_membership, load_trust}; }
Rules rules_for(Running) {
  return {start_restore,
          open_incident,
          follow_recovery,
          compare_with_backup,
          note_source,
          follow_source,
          sync_membership,
          heal,
          load_trust,
          change_minor,
          join,
          shrink,
          roll,
          load_quota,
          maintain,
          watch_former_source,
          expire_safety_copies};
}
Rules rules_for(QuorumLost) {
  return {start_restore, follow_incident, sync_membership, load_trust, change_minor, join, roll};
}
Rules rules_for(Hibernating) { return {start_restore, close_incident, follow_recovery, sync_membership, hibernate}; }
Rules rules_for(Promoting promoting) {
  if (!promoting.is_overdue) return {start_restore, promote, sync_membership, heal};
  return {start_restore, open_incident, promote, sync_membership, heal, load_trust, change_minor, roll};
}
Rules rules_for(Paused) { return {start_restore}; }

Decision decide(const View& view) {
  if (!view.is<Uninitialized>()) {
    if (Decision adopting = adopt(view); !adopting.steps.empty() || !adopting.waiting.empty()) return adopting;
  }
  Decision sum;
  for (const auto rule : std::visit([](auto lifecycle) { return rules_for(lifecycle); }, view.lifecycle)) {
    // The tasks of a change of minor go on, and its questions stand, while a more urgent rule acts.
    const bool decided = !sum.steps.empty();
    if (decided && rule != change_minor) continue;
    Decision decision = rule(view);
    if (sum.tasks.scope.empty()) sum.tasks = std::move(decision.tasks);
    if (decision.version_problem) sum.version_problem = std::move(decision.version_problem);
    if (decided) break;
    sum.min_available = std::max(sum.min_available, decision.min_available);
    sum.wants_preflight |= decision.wants_preflight;
    sum.needs_consent |= decision.needs_consent;
    if (decision.incident) sum.incident = std::move(decision.incident);
    if (sum.waiting.empty()) sum.waiting = std::move(decision.waiting);
    sum.steps = std::move(decision.steps);
  }
  return sum;
}

std::vector<Step> sync_resources(const View& view, const Decision& decision) {
  std::vector<Step> steps;
  if (view.is<Uninitialized, Paused>() || any_unmarked(view.observed)) return steps;
  sync_secrets(view, steps);
  sync_certificates(view, steps);
  sync_token_key(view, steps);
  sync_standby_password(view, steps);
  sync_network_policy(view, steps);
  sync_services(view, steps);
  sync_pvcs(view, steps);
  sync_pods(view, decision.steps, steps);
  sync_preflight_pod(view, decision.wants_preflight, steps);
  sync_pdb(view, decision.min_available, steps);
  sweep(view, steps);
  sync_auth(view, steps);
  sync_common_metadata(view, steps);
  return steps;
}

}  // namespace

api::ClusterSpec spec_in_force(const Observed& observed, const Settings& settings, Time now) {
  return View(observed, settings, now).spec;
}

Plan make_plan(const Observed& observed, const Settings& settings, Time now) {
  const View view(observed, settings, now);
  Decision decision = decide(view);
  Plan plan{
      .resource_steps = sync_resources(view, decision), .steps = std::move(decision.steps), .tasks = decision.tasks};
  const bool acts = !plan.resource_steps.empty() || !plan.steps.empty();
  if (acts && !observed.fresh) return {.look_again = true};
  plan.mirror = mirror_order(view);
  if (const Pod* leader = mirror_leader(view)) plan.mirror_leader = *leader;
  describe(view, decision, plan);
  return plan;
}

}  // namespace etcdop::plan
