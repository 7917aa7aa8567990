#include "sim/store.h"

#include <algorithm>

#include "base/text.h"
#include "sim/world.h"

namespace etcdop::sim {

std::string Snapshot::sha256() const { return to_hex(cluster_id) + "@" + std::to_string(revision); }

Result<> start_worker(World& world, bool needs_store) {
  if (world.luck.percent(world.store.worker_death_percent)) return fail(Code::Internal, "the worker has died");
  if (needs_store && world.store.down) return fail(Code::Unavailable, "the store does not answer");
  return {};
}

const BackedUp* Series::latest_of(std::uint64_t cluster_id) const {
  const BackedUp* latest = nullptr;
  for (const BackedUp& state : states)
    if (state.snapshot.cluster_id == cluster_id &&
        (latest == nullptr || backup::precedes(latest->entry, state.entry, {})))
      latest = &state;
  return latest;
}

Result<const BackedUp*> Series::latest_for(const protocol::Requester& requester) const {
  std::vector<protocol::StoredEpoch> epochs;
  for (const BackedUp& state : states)
    if (&state == latest_of(state.snapshot.cluster_id))
      epochs.push_back({state.entry.lineage, state.snapshot.revision, state.entry.time});
  std::ranges::stable_sort(epochs, {}, &protocol::StoredEpoch::time);
  const protocol::StoredEpoch* chosen = TRY(protocol::choose_epoch(epochs, requester));
  return chosen != nullptr ? latest_of(chosen->lineage.cluster_id) : nullptr;
}

BackedUp& Series::add(const Snapshot& snapshot, protocol::Lineage lineage, Time time,
                      const std::string& namespace_name) {
  if (snapshot.revision > protocol::kEmptyRevision) namespace_of[snapshot.cluster_id] = namespace_name;
  return states.emplace_back(
      backup::Entry{"backup-" + std::to_string(++stored), snapshot.revision, time, 0, std::move(lineage)}, snapshot,
      time);
}

protocol::Outcome describe(const std::string& key, const Snapshot& snapshot) {
  return {.key = key,
          .sha256 = snapshot.sha256(),
          .revision = snapshot.revision,
          .minor = snapshot.minor,
          .cluster_id = snapshot.cluster_id};
}

Result<protocol::Outcome> inspect(World& world, const std::string& key, bool in_scratch) {
  RETURN_IF_ERROR(start_worker(world, !in_scratch));
  const auto& objects = in_scratch ? world.store.scratch : world.store.objects;
  const auto found = objects.find(key);
  if (found == objects.end()) return fail(Code::NotFound, "no such object");
  if (found->second.damaged) return fail(Code::Corrupt, "its checksum is wrong");
  world.store.verified.insert(found->second.sha256());
  return describe(key, found->second);
}

Result<protocol::Outcome> deliver(World& world, const std::string& key, bool in_scratch) {
  auto object = inspect(world, key, in_scratch);
  RETURN_IF_ERROR(object);
  const auto* state = world.object && world.object->state ? &*world.object->state : nullptr;
  if (state == nullptr || !state->restore_snapshot) return object;
  if (object->sha256 != state->restore_snapshot->sha256) return fail(Code::Corrupt, "the object has been replaced");
  for (Pod& pod : world.pods) {
    if (!pod.launcher || !world.reachable(pod)) continue;
    const protocol::LauncherConfig& config = pod.launcher->config;
    if (config.restore_snapshot && config.restore_snapshot->sha256 == object->sha256)
      pod.launcher->unpacked_for = object->sha256 + config.restore_members;
  }
  return object;
}

}  // namespace etcdop::sim
