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

// A rollout stops at its first failure. But without a quorum that holds up no member that cannot run on what it has,
// and none at all once the target has been seen to start.
bool must_await_target(const View& view, const MemberView& member) {
  if (!target_failing(view) || target_proven(view)) return false;
  return view.quorum ||
         (!member.fails_to_run() && !member.is(Process::Unknown) && !view.any([&](const MemberView& other) {
           return other.steady() && !other.restart_pending && other.change == Change::None;
         }));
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
  assign(next, state.member(member.name), state);
  state.member(member.name).missing_since.reset();
  std::vector<Event> events;
  const api::Version& running = member.pod != nullptr ? member.pod->command.version : member.spec.version;
  if (running != target.version) {
    events.push_back({"Member Upgraded",
                      "Member " + member.name + " upgraded from " + running.text() + " to " + target.version.text()});
  }

  Decision decision;
  const bool in_place = member.tied_to_pod() || running_spec(member).pod_id == target.pod_id;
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

// Without a quorum no replacement can join. And while a member is down, the others cannot restart to trust the CA of
// other Secrets. So it has to be fixed as it is.
Decision fix_in_place(const View& view, bool secrets_wait) {
  const auto is_held_up = [&](const MemberView& member) {
    if (!member.active() || member.lost()) return false;
    if (member.change == Change::Replacement) return !view.quorum;
    return member.change == Change::Pod && secrets_wait && (!view.quorum || given_up(view, member));
  };
  const auto has_stopgap = [&](const MemberView& member) {
    MemberSpec stopgap = stopgap_for(view, member).spec;
    if (member.tied_to_pod()) stopgap.pod_id = running_spec(member).pod_id;
    return running_spec(member).runs_as(stopgap);
  };
  const bool has_failed = view.any([&](const MemberView& member) {
    return is_held_up(member) && has_stopgap(member) && !member.steady() &&
           (member.pod == nullptr || !member.pod->stranded_since);
  });
  const MemberView* next = view.find([&](const MemberView& member) {
    return is_held_up(member) && evidently_down(view, member) && !member.terminating() && !has_stopgap(member) &&
           (member.restarts_in_place || !member.tied_to_pod()) && (!has_failed || member.fails_to_run()) &&
           !must_await_target(view, member);
  });
  return next == nullptr ? Decision{} : restart_for(Purpose::RestartWhileDown, view, *next, stopgap_for(view, *next));
}

// An initial member that may have run keeps its volume and its version. A rollout changes those once the cluster runs.
Target first_fix_for(const View& view, const MemberView& member) {
  Target fix = member.change == Change::Replacement ? stopgap_for(view, member) : view.target;
  if (member.spec.version != fix.spec.version) {
    fix.spec.version = member.spec.version;
    fix.spec.image = member.spec.image;
  }
  return fix;
}

// A voter may be tied by its volume to a node on which the scheduler has put a member that is lost, or one with another
// kind of volume. If that one's pod is made again, the pod that has waited longer gets the node.
Decision make_way(const View& view) {
  const MemberView* tied = view.find([](const MemberView& member) { return member.may_vote() && member.crowded_out; });
  if (view.quorum || tied == nullptr || tied->pvc == nullptr) return {};
  const MemberView* other = view.find([&](const MemberView& member) {
    if (!member.answers() || member.terminating()) return false;
    const bool holds_nothing = member.lost() && member.is(Process::Empty);
    const bool keeps_its_data = member.pvc != nullptr && !member.must_move;
    const bool may_yield =
        holds_nothing ||
        (keeps_its_data && (member.lost() ? member.joining() : member.pvc->storage_class != tied->pvc->storage_class));
    // Sooner than a recovery gives up on the voter.
    return may_yield && view.now - member.pod->created > view.spec.replace_after / 2;
  });
  if (other == nullptr) return {};
  return with_permit(may_disrupt(view, *other, Purpose::MakeWay), [&](const Permit& permit) {
    return take({DeletePod{permit}, "deleting pod " + other->name + ": " + tied->name + " may need its node"});
  });
}

}  // namespace

Decision restart_initial_member(const View& view) {
  // Until a majority has had its start tokens, the bootstrap is simply planned again.
  const bool has_begun = view.count(&Member::may_have_run) >= quorum_of(static_cast<int>(view.members.size()));
  if (!has_begun || view.confirmed || view.majority_lost() || view.any(&MemberView::handed_token_back)) return {};
  const MemberView* next = view.find([&](const MemberView& member) {
    return member.change != Change::None && member.may_have_run() && !member.lost() && !member.terminating() &&
           evidently_down(view, member) && !running_spec(member).runs_as(first_fix_for(view, member).spec);
  });
  if (next == nullptr || !tls_obstacle(view, view.target.from.tls.secrets).empty()) return {};
  return restart_for(Purpose::RestartWhileDown, view, *next, first_fix_for(view, *next));
}

Decision roll(const View& view) {
  if (Decision moving = make_way(view); !moving.steps.empty()) return moving;
  const MemberView* next = view.first(needs_restart, [&](const MemberView& member) {
    return std::tuple(!evidently_down(view, member), member.healthy, !member.kept_unready, member.leader);
  });
  // A new pod takes whatever its Secrets hold.
  const std::string obstacle = tls_obstacle(view, view.target.from.tls.secrets);
  if (next == nullptr || !evidently_down(view, *next) || !obstacle.empty()) {
    if (Decision fixing = fix_in_place(view, !obstacle.empty()); !fixing.steps.empty()) return fixing;
  }
  if (next == nullptr) return {};
  if (image_source_changes(view)) {
    if (auto waiting = await_preflight(view)) return *waiting;
  }
  if (!obstacle.empty() && next->change == Change::Pod) return wait_for(obstacle);

  if (evidently_down(view, *next)) {
    if (must_await_target(view, *next)) return wait_for("the first member with the new spec to come up");
    return restart_for(Purpose::RestartWhileDown, view, *next, view.target);
  }
  if (!next->healthy || !view.quorum) return wait_for(next->name + " to be healthy before the rollout goes on");
  if (view.joiner() != nullptr && (view.joiner()->listed != nullptr || view.joiner()->problem().empty())) return {};
  // It would take the node that the restarted member leaves.
  if (view.joiner() != nullptr && view.joiner()->crowded_out && may_leave_first_for(view, *view.joiner())) return {};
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
