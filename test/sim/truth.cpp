#include "sim/truth.h"

#include <algorithm>

#include "plan/model/view.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

// It has never run, and its one start token is unspent.
bool can_still_start(World& world, const std::string& name) {
  if (!world.object || !world.object->state) return false;
  const plan::Member* member = plan::named(world.object->state->members, name);
  if (member == nullptr) return false;
  if (!member->may_have_run()) return true;
  const Pod* pod = world.pod(name);
  if (pod == nullptr || !pod->launcher || pod->terminating || member->nonce().empty()) return false;
  return pod->launcher->launcher_status.nonce == member->nonce() ||
         pod->launcher->launcher_status.returned_nonce == member->nonce();
}

}  // namespace

bool is_restarting(const Pod& pod) {
  if (pod.legacy) return false;
  return pod.launcher->command.image != pod.command.image ||
         is_told_to_restart(pod.launcher->launcher_status, pod.config) ||
         (pod.launcher->terminated && !pod.terminating);
}

const Pod* sound_voter(World& world, const Cluster& cluster, const Peer& peer, bool counting_held) {
  const Pod* pod = peer.learner ? nullptr : world.in_touch(cluster, peer.id);
  if (pod == nullptr || is_restarting(*pod) || pod->disk->damaged) return nullptr;
  if ((pod->from.tls.peer_https || pod->from.tls.client_https()) && has_expired(world, *pod)) return nullptr;
  return !is_leaving(*pod) || (counting_held && pod->config.hold && pod->in_api) ? pod : nullptr;
}

int sound_others(World& world, const Cluster& cluster, const std::string& name, bool counting_held) {
  return static_cast<int>(std::ranges::count_if(cluster.peers, [&](const Peer& peer) {
    return peer.name != name && sound_voter(world, cluster, peer, counting_held) != nullptr;
  }));
}

bool is_sound_voter(World& world, const Pod& pod) {
  const Cluster* cluster = world.current_cluster();
  const Peer* peer = cluster != nullptr ? cluster->peer(pod.name) : nullptr;
  return peer != nullptr && sound_voter(world, *cluster, *peer) == &pod;
}

bool has_served_nothing(const Pod& pod) {
  const Cluster& cluster = *pod.disk->cluster;
  return cluster.leader == 0 && !pod.launcher->published &&
         (pod.launcher->launcher_status.steady || cluster.committed == 0);
}

bool is_idle(const World& world, const Pod& pod) {
  if (!pod.runs_etcd() || has_served_nothing(pod)) return true;
  return (!pod.launcher->published && pod.launcher->launcher_status.steady) ||
         (pod.from.tls.peer_https && has_expired(world, pod));
}

bool is_out_of_reach(const World& world, const plan::Pod& pod) {
  return world.object && pod.stranded_since && world.now - *pod.stranded_since >= world.object->spec.replace_after;
}

const Disk* surviving_disk(World& world, const Cluster& cluster, const Peer& peer) {
  const Pod* pod = world.pod(peer.name);
  const Pvc* pvc = world.pvc(peer.name);
  const Disk* disk = pvc != nullptr && !pvc->terminating ? pvc->disk.get() : nullptr;
  if (disk == nullptr && pod != nullptr && !pod->finished && (!pod->terminating || pod->runs_etcd()))
    disk = pod->disk.get();
  return disk != nullptr && disk->intact() && disk->cluster == &cluster && !cluster.is_copy ? disk : nullptr;
}

bool is_beyond_repair(World& world) {
  const Cluster* cluster = world.current_cluster();
  if (cluster == nullptr) {
    if (!world.object || !world.object->state) return false;
    const auto& initial_members = world.object->state->members;
    const auto able =
        std::ranges::count_if(initial_members, [&](const auto& each) { return can_still_start(world, each.name); });
    return able < majority_of(static_cast<int>(initial_members.size()));
  }
  const auto able = std::ranges::count_if(cluster->peers, [&](const Peer& peer) {
    if (peer.learner) return false;
    return cluster->started.contains(peer.id) ? surviving_disk(world, *cluster, peer) != nullptr
                                              : can_still_start(world, peer.name);
  });
  return able < majority_of(cluster->voters());
}

}  // namespace etcdop::sim
