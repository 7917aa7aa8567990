// Whether the world keeps the rules, whoever has moved it.

#include <algorithm>

#include "api/names.h"
#include "base/text.h"
#include "sim/safety.h"
#include "sim/standby.h"
#include "sim/tls.h"
#include "sim/truth.h"

namespace etcdop::sim {
namespace {

void check_traffic(World& world, const plan::ServiceShape& service) {
  const auto epoch = service.selector.find(api::kEpochLabel);
  const Cluster* served = nullptr;
  for (const Pod& pod : world.pods) {
    if (!pod.ready || pod.terminating || !pod.runs_etcd()) continue;
    if (epoch != service.selector.end() && (!pod.metadata || epoch->second != std::to_string(pod.metadata->epoch)))
      continue;
    if (served != nullptr && served != pod.disk->cluster)
      world.violate("rules 4 and 5: one Service leads to two clusters");
    served = pod.disk->cluster;
  }
}

void check_trust(World& world, const Cluster& cluster) {
  std::vector<const Pod*> running;
  for (const Peer& peer : cluster.peers) {
    const Pod* pod = world.process_of(cluster, peer.id);
    if (pod == nullptr) continue;
    if (has_expired(world, *pod))
      ++world.mishaps;
    else if (!is_restarting(*pod) && !is_leaving(*pod))
      running.push_back(pod);
  }
  for (auto one = running.begin(); one != running.end(); ++one) {
    for (const Pod* other : std::ranges::subrange(running.begin(), one)) {
      if (peers_connect(world, **one, *other)) continue;
      const bool had_no_choice = (*one)->certificates.shown[0].unapproved || other->certificates.shown[0].unapproved;
      if (!had_no_choice || !is_split_by_sudden_ca(world, **one, *other))
        return world.violate("TLS: one member does not trust another's certificate");
      world.excuse(Excuse::SplitByNewCa);
      ++world.mishaps;
    }
  }
}

bool descends_from(const World& world, const Cluster& cluster, const std::string& sha256) {
  return cluster.restored_from == sha256 || std::ranges::any_of(world.clusters, [&](const Cluster& parent) {
           return cluster.restored_from.starts_with(to_hex(parent.id) + "@") && descends_from(world, parent, sha256);
         });
}

}  // namespace

void check_state(World& world) {
  if (const Cluster* cluster = world.secrets.empty() ? nullptr : world.current_cluster()) check_trust(world, *cluster);
  if (world.mishaps == 0 && is_beyond_repair(world))
    world.violate("rule 5: the cluster is lost with no mishap to blame");
  std::erase_if(world.taken_away, [&](const std::string& name) {
    const Pod* pod = world.pod(name);
    return pod != nullptr && pod->ready && is_sound_voter(world, *pod);
  });
  if (world.source) check_clients_of_standby(world);
  if (world.clusters.size() < 2) return;
  for (const Service& service : world.services)
    if (!service.shape.headless) check_traffic(world, service.shape);
}

void check_eviction(World& world, const Pod& pod) {
  const Cluster* cluster = world.current_cluster();
  // Before the first election no pod is Ready, and there is nothing to lose yet.
  if (!world.pdb || cluster == nullptr || cluster->committed == 0) return world.mishap();
  if (cluster->voters() == 1 || !is_sound_voter(world, pod)) return;
  const int others = sound_others(world, *cluster, pod.name, /*counting_held=*/true);
  if (others >= majority_of(cluster->voters())) return;
  // A pod that is not Ready is let go on the strength of the last count, whatever has happened since.
  const auto miscounted = std::ranges::count_if(world.pdb->healthy, [&](const std::string& name) {
    const Peer* peer = cluster->peer(name);
    if (name == pod.name) return !pod.ready;
    if (peer == nullptr) return !world.taken_away.contains(name);
    return sound_voter(world, *cluster, *peer, /*counting_held=*/true) == nullptr &&
           (!pod.ready || !world.taken_away.contains(name));
  });
  if (others + miscounted < majority_of(cluster->voters()))
    return world.violate("quorum guard: the PDB lets an eviction take the quorum");
  world.excuse(Excuse::StaleReadiness);
  world.mishap();
}

void check_restored(World& world, const std::string& sha256) {
  const Cluster* cluster = world.current_cluster();
  if (cluster == nullptr || cluster->leader == 0 || !descends_from(world, *cluster, sha256))
    world.violate("status: a restore has succeeded although no quorum serves its data");
}

void check_addition(World& world, const Cluster& cluster, const plan::AddMember& add) {
  const bool under_way = std::ranges::any_of(
      cluster.peers, [&](const Peer& peer) { return peer.learner || !cluster.started.contains(peer.id); });
  if (under_way) world.violate("rule 2: a member is added while another is still joining");
  if (cluster.minor >= 4 && !add.learner) world.violate("rule 2: a member joins as a voter, not as a learner");
}

void check_bootstrap(World& world, const protocol::StartToken& start_token) {
  if (start_token.kind == protocol::StartToken::Kind::Restore || world.clusters.empty()) return;
  // check_step has seen to it that the user asked for this.
  if (world.object && world.object->approval.ends_with("-empty")) return;
  const Cluster& last = world.clusters.back();
  const bool has_pvcs = std::ranges::any_of(world.pvcs, [&](const Pvc& pvc) {
    return pvc.disk->cluster == &last && pvc.owner_uid.empty() && !pvc.terminating && !pvc.released;
  });
  // With the state gone, the status is all that remembers a cluster that has left no PVC.
  const bool is_remembered =
      world.object && last.object_uid == world.object->uid && world.object->status.cluster_id == last.id;
  if (last.committed > 0 && (has_pvcs || is_remembered))
    world.violate("rule 4: the cluster is bootstrapped a second time");
}

void check_first_start(World& world, const Cluster& cluster, std::uint64_t id) {
  if (cluster.started.contains(id)) world.violate("rule 4: a member that has run starts empty under its old ID");
}

void check_start(World& world, const Pod& pod) {
  const Cluster& cluster = *pod.disk->cluster;
  if (cluster.is_copy) world.violate("lineage: etcd starts on a copy of another cluster's volume");
  const int minor = pod.launcher->command.version.minor;
  if (minor > cluster.minor + 1) world.violate("upgrades: a minor version is skipped");
  // Upstream's floors, apart from the operator's own table of them.
  for (const api::Version& floor : {api::Version{5, 32}, api::Version{6, 11}}) {
    if (minor <= floor.minor || cluster.minor > floor.minor) continue;
    for (const Peer& peer : cluster.peers) {
      const Pod* other = world.process_of(cluster, peer.id);
      if (other != nullptr && other->launcher->command.version < floor)
        world.violate("upgrades: the next minor meets a member below " + floor.text());
    }
  }
}

}  // namespace etcdop::sim
