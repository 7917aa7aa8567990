// A cluster that is revived from its PVCs never takes the place of later data in its backup unasked.

#include <format>

#include "base/text.h"
#include "plan/lifecycle/lifecycle.h"
#include "plan/model/lineage.h"
#include "plan/model/names.h"

namespace etcdop::plan {
namespace {

std::string consent_to_pvcs(const View& view, const ClusterState& state) {
  return "use-pvcs-" + to_hex(stable_hash(view.observed.uid + state.token)).substr(0, 8);
}

Decision ask_which_data(const View& view, const ClusterState& state, const std::string& on_pvcs,
                        const std::string& in_backup) {
  return {
      .waiting = std::format("the PVCs hold {}, and EtcdBackup {} may hold later data: {}. To use the backup, make an "
                             "EtcdRestore. To use the PVCs: {}",
                             on_pvcs, view.spec.recovery.backup, in_backup,
                             approval_command(view.observed, consent_to_pvcs(view, state))),
      .needs_consent = true};
}

}  // namespace

std::optional<Decision> look_at_backup(const View& view, ClusterState& revived) {
  const std::string& backup = view.spec.recovery.backup;
  const std::string consent = consent_to_pvcs(view, revived);
  const bool has_pods = std::ranges::any_of(view.observed.pods, [&](const Pod& pod) {
    return pod.owner != Owner::Another && named(revived.members, pod.name) != nullptr;
  });
  const bool is_copy = protocol::is_of_other_namespace(revived.members.front().peer_url, view.observed.namespace_name);
  if (backup.empty() || has_pods || is_copy || revived.cluster_id == 0 || revived.standby ||
      view.observed.is_to_be_replaced() || view.observed.approval == consent)
    return std::nullopt;

  const protocol::Lineage own = lineage_of(view.observed, revived);
  const AsyncTasks tasks{consent, {SurveyBackup{backup, {own}}}};
  const Result<TaskResult>* latest = view.observed.recovery.outcome_of(tasks.scope, tasks.wanted.front());
  const std::string on_pvcs = "cluster ID " + to_hex(revived.cluster_id);
  Decision decision = wait_for("a look at EtcdBackup " + backup + ", which may hold later data than the PVCs");
  if (latest != nullptr && *latest) {
    const Copy& copy = (*latest)->copy;
    if (copy.cluster_id == revived.cluster_id) revived.comparison = {copy.revision};
    if (copy.key.empty() || revived.comparison || own.ancestor(copy.cluster_id) != nullptr) return std::nullopt;
    decision = ask_which_data(view, revived, on_pvcs,
                              std::format("cluster ID {} up to revision {}", to_hex(copy.cluster_id), copy.revision));
  } else if (latest != nullptr) {
    decision = ask_which_data(view, revived, on_pvcs, latest->error().message);
  }
  decision.tasks = tasks;
  return decision;
}

Decision compare_with_backup(const View& view) {
  if (!view.state->comparison) return {};
  ClusterState state = *view.state;
  auto& [wanted, found] = *state.comparison;
  const bool is_as_far = found == 0 && view.revision() >= wanted;
  if (is_as_far || view.observed.approval == consent_to_pvcs(view, state)) {
    state.comparison.reset();
    return take(save(view, std::move(state), "letting clients in"));
  }
  if (found != 0)
    return ask_which_data(view, state, std::format("revision {}", found), std::format("revision {}", wanted));
  if (!view.quorum) return {};
  found = view.revision();
  return take(save(view, std::move(state), "noting that the PVCs are behind the backup"));
}

}  // namespace etcdop::plan
