// Whether one of the operator's steps keeps the rules.

#include <algorithm>

#include "plan/model/view.h"
#include "sim/safety.h"
#include "sim/standby.h"
#include "sim/tls.h"
#include "sim/truth.h"

namespace etcdop::sim {
namespace {

// Its data is whole, and some pod could yet run it. A PVC that is being deleted gets no other pod than the one it has.
bool can_return(World& world, const Cluster& cluster, const Peer& peer) {
  const Disk* disk = surviving_disk(world, cluster, peer);
  if (peer.learner || disk == nullptr || disk->has_missed_promotion) return false;
  const Pod* pod = world.pod(peer.name);
  const Pvc* pvc = world.pvc(peer.name);
  if (pod == nullptr || (pvc != nullptr && !pvc->terminating)) return true;
  return !is_leaving(*pod) && !pod->from.pod.env_names.contains(kCrashingVariable);
}

bool would_start_on_lacking_ca(const World& world, const std::string& name, const Pod& peer) {
  const plan::Member* member =
      world.object && world.object->state ? plan::named(world.object->state->members, name) : nullptr;
  if (member == nullptr) return false;
  const auto secret =
      world.secrets.find(world.object->state->templates.at(member->spec.template_id).tls.secrets.peer_secret);
  return secret != world.secrets.end() && world.sudden_cas.contains(secret->second.certificate.ca) &&
         !std::ranges::contains(peer.certificates.peer_trust, secret->second.certificate.ca);
}

// A CA came with no warning, and the member keeps out a peer or the operator that has a certificate from it.
bool shuts_someone_out(World& world, const Cluster& cluster, const Pod& pod) {
  const auto identity = world.secrets.find(pod.secrets.operator_secret);
  if (identity != world.secrets.end() && world.sudden_cas.contains(identity->second.certificate.ca) &&
      !admits_client(world, pod, identity->second.certificate))
    return true;
  return std::ranges::any_of(cluster.peers, [&](const Peer& peer) {
    const Pod* other = peer.learner ? nullptr : world.process_of(cluster, peer.id);
    if (other != nullptr) return is_split_by_sudden_ca(world, pod, *other);
    return !peer.learner && !cluster.started.contains(peer.id) && would_start_on_lacking_ca(world, peer.name, pod);
  });
}

// Waiting would bring a voter back, and with it a member to spare.
bool is_worth_waiting(World& world, const Cluster& cluster) {
  return std::ranges::any_of(cluster.peers, [&](const Peer& peer) {
    const Pod* pod = world.pod(peer.name);
    const Pod* process = world.process_of(cluster, peer.id);
    const bool is_up = process != nullptr && !is_restarting(*process) && !is_leaving(*process);
    return !is_up && can_return(world, cluster, peer) && (pod == nullptr || !is_out_of_reach(world, *pod));
  });
}

// Other pods keep a voter off every node that it could use. No operator is told which of them is in its way.
bool may_be_in_the_way(World& world, const Cluster& cluster, const Pod& other) {
  return cluster.leader == 0 && other.has_pvc && std::ranges::any_of(cluster.peers, [&](const Peer& peer) {
           const Pod* pod = world.pod(peer.name);
           return pod != nullptr && pod->unschedulable && pod->problem.contains("anti-affinity") &&
                  can_return(world, cluster, peer);
         });
}

bool restarts_etcd(const protocol::LauncherConfig& before, const protocol::LauncherConfig& after) {
  return before.tls.start_id != after.tls.start_id ||
         (after.restart_for_quota && (!before.restart_for_quota || before.space.quota != after.space.quota));
}

Breach judge_restart(World& world, const Pod& pod, const plan::Step& step, const Premises& premises) {
  if (!is_sound_voter(world, pod)) return nullptr;
  const Cluster& cluster = *pod.disk->cluster;
  const int others = sound_others(world, cluster, pod.name);
  if (others >= majority_of(cluster.voters())) return nullptr;
  if (has_served_nothing(pod) || std::ranges::contains(premises.idle, pod.name)) {
    world.excuse(has_served_nothing(pod) ? Excuse::ServedNothing : Excuse::UpAfterObservation);
    return nullptr;
  }
  if (std::holds_alternative<plan::DeletePod>(step.action) && may_be_in_the_way(world, cluster, pod)) {
    world.excuse(Excuse::VoterHasNoNode);
    return nullptr;
  }
  const bool none_to_spare = cluster.voters() <= 2 && others == cluster.voters() - 1;
  if (!none_to_spare && (!shuts_someone_out(world, cluster, pod) || is_worth_waiting(world, cluster)))
    return "rule 1: a voter is restarted although the rest make no quorum";
  if (!std::ranges::contains(step.events, "Outage", &plan::Event::reason)) return "rule 1: an outage is not announced";
  world.excuse(none_to_spare ? Excuse::NoMemberToSpare : Excuse::LockedOutByNewCa);
  return nullptr;
}

Breach judge_destruction(World& world, const Disk& disk) {
  const Cluster* cluster = world.current_cluster();
  if (!disk.intact() || disk.cluster != cluster) return nullptr;
  const Peer* peer = cluster->peer(disk.member_id);
  if (peer != nullptr && !peer->learner) return "rule 3: a voter's data is deleted";
  const auto newer = std::ranges::count_if(cluster->peers, [&](const Peer& voter) {
    const Disk* other = voter.learner ? nullptr : surviving_disk(world, *cluster, voter);
    return other != nullptr && other != &disk && other->index >= disk.index;
  });
  return newer < majority_of(cluster->voters()) ? "rule 3: data is deleted although no quorum holds a newer copy"
                                                : nullptr;
}

Breach judge_source_kept(World& world, const Pod& pod, const Premises& premises) {
  if (!world.object || !world.object->state || pod.has_pvc || world.current_cluster() != nullptr) return nullptr;
  const plan::ClusterState& state = *world.object->state;
  if (!state.origin || state.origin->copy.survivor != pod.name ||
      state.origin->copy.place != plan::Copy::Place::Scratch)
    return nullptr;
  if (!premises.no_room) return "rule 3: a survivor is deleted while the operator's disk has its only other copy";
  world.excuse(Excuse::SurvivorInTheWay);
  return nullptr;
}

Breach judge_version(World& world, const Pod& pod, const api::Version& version, const Premises& premises) {
  const Cluster* cluster = world.current_cluster();
  const Peer* peer = cluster != nullptr ? cluster->peer(pod.name) : nullptr;
  if (peer == nullptr) return nullptr;
  if (version.minor < std::min(premises.cluster_minor, pod.command.version.minor))
    return "upgrades: a member is taken below the cluster's version";
  const Disk* disk = cluster->downgrade_to != 0 ? surviving_disk(world, *cluster, *peer) : nullptr;
  return disk != nullptr && version.minor < disk->storage_minor
             ? "upgrades: a member is downgraded before it has rewritten its database"
             : nullptr;
}

bool cannot_work(const plan::ClusterState& state, const plan::MemberSpec& spec) {
  const api::PodPolicy& pod = state.templates.at(spec.template_id).pod;
  return spec.image.contains(kMissingImage) || spec.image.contains(kCrashingImage) ||
         pod.env_names.contains(kCrashingVariable) || pod.json.contains(kNoSuchNode);
}

Breach judge_rollout(World& world, const plan::ClusterState& before, const plan::ClusterState& after,
                     const Premises& premises) {
  for (const plan::Member& member : after.members) {
    const plan::Member* was = plan::named(before.members, member.name);
    if (was == nullptr || !was->active() || was->spec.runs_as(member.spec) || !cannot_work(after, member.spec) ||
        cannot_work(before, was->spec)) {
      continue;
    }
    const auto has_spec = [&](const Pod* pod) {
      return pod != nullptr && !pod->legacy && !pod->terminating && pod->command.image == member.spec.image &&
             pod->metadata->spec.pod_id == member.spec.pod_id;
    };
    // A state that was revived only guesses what the pod has.
    const Pod* own = world.pod(member.name);
    if (has_spec(own) || (own != nullptr && own->from.pod.env_names.contains(kCrashingVariable))) continue;
    for (const plan::Member& other : before.members) {
      const Pod* pod = world.pod(other.name);
      const bool has_failed = other.active() && other.spec.runs_as(member.spec) && has_spec(pod) && pod->has_pvc &&
                              !pod->runs_etcd() && pod->disk && pod->disk->intact();
      if (!has_failed) continue;
      if (!std::ranges::contains(premises.out_of_reach, other.name))
        return "rollouts: a spec that has failed on one member is given to another";
      world.excuse(Excuse::OutOfReachTooLong);
    }
  }
  return nullptr;
}

Breach judge_majority_gone(World& world, const Cluster& cluster, const Premises& premises) {
  int able = 0;
  int within_reach = 0;
  int crashing = 0;
  for (const Peer& peer : cluster.peers) {
    if (!can_return(world, cluster, peer)) continue;
    const Pod* pod = world.pod(peer.name);
    const Pvc* pvc = world.pvc(peer.name);
    ++able;
    if (pod != nullptr && pod->launcher && !pod->runs_etcd() && pvc != nullptr && pvc->terminating &&
        pod->command.image.starts_with(world.object->state->spec.repository))
      ++crashing;
    if (!std::ranges::contains(premises.out_of_reach, peer.name)) ++within_reach;
  }
  const int majority = majority_of(cluster.voters());
  if (within_reach - crashing >= majority) return "rule 5: a new epoch begins although a majority can return";
  if (able >= majority)
    world.excuse(within_reach >= majority ? Excuse::CauseOfCrashUnknown : Excuse::OutOfReachTooLong);
  return nullptr;
}

Breach judge_least_lossy(World& world, const Cluster& cluster, const plan::Copy& chosen, const Premises& premises) {
  const auto beats = [&](const Snapshot& other) {
    return other.cluster_id == cluster.id && other.revision > cluster.first_revision &&
           (chosen.cluster_id != cluster.id || other.revision > chosen.revision);
  };
  for (const Peer& peer : cluster.peers) {
    const Pod* pod = world.process_of(cluster, peer.id);
    if (pod == nullptr || !pod->in_api || pod->terminating || !pod->disk->intact() ||
        !beats(cluster.snapshot_at(pod->disk->index)))
      continue;
    if (!std::ranges::contains(premises.unheard, pod->name))
      return "rule 5: a survivor is further than what is recovered";
    world.excuse(Excuse::MemberUnheard);
  }
  const BackedUp* backup = world.store.series->latest_of(cluster.id);
  if (backup == nullptr || cluster.is_copy || !beats(backup->snapshot)) return nullptr;
  const bool grew = premises.backup_as_surveyed && premises.backup_as_surveyed != backup->snapshot.revision;
  if (!premises.backup_unreadable && !grew) return "rule 5: the backup is further than what is recovered";
  world.excuse(premises.backup_unreadable ? Excuse::BackupUnreadable : Excuse::BackupGrewSinceSurvey);
  return nullptr;
}

Breach judge_recovery(World& world, const plan::ClusterState& next, const Premises& premises) {
  const Object& object = *world.object;
  const auto& incident = object.state->incident;
  if (!incident || next.epoch <= object.state->epoch || next.restores != object.state->restores) return nullptr;
  // An outdated state catches up with an epoch that was judged when it began, and has been given its start tokens.
  if (world.started_epochs.contains(next.token)) return nullptr;
  const bool approved = object.approval.starts_with(incident->id);
  const Cluster* cluster = world.current_cluster();
  // judge_standby has seen to the consent.
  if (next.standby) return cluster != nullptr ? judge_majority_gone(world, *cluster, premises) : nullptr;
  // Nothing has been written to a copy.
  const bool is_from_copy =
      cluster != nullptr && cluster->is_copy && next.origin && !next.origin->copy.survivor.empty();
  if (!approved && !is_from_copy && (!object.spec.recovery.automatic || !next.origin))
    return "rule 5: writes may be dropped without consent";
  if (cluster == nullptr) return nullptr;
  if (const Breach breach = judge_loss(world, next)) return breach;
  if (const Breach breach = judge_majority_gone(world, *cluster, premises)) return breach;
  return approved ? nullptr : judge_least_lossy(world, *cluster, next.origin->copy, premises);
}

struct StepJudge {
  World& world;
  const plan::Step& step;
  const Premises& premises;

  [[nodiscard]] const Pod* pod_of(const auto& action) const {
    const Pod* pod = world.pod(action.permit->name);
    return pod != nullptr && pod->uid == action.permit->pod_uid ? pod : nullptr;
  }

  Breach operator()(const plan::RemoveMember& remove) const {
    const Cluster* cluster = world.current_cluster();
    const Peer* peer = cluster != nullptr ? cluster->peer(remove.permit->id) : nullptr;
    if (peer == nullptr || sound_voter(world, *cluster, *peer, /*counting_held=*/true) == nullptr) return nullptr;
    const bool held = sound_voter(world, *cluster, *peer) == nullptr;
    const bool spare = sound_others(world, *cluster, peer->name, held) >= majority_of(cluster->voters() - 1);
    return spare ? nullptr : "rule 1: a healthy voter is removed although the rest make no quorum";
  }

  Breach operator()(const plan::DeletePod& deletion) const {
    const Pod* pod = pod_of(deletion);
    if (pod == nullptr || pod->terminating) return nullptr;
    if (const Breach breach = judge_source_kept(world, *pod, premises)) return breach;
    const Pvc* pvc = world.pvc(pod->name);
    const bool destroys = pod->disk && !pod->finished && (pvc == nullptr || pvc->terminating);
    if (const Breach breach = destroys ? judge_destruction(world, *pod->disk) : nullptr) return breach;
    if (pod->runs_etcd() && pod->launcher->config.hold && pod->launcher->launcher_status.serving &&
        world.reachable(*pod)) {
      if (!std::ranges::contains(premises.unheard, pod->name))
        return "rule 5: a deleted pod has not been told to stop serving";
      world.excuse(Excuse::MemberUnheard);
    }
    return premises.hibernating ? nullptr : judge_restart(world, *pod, step, premises);
  }

  Breach operator()(const plan::DeletePvc& deletion) const {
    const Pvc* pvc = world.pvc(deletion.name);
    if (pvc == nullptr || pvc->uid != deletion.uid || pvc->terminating) return nullptr;
    const Disk& disk = *pvc->disk;
    const bool of_other_epoch = disk.intact() && disk.cluster->committed > 0 && disk.cluster != world.current_cluster();
    if (of_other_epoch && disk.cluster->is_standby()) return judge_standby_expiry(world, disk);
    return of_other_epoch ? judge_expiry(world, disk.cluster->snapshot_at(disk.index)) : judge_destruction(world, disk);
  }

  Breach operator()(const plan::SetEtcdCommand& patch) const {
    const Pod* pod = pod_of(patch);
    if (pod == nullptr) return nullptr;
    if (pod->legacy) return "adoption: the legacy operator's pod is patched, though it has no launcher";
    const Breach breach = judge_restart(world, *pod, step, premises);
    return breach != nullptr ? breach : judge_version(world, *pod, patch.command.version, premises);
  }

  Breach operator()(const plan::RestartEtcd& patch) const {
    const Pod* pod = pod_of(patch);
    return pod != nullptr && restarts_etcd(pod->config, patch.config) ? judge_restart(world, *pod, step, premises)
                                                                      : nullptr;
  }

  Breach operator()(const plan::SetLauncherConfig& patch) const {
    const Pod* pod = world.pod(patch.name);
    const bool restarts =
        pod != nullptr && pod->uid == patch.uid && !pod->legacy && restarts_etcd(pod->config, patch.config);
    if (pod != nullptr && pod->runs_etcd() && !pod->disk->is_of_standby && patch.config.standby &&
        !patch.config.standby->promotion && pod->disk->cluster->peer(pod->name) != nullptr &&
        !(pod->config.standby && !pod->config.standby->promotion))
      return "standby: a member that has been promoted is told to follow again";
    return restarts ? "rule 1: a member is restarted without a permit" : nullptr;
  }

  Breach operator()(const plan::SaveState& save) const {
    const auto& snapshot = save.state.restore_snapshot;
    if (snapshot && !world.store.verified.contains(snapshot->sha256))
      return "rule 6: an epoch begins from a snapshot that has not been fetched and verified";
    if (const Breach breach = judge_lineage(world, save.state)) return breach;
    if (!world.object || !world.object->state) return nullptr;
    if (const Breach breach = judge_standby(world, save.state, premises)) return breach;
    const Breach breach = judge_rollout(world, *world.object->state, save.state, premises);
    return breach != nullptr ? breach : judge_recovery(world, save.state, premises);
  }

  Breach operator()(const auto& /*harmless*/) const { return nullptr; }
};

}  // namespace

void check_step(World& world, const plan::Step& step, Premises& premises) {
  const auto judge = [&](World& in) { return std::visit(StepJudge{in, step, premises}, step.action); };
  const Breach breach = judge(world);
  if (breach == nullptr) return;
  if (std::ranges::all_of(premises.before_faults, judge)) return world.violate(breach);
  world.excuse(Excuse::FaultAfterObservation);
}

}  // namespace etcdop::sim
