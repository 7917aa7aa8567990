#include "plan/query/plan.h"

namespace etcdop::plan::query {
namespace {

// Its scratch pod goes with it, in case the plugin that asked has been killed.
constexpr Duration kLifetime = 1h;
// Segments are merged and snapshots pruned while a backup is being read.
constexpr int kMostTries = 3;

void take_in(const Observed& observed, Plan& plan) {
  api::QueryStatus& status = plan.status;
  const Result<protocol::Outcome>& outcome = observed.done->outcome;
  if (outcome) {
    note_success(Reason::Answered, "", status);
    status.phase = Phase::Succeeded;
    status.pod = observed.pod.name;
    status.fingerprint = observed.pod.fingerprint;
    return;
  }
  note_setback(outcome.error(), status);
  if (outcome.error().code != Code::Unavailable || ++plan.memory >= kMostTries) status.phase = Phase::Failed;
}

}  // namespace

Plan make_plan(const Observed& observed, Time now) {
  Plan plan{observed.status, observed.failures};
  if (observed.done && observed.done->step == Step::DeleteSelf) {
    plan.again = 1min;
    return plan;
  }
  if (observed.done) take_in(observed, plan);
  const bool is_over = plan.status.succeeded || plan.status.phase == Phase::Failed ||
                       !validate(observed.findings, plan.status, plan.events);
  if (now - observed.created >= kLifetime)
    plan.step = Step::DeleteSelf;
  else if (is_over)
    plan.again = observed.created + kLifetime - now;
  else
    plan.step = Step::Answer;
  if (!plan.status.phase) plan.status.phase = Phase::Queued;
  return plan;
}

}  // namespace etcdop::plan::query
