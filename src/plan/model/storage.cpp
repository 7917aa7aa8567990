#include "plan/model/storage.h"

#include <algorithm>

#include "plan/model/spec_fields.h"

namespace etcdop::plan {
namespace {

// So it follows a change of --default-storage, which is one way out where no PVC can be bound.
bool has_never_run(const ClusterState& state) {
  return state.epoch == 1 && std::ranges::none_of(state.members, &Member::may_have_run);
}

// The last spec may have asked for a PVC that no member has got, and leaving it out is then the way back.
std::optional<api::PvcPolicy> storage_in_use(const ClusterState& state) {
  std::vector<std::optional<api::PvcPolicy>> in_use;
  for (const Member& member : state.members)
    if (member.active()) in_use.push_back(state.templates.at(member.spec.template_id).pod.pvc);
  if (in_use.empty() || !state.spec.pod.pvc || std::ranges::contains(in_use, state.spec.pod.pvc))
    return state.spec.pod.pvc;
  return *std::ranges::max_element(in_use, {}, &std::optional<api::PvcPolicy>::has_value);
}

}  // namespace

std::optional<api::PvcPolicy> default_storage(const Observed& observed, const ClusterState* state,
                                              const Settings& settings) {
  const auto for_new = settings.pvcs_by_default ? std::optional(api::default_pvc_policy()) : std::nullopt;
  if (state != nullptr) {
    const bool keeps = !has_never_run(*state) && (state->spec.pod.pvc || state->spec.omits_storage);
    return keeps ? storage_in_use(*state) : for_new;
  }
  // An adoption finds out what each member has.
  const auto is_legacy = [](const Pvc& pvc) { return !pvc.metadata && pvc.owner == Owner::Us; };
  const auto is_in_pod = [](const Pod& pod) {
    return pod.owner != Owner::Another && !pod.terminating && (pod.legacy || (pod.metadata && !pod.has_pvc));
  };
  if (std::ranges::any_of(observed.pvcs, is_legacy) || std::ranges::any_of(observed.pods, is_in_pod))
    return std::nullopt;
  const auto found = policy_of_found_pvcs(observed);
  return found ? found : for_new;
}

std::optional<api::PvcPolicy> policy_of_found_pvcs(const Observed& observed) {
  const auto rank = [](const Pvc& pvc) {
    const bool has_data = pvc.metadata && pvc.metadata->may_have_run && pvc.owner != Owner::Another && !pvc.terminating;
    return std::pair(has_data ? pvc.metadata->epoch : 0, pvc.bytes);
  };
  const auto latest = std::ranges::max_element(observed.pvcs, {}, rank);
  if (latest == observed.pvcs.end() || rank(*latest).first == 0) return std::nullopt;
  return api::default_pvc_policy(latest->bytes, latest->storage_class);
}

Result<api::ClusterSpec> on_pvcs(const api::ClusterSpec& spec, const std::optional<api::PvcPolicy>& policy) {
  if (!policy) return spec;
  return during("on the PVCs that it has or gets", with_values(spec, {{kPvcField, policy->json}}));
}

}  // namespace etcdop::plan
