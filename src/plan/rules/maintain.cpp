#include "plan/rules/maintain.h"

#include "api/releases.h"
#include "plan/quorum.h"
#include "plan/target.h"

namespace etcdop::plan {
namespace {

const MemberView* with_id(const View& view, std::uint64_t id) {
  return view.find([&](const MemberView& member) { return member.id == id; });
}

Step save_log(const View& view, const MaintenanceDecision& maintenance, std::vector<Event> events = {}) {
  ClusterState state = *view.state;
  state.maintenance = *maintenance.log;
  const bool alone = !maintenance.operation && maintenance.expel == 0;
  return save(view, std::move(state), alone ? maintenance.reason : "recording maintenance", std::move(events));
}

Decision expel(const View& view, const MaintenanceDecision& maintenance) {
  Decision decision = remove_member(view, *with_id(view, maintenance.expel), maintenance.reason, maintenance.events);
  if (maintenance.log && !decision.steps.empty())
    decision.steps.insert(decision.steps.begin(), save_log(view, maintenance));
  return decision;
}

Decision carry_out(const View& view, const MaintenanceDecision& maintenance) {
  const MemberView& member = *with_id(view, maintenance.operation->member);
  Decision decision = take({Maintain{member.name, *maintenance.operation}, maintenance.reason, maintenance.events});
  if (maintenance.log)
    decision.steps.insert(maintenance.logs_afterwards() ? decision.steps.end() : decision.steps.begin(),
                          save_log(view, maintenance));
  if (!maintenance.is(Operation::Kind::Defragment)) return decision;
  if (view.any([](const MemberView& other) { return other.voter() && !other.dependable(); }))
    return wait_for("all members to be healthy before " + member.name + " is defragmented");
  // It is as absent as one that restarts, but the maintenance decision has its own words for an outage.
  decision = when_restartable(view, member, std::move(decision));
  if (!decision.steps.empty()) std::erase(decision.steps.back().events, outage_of(member));
  return decision;
}

}  // namespace

bool defragmenting(const View& view, const MemberView& member) {
  const bool alive = member.launcher_status() != nullptr ? member.reports(api::LauncherStatus::State::Running)
                                                         : member.pod != nullptr && member.pod->ready;
  return !member.healthy && alive && member.lost.empty() && view.state->maintenance.excuses(member.id, view.now);
}

MaintenanceInput maintenance_input_of(const View& view) {
  MaintenanceInput input{
      .policy = view.spec.maintenance,
      .databases = view.observed.databases,
      .log = view.state->maintenance,
      .now = view.now,
      .quiet = view.count(&MemberView::active) == view.spec.size && !view.any([&](const MemberView& member) {
        return !member.dependable() || change_for(view, member) != Change::None;
      }),
      .may_replace = true};
  for (const MemberView& member : view.members) {
    if (!member.voter()) continue;
    input.voters.push_back({member.name, member.id, member.healthy, member.leader,
                            member.healthy && api::has(member.pod->command.version, api::Feature::MoveLeader)});
  }
  return input;
}

Decision maintain(const View& view) {
  if (!view.quorum || hibernating(view)) return {};
  const MaintenanceDecision maintenance = decide_maintenance(maintenance_input_of(view));
  if (maintenance.expel != 0) return expel(view, maintenance);
  if (maintenance.operation) return carry_out(view, maintenance);
  if (maintenance.log) return take(save_log(view, maintenance, maintenance.events));
  return maintenance.waiting.empty() ? Decision{} : wait_for(maintenance.waiting);
}

}  // namespace etcdop::plan
