// One new member at a time: its pod first, then the membership, then the start token, then its vote. Up to the vote a
// failure costs nothing. It serves growing, healing, and rollouts in which a replacement joins before a member leaves.

#include "plan/membership/membership.h"
#include "plan/model/names.h"
#include "plan/model/quota.h"
#include "plan/model/target.h"
#include "plan/model/trust.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {
namespace {

// For a joiner that evidently cannot start, when there is something better to do than wait.
constexpr Duration kShortTimeout = 30s;
constexpr Duration kLongTimeout = 120s;

enum class Need { None, Member, Replacement };

Need need_of(const View& view) {
  const int active = view.count(&MemberView::active);
  const int sound = view.count(
      [&](const MemberView& member) { return member.active() && !member.lost() && !given_up(view, member); });
  const auto any_active = [&](auto holds) {
    return view.any([&](const MemberView& member) { return member.active() && holds(member); });
  };
  const bool moving = any_active([&](const MemberView& member) { return member.must_move; });
  const bool all_durable = !any_active([](const MemberView& member) { return !member.durable(); });
  if (view.spec.hibernate && all_durable && !moving) return Need::None;
  if (sound < view.spec.size || (moving && active == view.spec.size)) return Need::Member;
  const bool outdated = any_active([&](const MemberView& member) { return member.change == Change::Replacement; });
  return outdated && active == view.spec.size ? Need::Replacement : Need::None;
}

// What a healthy member runs, if that is not the target.
const MemberView* fallback(const View& view) {
  // Replacing the member that the target has failed on would only let the rollout go on to fail on the next.
  const bool short_of_members =
      view.count([](const MemberView& member) { return member.active() && !member.lost(); }) < view.spec.size;
  const auto failed_on_target = [&](const MemberView& member) {
    return given_up(view, member) && member.spec.runs_as(view.target.spec);
  };
  if (!short_of_members && view.any(failed_on_target)) return nullptr;
  // After a lost state, a member's spec may be one that no pod has run.
  return view.first(
      [&](const MemberView& member) {
        return member.healthy && !member.kept_unready && member.spec != view.target.spec;
      },
      [](const MemberView& member) {
        return !member.pod->metadata || member.pod->metadata->spec.pod_id != member.spec.pod_id;
      });
}

Decision plan_joiner(const View& view, Need need) {
  const std::string obstacle = tls_obstacle(view, view.target.from.tls.secrets);
  if (need == Need::Replacement) {
    if (!obstacle.empty()) return wait_for(obstacle);
    const bool all_well = !view.any([](const MemberView& member) {
      return !member.dependable() && !(member.kept_unready && member.change == Change::Replacement);
    });
    if (!all_well) return wait_for("all members to be healthy");
    if (image_source_changes(view)) {
      if (auto waiting = await_preflight(view)) return *waiting;
    }
  }
  if (view.now < view.state->next_join) {
    return wait_for(format_time(view.state->next_join) + " to add a member, after " +
                    std::to_string(view.state->failed_joins) + " failed attempts");
  }
  // Healing must not hang on an edit that does not work, nor on an old image that is gone, so it tries both in turn.
  const bool doubt_target =
      !obstacle.empty() || view.state->failed_joins % 2 == 1 ||
      (view.state->failed_joins == 0 && (target_failing(view) || image_source_changes(view)) && !target_proven(view));
  const MemberView* model = need == Need::Member && doubt_target ? fallback(view) : nullptr;
  const std::string name = new_member_name(view.observed.name, view.observed.entropy);
  ClusterState state = *view.state;
  state.members.push_back(
      {.name = name,
       .peer_url = peer_url_for(view.observed, name, model != nullptr ? *model->built_from : view.target.from),
       .spec = model != nullptr ? model->spec : view.target.spec,
       .since = view.now});
  return take(
      save(view, std::move(state), "planning member " + name + (need == Need::Member ? "" : " as a replacement")));
}

std::string reason_to_abandon(const View& view, const MemberView& joiner, Need need) {
  if (joiner.healthy) return joiner.kept_unready && joiner.change != Change::None ? "the spec has changed" : "";
  if (joiner.lost()) return joiner.is(Process::Empty) && !joiner.problem().empty() ? joiner.problem() : joiner.loss;
  if (joiner.voter() && joiner.runs_etcd()) return "";
  if (need == Need::None) return "it is no longer needed";
  if (joiner.may_have_run() && joiner.must_move) return "its pod or PVC is being deleted";
  const bool on_target = joiner.spec == view.target.spec;
  const bool like_a_member =
      view.any([&](const MemberView& member) { return member.active() && member.spec == joiner.spec; });
  if (!on_target && (need == Need::Replacement || !like_a_member)) return "the spec has changed";
  if (!joiner.missing_since) return "";
  const Duration missing = view.now - *joiner.missing_since;
  const bool has_choice = joiner.listed != nullptr || (need == Need::Member && fallback(view) != nullptr);
  const Duration patience = std::max(view.spec.replace_after, kLongTimeout);
  // Leaving first begins after `afterSeconds`, and takes a preflight pod and the PDB.
  const bool stuck = joiner.lacks_room && may_leave_first_for(view, joiner)
                         ? missing >= patience + kLongTimeout
                         : missing >= (has_choice && !joiner.problem().empty() ? kShortTimeout : patience);
  return !stuck ? "" : joiner.problem().empty() ? "it did not start" : joiner.problem();
}

Decision abandon(const View& view, const MemberView& joiner, const std::string& why, bool failed) {
  std::vector<Event> events;
  if (failed) events.push_back({"JoinFailed", "Gave up on new member " + joiner.name + ": " + why, true});
  if (joiner.listed != nullptr) return remove_member(view, joiner, why, std::move(events));
  ClusterState state = *view.state;
  forget(view, joiner, state);
  return take(save(view, std::move(state), "giving up on " + joiner.name + ": " + why, std::move(events)));
}

Decision issue_start_token(const View& view, const MemberView& joiner) {
  ClusterState state = *view.state;
  state.member(joiner.name).authorize(joiner.launcher_status()->nonce);
  return take(save(view, std::move(state), "giving " + joiner.name + " its start token"));
}

Decision advance_without_quorum(const View& view, const MemberView& joiner) {
  if (!joiner.may_vote_before_start) return {};
  ClusterState state = *view.state;
  Member& member = state.member(joiner.name);
  if (joiner.handed_token_back()) member.revoke();
  const bool fits_target = joiner.peer_url == peer_url_for(view.observed, joiner.name, view.target.from) &&
                           joiner.built_from->tls == view.target.from.tls &&
                           joiner.durable() == view.target.from.pod.pvc.has_value();
  if (member.nonce().empty() && !joiner.problem().empty())
    assign(fits_target ? view.target : stopgap_for(view, joiner), member, state);
  if (state != *view.state) return take(save(view, std::move(state), "starting " + joiner.name + " afresh"));
  return joiner.nonce().empty() && joiner.awaits_start_token() ? issue_start_token(view, joiner) : Decision{};
}

Decision add(const View& view, const MemberView& joiner) {
  if (const MemberView* down = view.find([](const MemberView& member) { return member.active() && !member.healthy; }))
    return wait_for(down->name + " to return, since etcd adds no member while a voter is down");
  if (would_be_locked_out(view, joiner)) return wait_for(joiner.name + " and its peers to trust each other");
  const bool learner = view.cluster_has(api::Feature::Learners);
  // A voter that cannot join takes the quorum of a small cluster, and the restart that would let it in needs a quorum.
  const MemberView* behind =
      view.find([&](const MemberView& member) { return member.healthy && tls_config_after_restart(view, member); });
  if (!learner && behind != nullptr) return wait_for(behind->name + " to load new CAs or certificates");
  Decision decision = take({AddMember{view.via_any(), joiner.peer_url, learner},
                            "adding " + joiner.name + (learner ? " as a learner" : " as a voter")});
  return learner ? decision : when_voter_can_be_added(view, std::move(decision));
}

Decision advance(const View& view, const MemberView& joiner) {
  const std::string problem = joiner.problem().empty() ? "" : ": " + joiner.problem();
  if (const std::string why = volume_too_small(view, joiner); !why.empty())
    return wait_for(joiner.name + " to get more room: " + why);
  if (joiner.listed == nullptr && joiner.awaits_start_token()) return add(view, joiner);
  if (joiner.nonce().empty())
    return joiner.awaits_start_token() ? issue_start_token(view, joiner)
                                       : wait_for(joiner.name + " to start" + problem);
  const bool serves = joiner.pod != nullptr && joiner.pod->etcd && !joiner.pod->terminating && !joiner.being_evicted;
  if (joiner.listed == nullptr || joiner.voter() || !serves) return wait_for(joiner.name + " to catch up" + problem);
  return when_voter_can_be_added(
      view, take({PromoteMember{view.via(), joiner.listed->id}, "promoting " + joiner.name + " to a voter"}));
}

}  // namespace

Decision join(const View& view) {
  const MemberView* joiner = view.joiner();
  if (!view.quorum) return joiner == nullptr ? Decision{} : advance_without_quorum(view, *joiner);
  const Need need = need_of(view);
  if (joiner == nullptr) return need == Need::None ? Decision{} : plan_joiner(view, need);
  const std::string why = reason_to_abandon(view, *joiner, need);
  return why.empty() ? advance(view, *joiner) : abandon(view, *joiner, why, need != Need::None);
}

}  // namespace etcdop::plan
