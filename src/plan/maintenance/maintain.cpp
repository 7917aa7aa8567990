#include "plan/maintenance/maintain.h"

#include "api/quantity.h"
#include "api/releases.h"
#include "plan/model/quota.h"
#include "plan/resources/resources.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {
namespace {

const MemberView* with_id(const View& view, std::uint64_t id) {
  return view.find([&](const MemberView& member) { return member.id == id; });
}

Step save_log(const View& view, const MaintenanceDecision& maintenance, std::vector<Event> events = {}) {
  ClusterState state = *view.state;
  state.maintenance = *maintenance.log;
  const bool alone = !maintenance.operation && maintenance.defragment == 0 && maintenance.expel == 0;
  return save(view, std::move(state), alone ? maintenance.reason : "recording maintenance", std::move(events));
}

Decision steps_for(const View& view, const MaintenanceDecision& maintenance) {
  const auto& [operation, defragment, expel, log, reason, events, waiting] = maintenance;
  if (operation) return take({Maintain{with_id(view, operation->member)->name, *operation}, reason, events});
  if (expel != 0) return remove_member(view, *with_id(view, expel), reason, events);
  return with_permit(may_disrupt(view, *with_id(view, defragment), Purpose::Defragment),
                     [&](const Permit& permit) { return take({Defragment{permit}, maintenance.reason}); });
}

}  // namespace

MaintenanceInput maintenance_input_of(const View& view) {
  MaintenanceInput input{
      .policy = view.spec.maintenance,
      .databases = view.observed.databases,
      .change_logs = view.observed.change_logs,
      .log = view.state->maintenance,
      .request = view.observed.defragment,
      .now = view.now,
      .quiet = view.count(&MemberView::active) == view.spec.size && !view.any([&](const MemberView& member) {
        return !member.dependable() || member.change != Change::None;
      }),
      .may_replace = true,
      .raise_quota = how_to_raise_quota(view)};
  for (const MemberView& member : view.members) {
    if (!member.voter()) continue;
    input.voters.push_back({member.name, member.id, member.healthy, member.leader,
                            member.healthy && api::has(member.pod->command.version, api::Feature::MoveLeader)});
  }
  return input;
}

Decision maintain(const View& view) {
  if (!view.quorum) return {};
  const MaintenanceDecision maintenance = decide_maintenance(maintenance_input_of(view));
  if (maintenance.operation || maintenance.defragment != 0 || maintenance.expel != 0) {
    Decision decision = steps_for(view, maintenance);
    std::vector<Step>& steps = decision.steps;
    if (maintenance.log && !steps.empty())
      steps.insert(maintenance.logs_afterwards() ? steps.end() : steps.begin(), save_log(view, maintenance));
    return decision;
  }
  if (maintenance.log) return take(save_log(view, maintenance, maintenance.events));
  return maintenance.waiting.empty() ? Decision{} : wait_for(maintenance.waiting);
}

Decision load_quota(const View& view) {
  const auto has_old_quota = [&](const MemberView& member) {
    if (!member.dependable() || member.change != Change::None) return false;
    const std::int64_t in_use = member.launcher_status()->quota;
    return in_use != 0 && in_use != fitted_space(view, member).quota;
  };
  const MemberView* next = view.first(has_old_quota, [](const MemberView& member) { return member.leader; });
  if (next == nullptr) return {};
  return with_permit(may_disrupt(view, *next, Purpose::Restart), [&](const Permit& permit) {
    protocol::LauncherConfig config = launcher_config_for(view, *next);
    config.restart_for_quota = true;
    const std::string what =
        "restarting etcd in " + next->name + " with a quota of " + api::format_quantity(config.space.quota);
    return take({RestartEtcd{permit, std::move(config)}, what, {{"QuotaChanged", what}}});
  });
}

}  // namespace etcdop::plan
