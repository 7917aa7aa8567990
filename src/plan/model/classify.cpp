#include "plan/model/view.h"

#include <array>

#include "plan/model/names.h"
#include "plan/model/target.h"

namespace etcdop::plan {
namespace {

using State = protocol::LauncherStatus::State;

constexpr Duration kTimeForSidecars = 1min;
// Clients wait for it, once a quorum has been promoted.
constexpr Duration kTimeToBePromoted = 5s;
// Until then, members that do not answer are only starting.
constexpr Duration kTimeToRestartPromoted = 30s;

constexpr Duration kSchedulerTimeout = 10s;
// From the scheduler's messages. It gives no code.
constexpr std::array<std::string_view, 4> kCrowdingWords{"anti-affinity", "Insufficient", "topology spread",
                                                         "Too many pods"};

Process process_in(const Pod* pod) {
  if (pod == nullptr) return Process::NoPod;
  const auto& status = pod->launcher_status;
  if (!status)
    return pod->unschedulable ? Process::Unschedulable : pod->problem.empty() ? Process::Unknown : Process::CannotStart;
  if (status->state == State::Running) return status->serving ? Process::Serving : Process::Isolated;
  if (status->state == State::Empty) return Process::Empty;
  return status->state == State::Crashing ? Process::Crashing : Process::Blocked;
}

bool has_restart_pending(const Pod& pod) {
  const protocol::LauncherStatus& status = *pod.launcher_status;
  return status.image != pod.command.image || status.version != pod.command.version ||
         is_told_to_restart(status, pod.config);
}

bool answers_for(const MemberView& member, const ClusterState& state) {
  if (member.pod == nullptr || !member.pod->etcd) return false;
  const EtcdAnswer& answer = *member.pod->etcd;
  return (state.cluster_id == 0 || answer.cluster_id == state.cluster_id) &&
         (member.id == 0 || answer.member_id == member.id);
}

std::string evidence_of_loss(const View& view, const MemberView& member) {
  if (member.healthy) return "";
  const auto reports = [&](State state) { return member.pod != nullptr && member.pod->reports(state); };
  if (reports(State::Foreign)) return "its volume holds another member's data";
  if (member.pod != nullptr && member.pod->etcd && !answers_for(member, *view.state))
    return "it answers as another member";
  if (std::ranges::contains(view.observed.declared_gone, member.name)) return "it was declared gone";
  if (!member.may_have_run()) return "";
  if (reports(State::Damaged)) return "its data is damaged: " + member.launcher_status()->problem;
  if (reports(State::Empty) && (member.nonce().empty() || member.launcher_status()->nonce != member.nonce()))
    return "its volume is empty";
  const bool has_pod = member.pod != nullptr && !member.pod->finished;
  if (!member.durable()) {
    const bool going = has_pod && member.pod->terminating && !member.pod->config.hold;
    if (has_pod && member.pod->node.empty()) return "its pod has never run";
    return !has_pod || going ? "its pod, which held its data, is gone" : "";
  }
  if (member.pvc == nullptr || (member.pvc->terminating && !has_pod)) return "its PVC was deleted";
  return member.pvc->lost ? "its volume was deleted" : "";
}

MemberView& add_member(View& view, const Member& recorded) {
  const Observed& observed = view.observed;
  MemberView& member = view.members.emplace_back(recorded);
  member.built_from = &view.state->templates.at(recorded.spec.template_id);
  member.pod = named(observed.pods, member.name);
  member.pvc = named(observed.pvcs, member.name);
  member.process = process_in(member.pod);
  member.copied = protocol::is_of_other_namespace(member.peer_url, observed.namespace_name);
  member.restarts_in_place = member.pod == nullptr || !member.pod->legacy;
  member.restart_pending = member.answers() && has_restart_pending(*member.pod);
  member.being_evicted = std::ranges::any_of(
      observed.pdbs, [&](const Pdb& pdb) { return std::ranges::contains(pdb.disrupted_pods, member.name); });
  member.must_move = std::ranges::contains(observed.declared_gone, member.name) ||
                     (member.durable() ? member.pvc != nullptr && member.pvc->terminating : member.terminating());
  return member;
}

void judge_by_membership(const View& view, MemberView& member) {
  if (const EtcdAnswer* membership = view.membership) {
    const auto name_of = [](const EtcdMember& listed) { return name_of_peer(listed.peer_url); };
    const auto found = std::ranges::find(membership->members, member.name, name_of);
    if (found != membership->members.end()) member.listed = &*found;
    member.healthy = view.confirmed && member.voter() && answers_for(member, *view.state) &&
                     member.pod->etcd->linearizable && member.pod->etcd->cluster_id == membership->cluster_id;
    member.leader = member.healthy && member.listed->id == membership->leader;
  }
  member.named_as_voter =
      !view.confirmed && view.any([&](const MemberView& other) { return other.knows_voter(member.name); });
  member.loss = evidence_of_loss(view, member);
  if (member.may_have_run() && !member.is(Process::Empty)) member.data = Data::Intact;
  if (!member.loss.empty()) member.data = Data::Lost;
  const bool alive = member.answers() ? member.runs_etcd() : member.pod != nullptr && member.pod->ready;
  member.defragmenting =
      !member.healthy && alive && !member.lost() && view.state->maintenance.excuses(member.id, view.now);
}

// One that went on as a standby would give each later write another revision, so it must never be a member again.
void judge_by_promotion(View& view) {
  if (view.standby() == nullptr || view.standby()->converting() == nullptr) return;
  if (view.count([](const MemberView& member) { return member.healthy && member.promoted(); }) < quorum_of(view.voters))
    return;
  for (MemberView& member : view.members) {
    const bool is_late = member.missing_since && view.now - *member.missing_since >= kTimeToBePromoted;
    if (member.promoted() || member.lost() || (!member.healthy && !is_late)) continue;
    member.data = Data::Lost;
    member.loss = "it has missed the promotion of the standby";
    member.healthy = member.leader = false;
  }
}

bool is_kept_unready(const View& view, const MemberView& member) {
  if (!member.healthy || member.pod->kept_unready_by.empty() || !member.answers() || member.terminating() ||
      member.being_evicted || member.restart_pending)
    return false;
  return !member.pod->problem.empty() || view.now - member.pod->running_since.value_or(view.now) >= kTimeForSidecars;
}

bool is_crowded_out(const MemberView& member) {
  return member.is(Process::Unschedulable) && std::ranges::any_of(kCrowdingWords, [&](std::string_view words) {
           return member.pod->problem.contains(words);
         });
}

bool may_vote_before_start(const View& view, const MemberView& member) {
  if (view.quorum || !member.joining()) return false;
  if (view.membership != nullptr) return member.voter();
  // An etcd that is restarted without a quorum answers no client. If this guess is wrong, etcd refuses the join.
  const auto is_mute = [](const MemberView& other) {
    return other.active() && other.steady() && !other.launcher_status()->answering &&
           other.launcher_status()->voters.empty();
  };
  return !view.cluster_has(api::Feature::Learners) && (member.named_as_voter || view.any(is_mute));
}

bool can_hibernate(const View& view) {
  // The pods of former members can be cleared away only while there is a quorum.
  const auto is_left_over = [&](const Pod& pod) {
    return pod.metadata && pod.metadata->token == view.state->token && !pod.terminating &&
           view.member(pod.name) == nullptr;
  };
  if (std::ranges::any_of(view.observed.pods, is_left_over)) return false;
  // Data that lives only in a pod is moved first, and a join is finished or undone while that is still possible.
  return !view.any([&](const MemberView& member) {
    if (!member.lost() && member.active() && !member.durable()) return true;
    // Stopping its launcher would void its one start token, and it may be needed for a quorum.
    if (!member.lost() && member.has_start_token()) return true;
    if ((!member.lost() || member.handed_token_back()) && member.pod != nullptr && member.may_vote_before_start)
      return true;
    return view.quorum && (!member.active() || member.lost() || member.must_move);
  });
}

Lifecycle lifecycle_of(const View& view) {
  if (view.state == nullptr) return Uninitialized{};
  // As in the legacy operator, a new cluster comes up even if it is paused.
  if (!view.formed()) return view.state->incident ? Lifecycle(BootstrapFailed{}) : Bootstrapping{};
  const bool is_promoting = view.standby() != nullptr && view.standby()->following() == nullptr;
  if (is_promoting && !view.state->incident) {
    const Standby::Converting* converting = view.standby()->converting();
    return Promoting{converting != nullptr && view.now - converting->since >= kTimeToRestartPromoted};
  }
  if (view.spec.paused) return Paused{};
  if (view.spec.hibernate && !is_promoting && can_hibernate(view)) return Hibernating{};
  return view.state->incident ? Lifecycle(QuorumLost{}) : Running{};
}

}  // namespace

void classify_members(View& view) {
  view.members.reserve(view.state->members.size());
  for (const Member& recorded : view.state->members) {
    const MemberView& member = add_member(view, recorded);
    if (!answers_for(member, *view.state) || member.pod->etcd->members.empty()) continue;
    // Each list that follows a linearizable read is current. The leader's is also the first to show a change.
    const EtcdAnswer& answer = *member.pod->etcd;
    if (view.membership == nullptr || (answer.linearizable && (!view.confirmed || answer.leader == answer.member_id))) {
      view.membership = &answer;
      view.confirmed = answer.linearizable;
    }
  }
  for (MemberView& member : view.members) judge_by_membership(view, member);
  view.voters = view.membership != nullptr
                    ? static_cast<int>(std::ranges::count(view.membership->members, false, &EtcdMember::learner))
                    : view.count(std::not_fn(&Member::joining));
  judge_by_promotion(view);
  view.quorum = view.count(&MemberView::healthy) >= quorum_of(view.voters);
}

void classify_against_spec(View& view) {
  for (MemberView& member : view.members) {
    const auto stranded = member.pod != nullptr && !member.answers() ? member.pod->stranded_since : std::nullopt;
    if (member.survivor() && stranded && view.now - *stranded >= view.spec.replace_after)
      member.data = Data::Unreachable;
    member.change = change_for(view, member);
    member.has_tried_to_elect =
        member.steady() && member.isolated_since && view.now - *member.isolated_since >= kTimeToElect;
    member.kept_unready = is_kept_unready(view, member);
    member.crowded_out = is_crowded_out(member);
    member.lacks_room = !member.may_have_run() &&
                        view.now - (member.pod != nullptr ? member.pod->created : member.since) >= kSchedulerTimeout &&
                        (member.pod == nullptr ? view.observed.over_quota : member.crowded_out);
    member.may_vote_before_start = may_vote_before_start(view, member);
  }
  view.lifecycle = lifecycle_of(view);
}

}  // namespace etcdop::plan
