// Removes a member when the size is lowered, or when its replacement has joined in a rollout.

#include <tuple>

#include "plan/membership/membership.h"
#include "plan/resources/resources.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {
namespace {

// Sort key: the lowest is removed first. Among equals, the leader is removed last.
auto removal_order(const View& view, const MemberView& member) {
  const int on_same_node = view.count([&](const MemberView& other) {
    return other.pod != nullptr && member.pod != nullptr && other.pod->node == member.pod->node;
  });
  const Change change = member.change;
  return std::tuple(member.healthy, !member.must_move, !member.kept_unready, change != Change::Replacement,
                    !member.restarts_in_place, member.leader, -on_same_node, change == Change::None,
                    -member.since.time_since_epoch());
}

const MemberView* next_to_leave(const View& view) {
  return view.first([](const MemberView& member) { return member.active() && member.listed != nullptr; },
                    [&](const MemberView& member) { return removal_order(view, member); });
}

// Where there is no room for one more pod, a member has to leave before its replacement can come. If that does not
// help, the cluster heals on the old template, and stays there until many more replacements have found no room.
Decision make_room(const View& view, const MemberView& joiner, const MemberView& leaving) {
  // An autoscaler may be adding a node.
  if (!joiner.lacks_room || !may_leave_first_for(view, joiner) || view.now - joiner.since < view.spec.replace_after)
    return {};
  if (auto waiting = await_preflight(view)) return *waiting;
  Decision decision = remove_member(view, leaving, "its replacement has no room beside it");
  decision.wants_preflight = view.observed.preflight.has_value();
  if (decision.steps.empty() || !std::holds_alternative<RemoveMember>(decision.steps.front().action)) return decision;
  ClusterState state = *view.state;
  state.left_first_for = joiner.spec.template_id;
  // The joiner's time to start runs from now.
  state.member(joiner.name).missing_since = view.now;
  decision.steps.insert(decision.steps.begin(), check_pod(view, joiner, view.target));
  decision.steps.push_back(save(view, std::move(state), "recording that " + leaving.name + " has left first"));
  return decision;
}

}  // namespace

bool may_leave_first_for(const View& view, const MemberView& joiner) {
  const MemberView* leaving = next_to_leave(view);
  return view.voters >= 2 && view.count(&MemberView::active) == view.spec.size && joiner.spec == view.target.spec &&
         leaving != nullptr && leaving->change == Change::Replacement &&
         view.state->left_first_for != joiner.spec.template_id &&
         !view.any([](const MemberView& member) { return member.active() && !member.healthy; });
}

Decision shrink(const View& view) {
  if (!view.quorum) return {};
  const MemberView* leaving = next_to_leave(view);
  const int surplus = view.count(&MemberView::active) - view.spec.size;
  if (leaving == nullptr || surplus < 0) return {};
  if (const MemberView* joiner = view.joiner()) return make_room(view, *joiner, *leaving);
  if (surplus == 0) return {};
  const bool succeeded = leaving->change == Change::Replacement;
  return remove_member(view, *leaving,
                       succeeded ? "its replacement has joined" : "the cluster is larger than spec.size");
}

}  // namespace etcdop::plan
