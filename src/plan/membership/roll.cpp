// Restarts members on the target with their data in place: the unhealthy first, then followers, the leader last.

#include "plan/membership/membership.h"
#include "plan/model/target.h"
#include "plan/model/trust.h"
#include "plan/resources/resources.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {
namespace {

bool needs_restart(const MemberView& member) {
  if (!member.active() || member.lost() || member.terminating() || member.was_removed()) return false;
  const Change change = member.change;
  return change == Change::Image || change == Change::Pod;
}

bool evidently_down(const View& view, const MemberView& member) {
  return may_disrupt(view, member, Purpose::RestartWhileDown).has_value();
}

// Without a quorum, one member that fails on the target holds up no other that cannot run on what it has, and none at
// all once the target has been seen to start.
bool quorum_may_hang_on(const View& view, const MemberView& member) {
  if (view.quorum) return false;
  return member.fails_to_run() || member.is(Process::Unknown) || view.any([&](const MemberView& other) {
    return other.steady() && !other.restart_pending && other.change == Change::None;
  });
}

MemberSpec running_spec(const MemberView& member) {
  if (!member.restarts_in_place) return {.version = member.pod->command.version, .image = member.pod->command.image};
  if (member.pod == nullptr || !member.pod->metadata) return member.spec;
  return {.pod_id = member.pod->metadata->spec.pod_id,
          .version = member.pod->command.version,
          .image = member.pod->command.image};
}

Decision restart(const View& view, const MemberView& member, const Target& next, const Permit& permit) {
  const MemberSpec& target = next.spec;
  ClusterState state = *view.state;
  state.templates.try_emplace(target.template_id, next.from);
  state.member(member.name).spec = target;
  state.member(member.name).missing_since.reset();
  std::vector<Event> events;
  const api::Version& running = member.pod != nullptr ? member.pod->command.version : member.spec.version;
  if (running != target.version) {
    events.push_back({"Member Upgraded",
                      "Member " + member.name + " upgraded from " + running.text() + " to " + target.version.text()});
  }

  Decision decision;
  const bool in_place = running_spec(member).pod_id == target.pod_id;
  if (!in_place) decision.steps.push_back(check_pod(view, member, next));
  decision.steps.push_back(save(view, std::move(state), "recording the new spec of " + member.name));
  if (member.pod == nullptr) return decision;
  if (in_place) {
    protocol::LauncherConfig config = member.pod->config;
    config.hold = false;  // the container must stop when it is told to
    decision.steps.push_back({SetEtcdCommand{permit, etcd_command_for(next.from, target), config},
                              "restarting " + member.name + " on " + target.image, std::move(events)});
  } else {
    decision.steps.push_back(
        {DeletePod{permit}, "restarting " + member.name + " in a pod with the new spec", std::move(events)});
  }
  return decision;
}

Decision restart_for(Purpose purpose, const View& view, const MemberView& member, const Target& next) {
  return with_permit(may_disrupt(view, member, purpose),
                     [&](const Permit& permit) { return restart(view, member, next, permit); });
}

// No replacement can join without a quorum, so a member that is down has to be fixed where it is.
Decision fix_in_place(const View& view) {
  for (const MemberView& member : view.members) {
    if (!member.active() || member.lost() || !evidently_down(view, member) || member.terminating() ||
        member.change != Change::Replacement) {
      continue;
    }
    const Target stopgap = stopgap_for(view, member);
    const MemberSpec running = running_spec(member);
    if (running.runs_as(stopgap.spec)) break;
    if ((member.durable() && !member.must_move) || running.pod_id == stopgap.spec.pod_id)
      return restart_for(Purpose::RestartWhileDown, view, member, stopgap);
  }
  return {};
}

}  // namespace

Decision roll(const View& view) {
  const MemberView* next = view.first(needs_restart, [&](const MemberView& member) {
    return std::tuple(!evidently_down(view, member), member.healthy, member.leader);
  });
  if (!view.quorum && (next == nullptr || !evidently_down(view, *next))) {
    if (Decision fixing = fix_in_place(view); !fixing.steps.empty()) return fixing;
  }
  if (next == nullptr) return {};
  if (image_source_changes(view)) {
    if (auto waiting = await_preflight(view)) return *waiting;
  }
  // A new pod takes whatever its Secrets hold.
  const std::string obstacle = tls_obstacle(view, view.target.from.tls.secrets);
  // Without a quorum the others learn a new CA only once this member is up, so then it goes first.
  const bool cannot_wait = !view.quorum && evidently_down(view, *next) && behind_on_tls(view) != nullptr;
  if (!obstacle.empty() && !cannot_wait && next->change == Change::Pod) return wait_for(obstacle);

  if (evidently_down(view, *next)) {
    if (target_failing(view) && !target_proven(view) && !quorum_may_hang_on(view, *next))
      return wait_for("the first member with the new spec to come up");
    return restart_for(Purpose::RestartWhileDown, view, *next, view.target);
  }
  if (!next->healthy || !view.quorum) return wait_for(next->name + " to be healthy before the rollout goes on");
  if (view.joiner() != nullptr && (view.joiner()->listed != nullptr || view.joiner()->problem().empty())) return {};
  if (view.count(&MemberView::active) > view.spec.size) return {};
  if (target_failing(view)) return wait_for("the last member with the new spec to be healthy");
  // In a larger cluster the first member serves as the test, and the quorum does without it.
  if (view.voters <= 2) {
    if (auto waiting = await_preflight(view)) return *waiting;
  }
  Decision decision = restart_for(Purpose::Restart, view, *next, view.target);
  decision.wants_preflight = view.observed.preflight.has_value();
  return decision;
}

}  // namespace etcdop::plan
