// Restarts members on the target with their data in place: the unhealthy first, then followers, the leader last.

#include "plan/legacy/members.h"
#include "plan/quorum.h"
#include "plan/resources/resources.h"
#include "plan/rules/rules.h"
#include "plan/target.h"
#include "plan/tls.h"

namespace etcdop::plan {
namespace {

using State = api::LauncherStatus::State;

bool needs_restart(const View& view, const MemberView& member) {
  if (!member.active() || !member.lost.empty() || (member.pod != nullptr && member.pod->terminating)) return false;
  const Change change = change_for(view, member);
  return change == Change::Image || change == Change::Pod;
}

// Not merely silent, which a member also is while it starts, or when the operator is the one that is cut off.
bool evidently_down(const View& view, const MemberView& member) {
  if (member.healthy || member.has_start_token() || (member.pod != nullptr && (member.pod->ready || member.pod->etcd)))
    return false;
  if (member.pod == nullptr) return !view.quorum || (member.missing_since && view.now - *member.missing_since >= 10s);
  if (member.launcher_status() == nullptr) return !member.pod->problem.empty();
  return member.launcher_status()->state != State::Running || (view.quorum && member.launcher_status()->steady);
}

// Without a quorum, one member that fails on the target holds up no other that cannot run on what it has, and none at
// all once the target has been seen to start.
bool quorum_may_hang_on(const View& view, const MemberView& member) {
  if (view.quorum) return false;
  const bool cannot_run = member.pod != nullptr && !member.pod->unschedulable &&
                          (member.launcher_status() == nullptr || member.reports(State::Crashing));
  return cannot_run || view.any([&](const MemberView& other) {
    return other.launcher_status() != nullptr && other.launcher_status()->steady && !other.restart_pending() &&
           change_for(view, other) == Change::None;
  });
}

MemberSpec running_spec(const MemberView& member) {
  // The legacy operator's pod is like none of ours, so it is never patched in place.
  if (in_legacy_pod(member)) return {.version = member.pod->command.version, .image = member.pod->command.image};
  if (member.pod == nullptr || !member.pod->metadata) return member.spec;
  return {.pod_id = member.pod->metadata->spec.pod_id,
          .version = member.pod->command.version,
          .image = member.pod->command.image};
}

// As much of the target as a member can take while it keeps its volume and address.
Target stopgap_for(const View& view, const MemberView& member) {
  Target stopgap = view.target;
  stopgap.from = *member.built_from;
  if (member.durable() && !must_move(view, member)) {
    stopgap.from.registry = view.target.from.registry;
    stopgap.from.pod = view.target.from.pod;
    stopgap.from.pod.pvc = member.built_from->pod.pvc;
  }
  stopgap.spec.template_id = stopgap.from.id();
  stopgap.spec.pod_id = stopgap.from.pod_id();
  return stopgap;
}

Decision restart(const View& view, const MemberView& member, const Target& next) {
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
    api::LauncherConfig config = member.pod->config;
    config.hold = false;  // the container must stop when it is told to
    decision.steps.push_back({SetEtcdCommand{member.name, member.pod->uid, etcd_command_for(next.from, target), config},
                              "restarting " + member.name + " on " + target.image, std::move(events)});
  } else {
    decision.steps.push_back({DeletePod{member.name, member.pod->uid},
                              "restarting " + member.name + " in a pod with the new spec", std::move(events)});
  }
  return decision;
}

// No replacement can join without a quorum, so a member that is down has to be fixed where it is.
Decision fix_in_place(const View& view) {
  for (const MemberView& member : view.members) {
    if (!member.active() || !member.lost.empty() || !evidently_down(view, member) ||
        (member.pod != nullptr && member.pod->terminating) || change_for(view, member) != Change::Replacement) {
      continue;
    }
    const Target stopgap = stopgap_for(view, member);
    const MemberSpec running = running_spec(member);
    if (running.runs_as(stopgap.spec)) {
      if (view.has(Safeguard::StopAtFirstFailure)) break;
    } else if ((member.durable() && !must_move(view, member)) || running.pod_id == stopgap.spec.pod_id) {
      return restart(view, member, stopgap);
    }
  }
  return {};
}

}  // namespace

Decision roll(const View& view) {
  if (!view.formed() || hibernating(view)) return {};
  const MemberView* next = view.first([&](const MemberView& member) { return needs_restart(view, member); },
                                      [&](const MemberView& member) {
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
  if (!obstacle.empty() && !cannot_wait && change_for(view, *next) == Change::Pod) return wait_for(obstacle);

  if (evidently_down(view, *next)) {
    if (target_failing(view) && !target_proven(view) && !quorum_may_hang_on(view, *next))
      return wait_for("the first member with the new spec to come up");
    return restart(view, *next, view.target);
  }
  if (!next->healthy || !view.quorum) return wait_for(next->name + " to be healthy before the rollout goes on");
  if (view.joiner() != nullptr && (view.joiner()->listed != nullptr || view.joiner()->problem().empty())) return {};
  if (view.count(&MemberView::active) > view.spec.size) return {};
  if (target_failing(view)) return wait_for("the last member with the new spec to be healthy");
  // In a larger cluster the first member serves as the test, and the quorum does without it.
  if (view.voters <= 2) {
    if (auto waiting = await_preflight(view)) return *waiting;
  }
  Decision decision = when_restartable(view, *next, restart(view, *next, view.target));
  decision.wants_preflight = view.observed.preflight.has_value();
  return decision;
}

}  // namespace etcdop::plan
