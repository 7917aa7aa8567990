#include <array>

#include "api/releases.h"
#include "plan/names.h"
#include "plan/quorum.h"
#include "plan/rules/rules.h"
#include "plan/target.h"
#include "plan/tls.h"

namespace etcdop::plan {
namespace {

// Long enough for a restart, so that a passing absence is not taken for a fault of the old spec.
constexpr Duration kOutdatedTimeout = 30s;
constexpr Duration kSchedulerTimeout = 10s;
// About an hour. Leaving first may have failed for a passing reason, such as a drain.
constexpr int kJoinsBeforeLeavingFirstAgain = 9;
// From the scheduler's messages. It gives no code.
constexpr std::array<std::string_view, 4> kCrowdingWords{"anti-affinity", "Insufficient", "topology spread",
                                                         "Too many pods"};

}  // namespace

Step save(const View& view, ClusterState state, std::string reason, std::vector<Event> events) {
  state.templates.try_emplace(view.target.spec.template_id, view.target.from);
  std::erase_if(state.templates, [&](const auto& entry) {
    return std::ranges::none_of(state.members,
                                [&](const Member& member) { return member.spec.template_id == entry.first; });
  });
  return {SaveState{std::move(state)}, std::move(reason), std::move(events)};
}

Decision remove_member(const View& view, const MemberView& member, const std::string& why, std::vector<Event> events) {
  const std::uint64_t id = member.listed->id;
  Step step{RemoveMember{view.via_any(id), id}, "removing member " + member.name + ": " + why, std::move(events)};
  // Removing the leader outright would stall writes for an election timeout.
  if (member.leader && api::has(member.pod->command.version, api::Feature::MoveLeader)) {
    const MemberView* next =
        view.first([&](const MemberView& other) { return other.dependable() && !other.leader; },
                   [&](const MemberView& other) { return change_for(view, other) != Change::None; });
    if (next != nullptr) {
      step = {MoveLeader{member.name, next->listed->id},
              "moving leadership to " + next->name + " before " + member.name + " leaves"};
    }
  }
  return when_removable(view, id, member.name, take(std::move(step)));
}

ClusterState plan_epoch(const View& view, int epoch, std::string token,
                        const std::optional<api::RestoreSnapshot>& restore_snapshot) {
  const Target target = bootstrap_target(view, restore_snapshot ? restore_snapshot->minor : 0);
  ClusterState state{.owner_uid = view.observed.uid,
                     .epoch = epoch,
                     .token = std::move(token),
                     .cluster_minor = target.spec.version.minor,
                     .settled_version = target.spec.version,
                     .templates = {{target.spec.template_id, target.from}},
                     .spec = view.spec,
                     .first_revision = restore_snapshot ? restore_snapshot->first_revision : 0,
                     .restore_snapshot = restore_snapshot};
  if (view.state != nullptr) state.adoption = view.state->adoption;
  for (int i = 0; i < view.spec.size; ++i) {
    const std::string name = new_member_name(view.observed.name, view.observed.entropy + i);
    state.members.push_back({.name = name,
                             .peer_url = peer_url_for(view.observed, name, target.from),
                             .stage = Member::Stage::Bootstrapping,
                             .spec = target.spec,
                             .since = view.now});
  }
  return state;
}

MemberSpec stand_in_spec(const View& view, const std::string& peer_url, const MemberSpec& known, bool durable,
                         ClusterState& state) {
  Template from = view.target.from;
  // Its peers go on dialling the address that it has, whatever the spec says by now.
  const bool https = peer_url.starts_with("https:");
  const Pod* pod = named(view.observed.pods, name_of_peer(peer_url));
  if (https && pod != nullptr && from.tls.secrets.peer_secret.empty()) from.tls.secrets = pod->secrets;
  from.tls.peer_https = https && !from.tls.secrets.peer_secret.empty();
  if (!durable) {
    from.pod.pvc.reset();
  } else if (!from.pod.pvc) {
    // The manifest has lost its PVC spec, but the member's data is still on a PVC.
    from.pod.pvc = api::default_pvc_policy();
  }
  MemberSpec spec{from.id(), from.pod_id(), known.version, known.image};
  state.templates.try_emplace(spec.template_id, std::move(from));
  return spec;
}

void forget(const View& view, const MemberView& member, ClusterState& state) {
  std::erase_if(state.members, [&](const Member& other) { return other.name == member.name; });
  if (member.stage != Member::Stage::Joining) return;
  state.next_join = view.now + backoff(++state.failed_joins, 1s, 5min);
  if (state.failed_joins >= kJoinsBeforeLeavingFirstAgain) state.left_first_for.clear();
}

bool given_up(const View& view, const MemberView& member) {
  if (!member.active() || member.healthy || !member.missing_since) return false;
  const Duration missing = view.now - *member.missing_since;
  if (change_for(view, member) == Change::Replacement && missing >= kOutdatedTimeout) return true;
  // A replacement would fail just as this member does, and going back to the old spec will heal it.
  // A pod that has no node may be tied to a stranded volume, which only a replacement can tell.
  const bool failing_on_target = member.spec.runs_as(view.target.spec) && !target_proven(view) &&
                                 member.pod != nullptr && !member.pod->unschedulable && !member.problem().empty();
  return missing > view.spec.replace_after && !failing_on_target;
}

bool lacks_room(const View& view, const MemberView& joiner) {
  if (joiner.may_have_run() || view.now - joiner.since < kSchedulerTimeout) return false;
  if (joiner.pod == nullptr) return tls_obstacle(view, joiner.built_from->tls.secrets).empty();  // as under a quota
  return joiner.pod->unschedulable && std::ranges::any_of(kCrowdingWords, [&](std::string_view words) {
           return joiner.pod->problem.contains(words);
         });
}

bool may_vote_before_start(const View& view, const MemberView& joiner) {
  if (view.quorum || joiner.stage != Member::Stage::Joining) return false;
  if (view.membership != nullptr) return joiner.voter();
  // An etcd that is restarted without a quorum answers no client. If this guess is wrong, etcd refuses the join.
  return !view.cluster_has(api::Feature::Learners) && view.any([](const MemberView& member) {
    return member.active() && member.launcher_status() != nullptr && member.launcher_status()->steady &&
           !member.launcher_status()->answering;
  });
}

bool hibernating(const View& view) {
  if (!view.spec.hibernate || !view.formed()) return false;
  // The pods of former members can be cleared away only while there is a quorum.
  const auto is_left_over = [&](const Pod& pod) {
    return pod.metadata && pod.metadata->token == view.state->token && !pod.terminating &&
           view.member(pod.name) == nullptr;
  };
  if (view.quorum && std::ranges::any_of(view.observed.pods, is_left_over)) return false;
  // Data that lives only in a pod is moved first, and a join is finished or undone while that is still possible.
  return !view.any([&](const MemberView& member) {
    if (member.lost.empty() && member.active() && !member.durable()) return true;
    // Stopping its launcher would void its one start token, and it may be needed for a quorum.
    if (member.lost.empty() && !member.nonce.empty() && member.awaits_start_token()) return true;
    const bool handed_back =
        member.launcher_status() != nullptr && member.launcher_status()->returned_nonce == member.nonce;
    if ((member.lost.empty() || handed_back) && member.pod != nullptr && may_vote_before_start(view, member))
      return true;
    return view.quorum && (!member.active() || !member.lost.empty() || must_move(view, member));
  });
}

std::optional<Decision> await_preflight(const View& view) {
  const MemberSpec& target = view.target.spec;
  const auto is_target = [&](const api::EtcdCommand& command) {
    return command.image == target.image && command.version == target.version;
  };
  if (view.any([&](const MemberView& member) { return member.dependable() && is_target(member.pod->command); })) {
    return std::nullopt;
  }
  const auto& preflight = view.observed.preflight;
  const bool current = preflight && is_target(preflight->command);
  if (current && preflight->passed) return std::nullopt;
  Decision decision = wait_for("image " + target.image + " to start in pod " + preflight_pod_name(view.observed.name) +
                               (current && !preflight->problem.empty() ? ": " + preflight->problem : ""));
  decision.wants_preflight = true;
  return decision;
}

}  // namespace etcdop::plan
