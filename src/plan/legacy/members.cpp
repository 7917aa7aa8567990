#include "plan/legacy/members.h"

#include "api/names.h"
#include "base/text.h"
#include "plan/legacy/edits.h"
#include "plan/model/names.h"

namespace etcdop::plan {
namespace {

constexpr char kUsePvcs[] = "adopt-claims";

bool is_usable_legacy_pod(const Pod& pod) { return pod.legacy && pod.owner != Owner::Another; }

const Pod* newest_legacy_pod(const Observed& observed) {
  const auto rank = [](const Pod& pod) { return std::tuple(is_usable_legacy_pod(pod), !pod.finished, pod.created); };
  const auto newest = std::ranges::max_element(observed.pods, {}, rank);
  return newest != observed.pods.end() && is_usable_legacy_pod(*newest) ? &*newest : nullptr;
}

// Members that the legacy operator added after it had been given the cluster back belong with those that we knew.
MemberMetadata epoch_metadata(const View& view) {
  if (view.state != nullptr)
    return {.epoch = view.state->epoch, .token = view.state->token, .restores = view.state->restores};
  MemberMetadata metadata{.epoch = 0, .token = to_hex(stable_hash("adopted " + view.observed.uid))};
  for (const Pod& pod : view.observed.pods)
    if (pod.metadata && pod.owner != Owner::Another && pod.metadata->epoch > metadata.epoch)
      metadata = {.epoch = pod.metadata->epoch, .token = pod.metadata->token, .restores = pod.metadata->restores};
  metadata.epoch = std::max(metadata.epoch, 1);
  return metadata;
}

}  // namespace

std::optional<protocol::LauncherStatus> stand_in_status(const Pod& pod) {
  if (!pod.etcd) return std::nullopt;
  return protocol::LauncherStatus{.pod_uid = pod.uid,
                                  .state = protocol::LauncherStatus::State::Running,
                                  .image = pod.command.image,
                                  .version = pod.command.version,
                                  .steady = true,
                                  .answering = true,
                                  .serving = pod.etcd->leader != 0,
                                  .start_id = pod.config.tls.start_id,
                                  .config_hash = pod.config_hash};
}

// One with no owner was orphaned, as by `kubectl delete --cascade=orphan`, and the Services would lead to it.
bool is_unmarked(const Pod& pod) {
  return !pod.metadata && is_usable_legacy_pod(pod) && (!pod.terminating || pod.owner == Owner::Us);
}

bool is_unmarked(const Observed& observed, const Pvc& pvc) {
  if (pvc.metadata || pvc.owner == Owner::Another) return false;
  const Pod* pod = named(observed.pods, pvc.name);
  if (pvc.owner == Owner::Us || (pod != nullptr && is_usable_legacy_pod(*pod) && pod->has_pvc)) return true;
  // With no owner and no pod it may be left from any earlier cluster of this name, so it takes the user's word.
  const bool has_state = observed.state && observed.state->owner_uid == observed.uid;
  return has_state ? observed.has_member(pvc.name) : observed.approval == kUsePvcs;
}

std::string doubt_about_pvcs(const View& view) {
  const Observed& observed = view.observed;
  std::vector<std::string> names;
  for (const Pvc& pvc : observed.pvcs) {
    if (pvc.metadata && pvc.metadata->may_have_run && pvc.owner != Owner::Another && !pvc.terminating) return "";
    if (!pvc.metadata && pvc.owner == Owner::Nobody && !pvc.terminating && !is_unmarked(observed, pvc))
      names.push_back(pvc.name);
  }
  const auto ready = std::ranges::count_if(
      observed.pods, [](const Pod& pod) { return pod.owner != Owner::Another && pod.ready && !pod.terminating; });
  if (names.empty() || ready >= quorum_of(view.spec.size)) return "";
  return "the PVCs " + join(names, ", ") +
         " have this cluster's labels, but neither a pod nor an owner. If they are not its members', take off their "
         "label " +
         api::kClusterLabel + "; if they are, run: " + approval_command(observed, kUsePvcs);
}

bool any_unmarked(const Observed& observed) {
  return std::ranges::any_of(observed.pods, [](const Pod& pod) { return is_unmarked(pod); }) ||
         std::ranges::any_of(observed.pvcs, [&](const Pvc& pvc) { return is_unmarked(observed, pvc); });
}

MemberMetadata first_metadata(const View& view, const std::string& name) {
  MemberMetadata metadata = epoch_metadata(view);
  metadata.may_have_run = metadata.inherited = true;
  const Pod* own = named(view.observed.pods, name);
  const Pod* model = own != nullptr && own->legacy ? own : newest_legacy_pod(view.observed);
  metadata.spec = view.target.spec;
  metadata.peer_url = peer_url_for(view.observed, name, view.target.from);
  if (model != nullptr) {
    metadata.spec.version = model->command.version;
    metadata.spec.image = model->command.image;
    metadata.peer_url = peer_url_like(model->legacy->peer_url, name);
  }
  return metadata;
}

std::optional<Condition> availability_before_adoption(const View& view) {
  if (view.state != nullptr) return std::nullopt;
  const auto& pods = view.observed.pods;
  const auto all = static_cast<int>(std::ranges::count_if(pods, is_usable_legacy_pod));
  const auto ready = std::ranges::count_if(pods, [](const Pod& pod) { return is_usable_legacy_pod(pod) && pod.ready; });
  if (all == 0) return std::nullopt;
  return Condition{Type::Available, ready >= quorum_of(all), Reason::Adopting,
                   std::to_string(ready) + " of coreos/etcd-operator's " + std::to_string(all) + " pods are Ready"};
}

std::vector<Condition> adoption_conditions(const View& view) {
  std::vector<Condition> conditions;
  std::vector<std::string> names;
  for (const MemberView& member : view.members)
    if (!member.restarts_in_place) names.push_back(member.name);
  if (!names.empty()) {
    conditions.push_back({Type::Adopted, true, Reason::OriginalPodsRemain,
                          "still in the pods that coreos/etcd-operator made: " + join(names, ", ")});
  }
  if (const auto& adoption = view.state->adoption) {
    conditions.push_back({Type::EditsHeld, true, Reason::AwaitingApproval,
                          "coreos/etcd-operator never applied " + list_edits(*adoption) +
                              ". Change the spec to what is running, or to apply it run: " +
                              approval_command(view.observed, incident_of(*adoption))});
  }
  return conditions;
}

}  // namespace etcdop::plan
