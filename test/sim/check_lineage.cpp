// Whether a cluster serves only data that is its own or was chosen, deletes only its own past, and owns up to its
// losses.

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "sim/safety.h"

namespace etcdop::sim {
namespace {

// Whether the present epoch has taken the place of that one.
bool is_replaced(World& world, std::uint64_t cluster_id) {
  const Cluster* cluster = world.current_cluster();
  return cluster != nullptr && world.replaced[cluster->token].contains(cluster_id);
}

bool is_own_data(const World& world, std::uint64_t cluster_id) {
  const auto& namespace_of = world.store.series->namespace_of;
  return !namespace_of.contains(cluster_id) || namespace_of.at(cluster_id) == world.namespace_name;
}

bool is_approved(const World& world) {
  const auto& state = world.object->state;
  return state && state->incident && world.object->approval.starts_with(state->incident->id);
}

}  // namespace

Breach judge_latest(World& world, const Snapshot& snapshot) {
  if (is_own_data(world, snapshot.cluster_id)) return nullptr;
  const Series& series = *world.store.series;
  for (const auto& [cluster_id, namespace_name] : series.namespace_of) {
    if (namespace_name != world.namespace_name) continue;
    const BackedUp* own = series.latest_of(cluster_id);
    if (own != nullptr && own->snapshot.revision > protocol::kEmptyRevision)
      return "lineage: another namespace's data is taken for the latest, beside this one's own";
  }
  if (std::ranges::contains(series.namespace_of | std::views::values, world.namespace_name))
    world.excuse(Excuse::OwnBackupIsLost);
  return nullptr;
}

Breach judge_lineage(World& world, const plan::ClusterState& next) {
  if (!next.origin || !world.object || is_own_data(world, next.origin->copy.cluster_id)) return nullptr;
  const plan::Copy& copy = next.origin->copy;
  const Snapshot source{copy.cluster_id, copy.revision};
  if (world.chosen.contains(source.sha256())) return nullptr;
  const auto& present = world.object->state;
  // Whoever copied the volumes has chosen what is on them.
  if (copy.survivor.empty() && !is_approved(world)) {
    if (present && present->incident)
      return "lineage: a recovery takes another cluster's data, which nobody has chosen";
    if (const Breach breach = judge_latest(world, source)) return breach;
  }
  world.chosen.insert(source.sha256());
  return nullptr;
}

Breach judge_loss(World& world, const plan::ClusterState& next) {
  const Cluster* cluster = world.current_cluster();
  if (!next.origin || cluster == nullptr || cluster->is_copy) return nullptr;
  const plan::Copy& copy = next.origin->copy;
  // A standby acknowledges no client's write.
  if (cluster->is_standby()) return nullptr;
  const std::int64_t kept =
      std::max<std::int64_t>(copy.cluster_id == cluster->id ? copy.revision - cluster->first_revision : 0,
                             cluster->standby ? *cluster->standby->promoted_at : 0);
  if (kept >= std::ssize(cluster->acknowledged)) return nullptr;
  const auto judge_until = [&](Time last_write) -> Breach {
    const Duration lost = last_write - cluster->acknowledged.at(kept);
    constexpr std::string_view kBound = "at most the last ";
    const std::string& words = next.last_recovery->loss;
    const std::size_t bound = words.find(kBound);
    if (bound != std::string::npos && parse_duration(words.substr(bound + kBound.size())) < lost)
      return "status: a recovery loses more than the bound that it reports";
    const auto& allowed = world.object->spec.recovery.max_loss;
    return allowed && allowed < lost && !is_approved(world) ? "rule 5: more than maxLossSeconds is lost without consent"
                                                            : nullptr;
  };
  if (const Breach breach = judge_until(cluster->last_visible_write)) return breach;
  if (judge_until(cluster->acknowledged.back()) != nullptr) world.excuse(Excuse::DeletedPodRanOn);
  return nullptr;
}

Breach judge_expiry(World& world, const Snapshot& kept) {
  const Cluster* cluster = world.current_cluster();
  if (cluster == nullptr || !world.store.series->namespace_of.contains(cluster->id))
    return "rule 3: a safety copy is deleted although its cluster has never been backed up";
  if (kept.cluster_id == cluster->id) return nullptr;
  return is_replaced(world, kept.cluster_id) ? nullptr : "rule 3: data is deleted that no epoch has taken the place of";
}

void check_deleted_snapshot(World& world, const Snapshot& snapshot) {
  if (const Breach breach = judge_expiry(world, snapshot)) world.violate(breach);
}

void check_pruned(World& world, const Snapshot& snapshot) {
  if (!is_own_data(world, snapshot.cluster_id))
    return world.violate("lineage: retention deletes another namespace's snapshot");
  const BackedUp* left = world.store.series->latest_of(snapshot.cluster_id);
  if ((left == nullptr || left->snapshot.revision < snapshot.revision) && !is_replaced(world, snapshot.cluster_id))
    world.violate("lineage: retention deletes the last restorable point of a line");
}

}  // namespace etcdop::sim
