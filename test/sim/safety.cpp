#include "sim/safety.h"

#include <algorithm>

#include "api/names.h"
#include "plan/view.h"
#include "sim/kubernetes.h"
#include "sim/recovery.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

// Kubernetes takes this long to notice a dead node, and meanwhile its PDBs count on the pods there.
constexpr Duration kBlindAfterMishap = 60s;

bool is_leaving(const Pod& pod) { return pod.terminating || pod.evicted; }

bool is_restarting(const Pod& pod) {
  if (pod.legacy) return false;
  return pod.launcher->command.image != pod.command.image ||
         pod.launcher->launcher_status.start_id != pod.config.tls.start_id ||
         (pod.launcher->terminated && !pod.terminating);
}

// The voter's pod, if its etcd is running and will go on doing so. One that holds on while it is deleted may count.
const Pod* sound_voter(World& world, const Cluster& cluster, const Peer& peer, bool counting_held = false) {
  const Pod* pod = peer.learner ? nullptr : world.in_touch(cluster, peer.id);
  if (pod == nullptr || is_restarting(*pod) || pod->disk->damaged || has_expired(world, *pod)) return nullptr;
  return !is_leaving(*pod) || (counting_held && pod->config.hold) ? pod : nullptr;
}

int sound_others(World& world, const Cluster& cluster, const std::string& name, bool counting_held = false) {
  return static_cast<int>(std::ranges::count_if(cluster.peers, [&](const Peer& peer) {
    return peer.name != name && sound_voter(world, cluster, peer, counting_held) != nullptr;
  }));
}

bool is_sound_voter(World& world, const Pod& pod) {
  const Cluster* cluster = world.current_cluster();
  const Peer* peer = cluster != nullptr ? cluster->peer(pod.name) : nullptr;
  return peer != nullptr && sound_voter(world, *cluster, *peer) == &pod;
}

// It has never run, and its one start token is unspent.
bool can_still_start(World& world, const std::string& name) {
  if (!world.object || !world.object->state) return false;
  const plan::Member* member = plan::named(world.object->state->members, name);
  if (member == nullptr) return false;
  if (!member->may_have_run()) return true;
  const Pod* pod = world.pod(name);
  if (pod == nullptr || !pod->launcher || pod->terminating || member->nonce.empty()) return false;
  return pod->launcher->launcher_status.nonce == member->nonce ||
         pod->launcher->launcher_status.returned_nonce == member->nonce;
}

void check_restart(World& world, const Pod& pod, const plan::Step& step) {
  if (!is_sound_voter(world, pod)) return;
  const Cluster& cluster = *pod.disk->cluster;
  // Restarted without a quorum, it serves nothing, not even a snapshot.
  if (cluster.leader == 0 && !pod.launcher->published &&
      (pod.launcher->launcher_status.steady || cluster.committed == 0))
    return;
  const int others = sound_others(world, cluster, pod.name);
  if (others >= majority_of(cluster.voters())) return;
  // A member that came back on a CA which the rest have never heard of can be let in only by restarting them.
  const Pod* leader = world.process_of(cluster, cluster.leader);
  const int locked_out = static_cast<int>(std::ranges::count_if(cluster.peers, [&](const Peer& peer) {
    const Pod* other = peer.learner ? nullptr : world.process_of(cluster, peer.id);
    return world.trust_was_upset && other != nullptr &&
           !peers_connect(world, leader != nullptr ? *leader : pod, *other);
  }));
  // Likewise an operator that they have never heard of, which until then cannot even learn who votes.
  const auto identity = world.secrets.find(pod.secrets.operator_secret);
  const bool operator_locked_out =
      world.trust_was_upset && identity != world.secrets.end() &&
      std::ranges::none_of(world.pods, [&](const Pod& other) {
        return other.runs_etcd() && admits_client(world, other, identity->second.certificate);
      });
  const bool no_way_round = locked_out > 0 ? leader == nullptr || others + locked_out == cluster.voters() - 1
                                           : cluster.voters() <= 2 && others == cluster.voters() - 1;
  if (!no_way_round && !operator_locked_out) {
    world.violate("rule 1: a voter is restarted although the rest make no quorum");
  } else if (!std::ranges::contains(step.events, "Outage", &plan::Event::reason)) {
    world.violate("rule 1: an outage is not announced");
  }
}

void check_destruction(World& world, const Disk& disk) {
  const Cluster* cluster = world.current_cluster();
  if (!disk.intact() || disk.cluster != cluster) return;
  const auto newer = std::ranges::count_if(cluster->peers, [&](const Peer& peer) {
    const Disk* other = peer.learner ? nullptr : surviving_disk(world, *cluster, peer);
    return other != nullptr && other != &disk && other->index >= disk.index;
  });
  const Peer* peer = cluster->peer(disk.member_id);
  if (peer != nullptr && !peer->learner) {
    world.violate("rule 3: a voter's data is deleted");
  } else if (newer < majority_of(cluster->voters())) {
    world.violate("rule 3: data is deleted although no quorum holds a newer copy");
  }
}

void check_program(World& world, const std::string& name, const api::EtcdCommand& command, const Premises& premises) {
  const Cluster* cluster = world.current_cluster();
  if (cluster != nullptr && cluster->peer(name) != nullptr && command.version.minor < premises.cluster_minor) {
    world.violate("upgrades: a member is taken below the cluster's version");
  }
  const Peer* peer = cluster != nullptr && cluster->downgrade_to != 0 ? cluster->peer(name) : nullptr;
  const Disk* disk = peer != nullptr ? surviving_disk(world, *cluster, *peer) : nullptr;
  if (disk != nullptr && command.version.minor < disk->storage_minor)
    world.violate("upgrades: a member is downgraded before it has rewritten its database");
}

bool cannot_work(const plan::ClusterState& state, const plan::MemberSpec& spec) {
  const api::PodPolicy& pod = state.templates.at(spec.template_id).pod;
  return spec.image.contains(kMissingImage) || spec.image.contains(kCrashingImage) ||
         pod.env_names.contains(kCrashingVariable) || pod.json.contains(kNoSuchNode);
}

void check_rollout(World& world, const plan::ClusterState& before, const plan::ClusterState& after) {
  for (const plan::Member& member : after.members) {
    const plan::Member* was = plan::named(before.members, member.name);
    if (was == nullptr || was->stage != plan::Member::Stage::Active || was->spec.runs_as(member.spec) ||
        !cannot_work(after, member.spec) || cannot_work(before, was->spec)) {
      continue;
    }
    const bool has_failed = std::ranges::any_of(before.members, [&](const plan::Member& other) {
      const Pod* pod = world.pod(other.name);
      return other.stage == plan::Member::Stage::Active && other.spec.runs_as(member.spec) && pod != nullptr &&
             pod->command.image == member.spec.image && !pod->legacy &&
             pod->metadata->spec.pod_id == member.spec.pod_id && pod->has_pvc && !pod->terminating &&
             !pod->runs_etcd() && pod->disk && pod->disk->intact();
    });
    if (has_failed) world.violate("rollouts: a spec that has failed on one member is given to another");
  }
}

struct StepChecker {
  World& world;
  const plan::Step& step;
  const Premises& premises;

  [[nodiscard]] const Pod* pod_of(const auto& action) const {
    const Pod* pod = world.pod(action.name);
    return pod != nullptr && pod->uid == action.uid ? pod : nullptr;
  }

  void operator()(const plan::RemoveMember& remove) const {
    const Cluster* cluster = world.current_cluster();
    const Peer* peer = cluster != nullptr ? cluster->peer(remove.id) : nullptr;
    if (peer == nullptr || sound_voter(world, *cluster, *peer, /*counting_held=*/true) == nullptr) return;
    const bool held = sound_voter(world, *cluster, *peer) == nullptr;
    if (sound_others(world, *cluster, peer->name, held) < majority_of(cluster->voters() - 1)) {
      world.violate("rule 1: a healthy voter is removed although the rest make no quorum");
    }
  }

  void operator()(const plan::DeletePod& deletion) const {
    const Pod* pod = pod_of(deletion);
    if (pod == nullptr || pod->terminating) return;
    check_source_kept(world, *pod);
    const Pvc* pvc = world.pvc(pod->name);
    if (pod->disk && !pod->finished && (pvc == nullptr || pvc->terminating)) check_destruction(world, *pod->disk);
    const bool holds_on = pod->runs_etcd() && pod->launcher->config.hold && pod->launcher->launcher_status.serving &&
                          world.reachable(*pod);
    if (holds_on && premises.heard_all_launchers)
      world.violate("rule 5: a deleted pod has not been told to stop serving");
    if (premises.hibernating) {
      world.last_mishap = world.now;  // the user has asked for this outage
    } else {
      check_restart(world, *pod, step);
    }
  }

  void operator()(const plan::DeletePvc& deletion) const {
    const Pvc* pvc = world.pvc(deletion.name);
    if (pvc == nullptr || pvc->uid != deletion.uid || pvc->terminating) return;
    check_destruction(world, *pvc->disk);
    if (pvc->disk->intact() && pvc->disk->cluster->committed > 0 && pvc->disk->cluster != world.current_cluster()) {
      world.violate("rule 3: the PVC of another epoch is deleted");
    }
  }

  void operator()(const plan::SetEtcdCommand& patch) const {
    const Pod* pod = pod_of(patch);
    if (pod == nullptr) return;
    if (pod->legacy) world.violate("adoption: the legacy operator's pod is patched, though it has no launcher");
    check_restart(world, *pod, step);
    check_program(world, patch.name, patch.command, premises);
  }

  void operator()(const plan::SetLauncherConfig& patch) const {
    const Pod* pod = pod_of(patch);
    if (pod != nullptr && !pod->legacy && pod->config.tls.start_id != patch.config.tls.start_id)
      check_restart(world, *pod, step);
  }

  void operator()(const plan::SaveState& save) const {
    if (!world.object || !world.object->state) return;
    check_rollout(world, *world.object->state, save.state);
    check_recovery(world, save.state, premises);
  }

  void operator()(const auto& /*harmless*/) const {}
};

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
    if (has_expired(world, *pod)) {
      world.mishap();
    } else if (!is_restarting(*pod) && !is_leaving(*pod)) {
      running.push_back(pod);
    }
  }
  for (const Pod* one : running) {
    for (const Pod* other : running) {
      if (peers_connect(world, *one, *other)) continue;
      if (world.trust_was_upset && (one->certificates.shown[0].unapproved || other->certificates.shown[0].unapproved)) {
        world.mishap();
      } else {
        world.violate("TLS: one member does not trust another's certificate");
      }
    }
  }
}

}  // namespace

const Disk* surviving_disk(World& world, const Cluster& cluster, const Peer& peer) {
  const Pod* pod = world.pod(peer.name);
  const Pvc* pvc = world.pvc(peer.name);
  const Disk* disk = pvc != nullptr && !pvc->terminating ? pvc->disk.get() : nullptr;
  if (disk == nullptr && pod != nullptr && !pod->finished && (!pod->terminating || pod->runs_etcd())) {
    disk = pod->disk.get();
  }
  return disk != nullptr && disk->intact() && disk->cluster == &cluster ? disk : nullptr;
}

void check_state(World& world) {
  if (const Cluster* cluster = world.secrets.empty() ? nullptr : world.current_cluster()) check_trust(world, *cluster);
  if (world.mishaps == 0 && is_beyond_repair(world))
    world.violate("rule 5: the cluster is lost with no mishap to blame");
  if (world.clusters.size() < 2) return;
  for (const Service& service : world.services) {
    if (!service.shape.headless) check_traffic(world, service.shape);
  }
}

void check_step(World& world, const plan::Step& step, const Premises& premises) {
  if (premises.undisturbed) std::visit(StepChecker{world, step, premises}, step.action);
}

void check_eviction(World& world, const Pod& pod) {
  const Cluster* cluster = world.current_cluster();
  // The clock can jump past that time before the model's Kubernetes has had its turn.
  const bool unnoticed =
      std::ranges::any_of(world.pods, [&](const Pod& other) { return other.ready && !world.reachable(other); });
  const bool blind = unnoticed || (world.last_mishap && world.now - *world.last_mishap < kBlindAfterMishap);
  // Kubernetes lets a pod that is not Ready go on the strength of a count that may be out of date.
  const bool miscounted = world.pdb && !pod.ready && world.pdb->healthy > ready_pods(world);
  // Before the first election no pod is Ready, and there is nothing to lose yet.
  if (!world.pdb || blind || miscounted || cluster == nullptr || cluster->committed == 0) {
    world.mishap();
  } else if (cluster->voters() > 1 && is_sound_voter(world, pod) &&
             sound_others(world, *cluster, pod.name, /*counting_held=*/true) < majority_of(cluster->voters())) {
    world.violate("quorum guard: the PDB lets an eviction take the quorum");
  }
}

void check_addition(World& world, const Cluster& cluster, const plan::AddMember& add) {
  const bool under_way = std::ranges::any_of(
      cluster.peers, [&](const Peer& peer) { return peer.learner || !cluster.started.contains(peer.id); });
  if (under_way) world.violate("rule 2: a member is added while another is still joining");
  if (cluster.minor >= 4 && !add.learner) world.violate("rule 2: a member joins as a voter, not as a learner");
}

void check_bootstrap(World& world, const api::StartToken& start_token) {
  if (start_token.kind == api::StartToken::Kind::Restore || world.clusters.empty()) return;
  // check_recovery has seen to it that the user asked for this.
  if (world.object && world.object->approval.ends_with("-empty")) return;
  const Cluster& last = world.clusters.back();
  const bool has_pvcs = std::ranges::any_of(world.pvcs, [&](const Pvc& pvc) {
    return pvc.disk->cluster == &last && pvc.owner_uid.empty() && !pvc.terminating && !pvc.released;
  });
  // With the state gone, the status is all that remembers a cluster that has left no PVC.
  const bool is_remembered =
      world.object && last.object_uid == world.object->uid && world.object->status.cluster_id == last.id;
  if (last.committed > 0 && (has_pvcs || is_remembered)) {
    world.violate("rule 4: the cluster is bootstrapped a second time");
  }
}

void check_first_start(World& world, const Cluster& cluster, std::uint64_t id) {
  if (cluster.started.contains(id)) {
    world.violate("rule 4: a member that has run starts empty under its old ID");
  }
}

void check_start(World& world, const Pod& pod) {
  const Cluster& cluster = *pod.disk->cluster;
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
