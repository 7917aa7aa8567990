#include "plan/model/lineage.h"

namespace etcdop::plan {
namespace {

// They have to fit in a stored object's metadata, of which S3 allows 2 KiB.
constexpr std::size_t kMostAncestors = 24;

// A promotion keeps the epoch, so only the members' own records show it.
bool is_promoted_further(const ClusterState& state, const Observed& observed) {
  const auto is_further = [&](const auto& object, const std::optional<protocol::StandbyConfig>& standby) {
    return object.metadata->token == state.token &&
           (!standby || (standby->promotion && state.standby->converting() == nullptr));
  };
  return std::ranges::any_of(observed.pods,
                             [&](const Pod& pod) {
                               return pod.metadata && may_have_run(pod) && is_further(pod, pod.config.standby);
                             }) ||
         std::ranges::any_of(observed.pvcs, [&](const Pvc& pvc) {
           return pvc.metadata && pvc.metadata->may_have_run && is_further(pvc, pvc.metadata->standby);
         });
}

}  // namespace

protocol::Lineage lineage_of(const Observed& observed, const ClusterState& state) {
  return {state.cluster_id, observed.namespace_name + "/" + observed.name, observed.uid, state.ancestors};
}

protocol::Lineage lineage_of(const Observed& observed) {
  const bool has_state = observed.state && observed.state->owner_uid == observed.uid;
  return has_state ? lineage_of(observed, *observed.state) : lineage_of(observed, {});
}

std::vector<protocol::Ancestor> ancestors_of_next(const View& view, const std::optional<protocol::Ancestor>& seed) {
  protocol::Lineage next;
  // The cluster that volumes were copied from goes on.
  if (view.state != nullptr && !view.is_copy()) {
    const std::uint64_t present = view.state->cluster_id;
    // Starting empty takes the place of no data, so all that is stored of it stays.
    if (present != 0) next.ancestors.push_back({present, seed ? std::nullopt : std::optional<std::int64_t>(0)});
    if (seed) next.ancestors.append_range(view.state->ancestors);
  }
  if (seed && !next.replaced({seed->cluster_id})) {
    std::erase_if(next.ancestors, [&](const protocol::Ancestor& one) { return one.cluster_id == seed->cluster_id; });
    next.ancestors.insert(next.ancestors.begin(), *seed);
  }
  next.ancestors.resize(std::min(next.ancestors.size(), kMostAncestors));
  return next.ancestors;
}

void inherit_seeds(const protocol::Lineage& source, std::vector<protocol::Ancestor>& ancestors) {
  for (const protocol::Ancestor& one : source.ancestors)
    if (one.revision > 0 && ancestors.size() < kMostAncestors &&
        !std::ranges::contains(ancestors, one.cluster_id, &protocol::Ancestor::cluster_id))
      ancestors.push_back(one);
}

bool may_have_run(const Pod& pod) {
  return pod.config.start_token || pod.config.cluster_id != 0 || pod.metadata->inherited;
}

bool is_outdated(const ClusterState& state, const Observed& observed) {
  if (state.standby && is_promoted_further(state, observed)) return true;
  const auto is_later = [&](const auto& object) {
    const MemberMetadata& metadata = *object.metadata;
    if (metadata.epoch <= state.epoch || object.owner == Owner::Another) return false;
    return object.owner == Owner::Us ||
           (state.cluster_id != 0 && !object.terminating &&
            std::ranges::contains(metadata.ancestors, state.cluster_id, &protocol::Ancestor::cluster_id));
  };
  return std::ranges::any_of(observed.pods,
                             [&](const Pod& pod) { return pod.metadata && may_have_run(pod) && is_later(pod); }) ||
         std::ranges::any_of(observed.pvcs, [&](const Pvc& pvc) {
           return pvc.metadata && pvc.metadata->may_have_run && !pvc.terminating && is_later(pvc);
         });
}

}  // namespace etcdop::plan
