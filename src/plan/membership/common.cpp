#include "plan/membership/membership.h"
#include "plan/model/diagnosis.h"
#include "plan/model/names.h"
#include "plan/model/target.h"

namespace etcdop::plan {
namespace {

// Long enough for a restart, so that a passing absence is not taken for a fault of the old spec.
constexpr Duration kOutdatedTimeout = 30s;
// About an hour. Leaving first may have failed for a passing reason, such as a drain.
constexpr int kJoinsBeforeLeavingFirstAgain = 9;

}  // namespace

void forget(const View& view, const MemberView& member, ClusterState& state) {
  std::erase_if(state.members, [&](const Member& other) { return other.name == member.name; });
  if (!member.joining()) return;
  state.next_join = view.now + backoff(++state.failed_joins, 1s, 5min);
  state.join_problem = diagnose(view, member);
  if (state.failed_joins >= kJoinsBeforeLeavingFirstAgain) state.left_first_for.clear();
}

void assign(const Target& target, Member& member, ClusterState& state) {
  state.templates.try_emplace(target.spec.template_id, target.from);
  member.spec = target.spec;
}

bool given_up(const View& view, const MemberView& member) {
  if (!member.active() || member.healthy || !member.missing_since) return false;
  const Duration missing = view.now - *member.missing_since;
  if (member.change == Change::Replacement && missing >= kOutdatedTimeout) return true;
  // A replacement would fail just as this member does, and going back to the old spec will heal it.
  // A pod that has no node may be tied to a stranded volume, which only a replacement can tell.
  const bool failing_on_target = member.spec.runs_as(view.target.spec) && member.change != Change::Pod &&
                                 !target_proven(view) && member.pod != nullptr && !member.pod->unschedulable &&
                                 !member.problem().empty();
  return missing > view.spec.replace_after && !failing_on_target;
}

Target stopgap_for(const View& view, const MemberView& member) {
  Target stopgap = view.target;
  stopgap.from = *member.built_from;
  if (member.joining() || !member.tied_to_pod()) {
    stopgap.from.registry = view.target.from.registry;
    stopgap.from.pod = view.target.from.pod;
    stopgap.from.pod.pvc = member.built_from->pod.pvc;
  }
  stopgap.spec.template_id = stopgap.from.id();
  stopgap.spec.pod_id = stopgap.from.pod_id();
  return stopgap;
}

std::optional<Decision> await_preflight(const View& view) {
  const MemberSpec& target = view.target.spec;
  const auto is_target = [&](const protocol::EtcdCommand& command) {
    return command.image == target.image && command.version == target.version;
  };
  if (view.any([&](const MemberView& member) { return member.dependable() && is_target(member.pod->command); }))
    return std::nullopt;
  const auto& preflight = view.observed.preflight;
  const bool current = preflight && is_target(preflight->command);
  if (current && preflight->passed) return std::nullopt;
  Decision decision = wait_for("image " + target.image + " to start in pod " + preflight_pod_name(view.observed.name) +
                               (current && !preflight->problem.empty() ? ": " + preflight->problem : ""));
  decision.wants_preflight = true;
  return decision;
}

}  // namespace etcdop::plan
