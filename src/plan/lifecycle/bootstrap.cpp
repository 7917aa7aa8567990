// The initial members start together from one list, which is the fastest way to a quorum.

#include "base/text.h"
#include "plan/lifecycle/lifecycle.h"
#include "plan/model/quota.h"
#include "plan/model/trust.h"

namespace etcdop::plan {
namespace {

// So that one download can serve all initial members.
constexpr Duration kTimeoutBeforeDelivery = 15s;
// After this, initial members that cannot be scheduled or started no longer hold up the others.
constexpr Duration kInitialMembersTimeout = 60s;

bool ready_to_start(const View& view, const MemberView& member) {
  if (!member.awaits_start_token() || !view.state->restore_snapshot) return member.awaits_start_token();
  // What it has unpacked for an earlier list of initial members is of no use.
  const bool current = std::ssize(split(member.pod->config.restore_members, ',')) == std::ssize(view.members) &&
                       member.launcher_status()->config_hash == member.pod->config_hash;
  return current && member.launcher_status()->unpacked_sha256 == view.state->restore_snapshot->sha256;
}

bool planned_for_another_spec(const View& view) {
  return view.state->spec.size != view.spec.size ||
         view.any([&](const Member& member) { return member.spec != view.target.spec; });
}

Decision plan_again(const View& view, const std::string& why) {
  ClusterState state = plan_epoch(view, view.state->epoch, view.state->token, view.state->restore_snapshot);
  state.restores = view.state->restores;
  state.ancestors = view.state->ancestors;
  state.last_recovery = view.state->last_recovery;
  state.origin = view.state->origin;
  state.first_revision = view.state->first_revision;
  state.standby = view.state->standby;
  return take(save(view, std::move(state), "planning the initial members again " + why));
}

// No client has been answered, so there is nothing to keep. The new epoch shuts the old members out, should they start.
std::optional<Decision> start_over(const View& view) {
  const bool may_hold_data = view.any([](const MemberView& member) {
    return member.may_have_run() && (!member.is(Process::Crashing) || !member.launcher_status()->unused);
  });
  if (may_hold_data || view.state->restore_snapshot) return std::nullopt;
  ClusterState state = plan_epoch(view, view.state->epoch + 1, to_hex(view.observed.entropy));
  state.restores = view.state->restores;
  state.ancestors = view.state->ancestors;
  return take(save(view, std::move(state), "starting over for the edited spec, since no member has ever answered"));
}

Decision issue_start_token(const View& view) {
  ClusterState state = *view.state;
  std::vector<std::string> initial_members;
  for (const MemberView& member : view.members) {
    if (member.nonce().empty()) state.member(member.name).authorize(member.launcher_status()->nonce);
    initial_members.push_back(member.name + "=" + member.peer_url);
  }
  state.initial_cluster = etcdop::join(initial_members, ",");
  return take(save(view, std::move(state), "giving the initial members their start tokens"));
}

// The rest then unpack their snapshot again, since that is done for one list of initial members.
bool can_go_without_stragglers(const View& view) {
  if (!view.state->initial_cluster.empty() || !view.any(&MemberView::awaits_start_token) ||
      view.count(&MemberView::awaits_start_token) == std::ssize(view.members))
    return false;
  // A recovery that is short of nodes is still better than none. Foreign data is for the user to look at.
  return !view.any([&](const MemberView& member) {
    const bool overdue = view.now - member.since >= kInitialMembersTimeout || (view.state->origin && member.lacks_room);
    return !member.awaits_start_token() && (!overdue || member.lost());
  });
}

Decision go_without_stragglers(const View& view) {
  ClusterState state = *view.state;
  std::erase_if(state.members, [&](const Member& member) { return !view.member(member.name)->awaits_start_token(); });
  return take(save(view, std::move(state), "bootstrapping the cluster without the members that cannot start"));
}

}  // namespace

bool delivery_is_due(const View& view) {
  const auto& snapshot = view.state->restore_snapshot;
  const bool needed = snapshot && view.any([&](const MemberView& member) {
    return member.awaits_start_token() && member.launcher_status()->unpacked_sha256 != snapshot->sha256;
  });
  return needed && !view.any([&](const MemberView& member) {
    return !member.answers() && view.now - member.since < kTimeoutBeforeDelivery;
  });
}

Decision bootstrap(const View& view) {
  if (view.confirmed || view.majority_lost()) return {};
  if (const MemberView* member = view.find(&MemberView::handed_token_back)) {
    ClusterState state = *view.state;
    state.member(member->name).revoke();
    return take(save(view, std::move(state), member->name + " did not start: " + member->problem()));
  }
  // While a majority has yet to run, no write can have been taken, and no EtcdRestore can have given up on this epoch.
  const bool is_untouched =
      view.count(std::not_fn(&Member::may_have_run)) >= quorum_of(static_cast<int>(view.members.size()));
  if (planned_for_another_spec(view)) {
    if (is_untouched) return plan_again(view, "for the edited spec");
    const bool needs_new_members = view.any(
        [](const MemberView& one) { return one.change == Change::Replacement || one.change == Change::Image; });
    if (auto again = needs_new_members ? start_over(view) : std::nullopt) return *again;
    // If all of them fail to start they hand their start tokens back, and then the edit can take effect.
    if (!view.any(&MemberView::steady)) return wait_for("the initial members to start or fail");
  }
  for (const MemberView& member : view.members)
    if (const std::string why = volume_too_small(view, member); !why.empty())
      return wait_for(member.name + " to get more room: " + why);
  const MemberView* straggler =
      view.find([&](const MemberView& member) { return member.nonce().empty() && !ready_to_start(view, member); });
  const std::string obstacle = tls_obstacle(view, view.target.from.tls.secrets);
  if (straggler == nullptr) {
    if (view.state->initial_cluster.empty()) {
      if (const MemberView* behind = behind_on_tls(view))
        return wait_for(behind->name + " to take up new certificates");
      if (!obstacle.empty()) return wait_for(obstacle);
    }
    return view.any([](const Member& member) { return member.nonce().empty(); })
               ? issue_start_token(view)
               : wait_for("the initial members to elect a leader");
  }
  if (const std::string& problem = view.observed.auth.secret_problem; !problem.empty() && straggler->pod == nullptr)
    return wait_for("root's password: " + problem);
  if (can_go_without_stragglers(view)) return go_without_stragglers(view);
  if (!obstacle.empty()) return wait_for(obstacle);
  const std::string problem = straggler->problem();
  const std::string source = view.state->last_recovery ? " from " + view.state->last_recovery->source : "";
  return wait_for(straggler->name +
                  (straggler->awaits_start_token() ? " to receive the snapshot" + source : " to start") +
                  (problem.empty() ? "" : ": " + problem));
}

}  // namespace etcdop::plan
