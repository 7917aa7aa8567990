// Restarts members on the target with their data in place: the unhealthy first, then followers, the leader last.

#include "plan/quorum.h"
#include "plan/rules/rules.h"
#include "plan/target.h"
#include "plan/tls.h"
#include "plan/upkeep/upkeep.h"

namespace etcdop::plan {
namespace {

using State = api::Report::State;

bool needs_restart(const View& view, const MemberView& member) {
  if (!member.active() || !member.lost.empty() || (member.pod != nullptr && member.pod->terminating)) return false;
  const Change change = change_for(view, member);
  return change == Change::Image || change == Change::Pod;
}

// Not merely silent, which a member also is while it starts, or when the operator is the one that is cut off.
bool evidently_down(const View& view, const MemberView& member) {
  if (member.healthy || (member.pod != nullptr && (member.pod->ready || member.pod->etcd))) return false;
  if (member.pod == nullptr) return member.missing_since && view.now - *member.missing_since >= 10s;
  if (member.report() == nullptr) return !member.pod->problem.empty();
  return member.report()->state != State::Running || (view.quorum && member.report()->steady);
}

Decision restart(const View& view, const MemberView& member) {
  const Revision& target = view.target.revision;
  Record record = *view.record;
  record.member(member.name).revision = target;
  record.member(member.name).missing_since.reset();
  std::vector<Event> events;
  const api::Version& running = member.pod != nullptr ? member.pod->program.version : member.revision.version;
  if (running != target.version) {
    events.push_back({"Member Upgraded",
                      "Member " + member.name + " upgraded from " + running.text() + " to " + target.version.text()});
  }

  Decision decision;
  const bool in_place = change_for(view, member) == Change::Image;
  if (!in_place) decision.steps.push_back(check_pod(view, member, view.target));
  decision.steps.push_back(save(view, std::move(record), "recording the new revision of " + member.name));
  if (member.pod == nullptr) return decision;
  if (in_place) {
    api::Orders orders = member.pod->orders;
    orders.hold = false;  // the container must stop when it is told to
    decision.steps.push_back({SetProgram{member.name, member.pod->uid, program_for(view.target.from, target), orders},
                              "restarting " + member.name + " on " + target.image, std::move(events)});
  } else {
    decision.steps.push_back({DeletePod{member.name, member.pod->uid},
                              "restarting " + member.name + " in a pod with the new spec", std::move(events)});
  }
  return decision;
}

}  // namespace

Decision roll(const View& view) {
  if (!view.formed() || hibernating(view)) return {};
  const MemberView* next = view.first([&](const MemberView& member) { return needs_restart(view, member); },
                                      [&](const MemberView& member) {
                                        return std::tuple(!evidently_down(view, member), member.healthy, member.leader);
                                      });
  if (next == nullptr) return {};
  // A new pod takes whatever its Secrets hold.
  const std::string obstacle = tls_obstacle(view, view.target.from.tls.secrets);
  if (!obstacle.empty() && change_for(view, *next) == Change::Pod) return wait_for(obstacle);

  if (evidently_down(view, *next)) {
    if (target_failing(view) && !target_proven(view)) return wait_for("the first member with the new spec to come up");
    return restart(view, *next);
  }
  if (!next->healthy || !view.quorum) return wait_for(next->name + " to be healthy before the rollout goes on");
  if (view.joiner() != nullptr && (view.joiner()->listed != nullptr || view.joiner()->problem().empty())) return {};
  if (view.count(&MemberView::active) > view.spec.size) return {};
  if (target_failing(view)) return wait_for("the last member with the new spec to be healthy");
  // In a larger cluster the first member is the trial, and the quorum does without it.
  if (view.voters <= 2) {
    if (auto waiting = await_trial(view)) return *waiting;
  }
  Decision decision = when_restartable(view, *next, restart(view, *next));
  decision.wants_trial = view.observed.trial.has_value();
  return decision;
}

}  // namespace etcdop::plan
