#include "sim/recovery.h"

#include <algorithm>

#include "plan/view.h"

namespace etcdop::sim {
namespace {

using plan::AsyncTask;
using plan::Copy;

Error store_is_down() { return {Code::Unavailable, "the store does not answer"}; }

// As in the real one, the bump outruns every cluster's writes.
plan::TaskResult found(const World& world, Copy copy, const Snapshot& snapshot) {
  copy.cluster_id = snapshot.cluster->id;
  copy.revision = snapshot.revision();
  const std::int64_t bump = world.now.time_since_epoch().count() * 1000 - copy.revision;
  return {copy, {std::format("{}@{}", snapshot.cluster->id, snapshot.index), bump, 0, snapshot.minor}};
}

Result<plan::TaskResult> store(World& world, Copy copy, const Snapshot& snapshot) {
  (copy.place == Copy::Place::Scratch ? world.scratch : world.bucket).insert_or_assign(copy.key, snapshot);
  return found(world, std::move(copy), snapshot);
}

Result<plan::TaskResult> read(World& world, const Copy& copy) {
  const bool in_scratch = copy.place == Copy::Place::Scratch;
  if (!in_scratch && world.store_is_down) return fail(store_is_down());
  const auto& objects = in_scratch ? world.scratch : world.bucket;
  if (!objects.contains(copy.key)) return fail(Code::NotFound, "no such object");
  return found(world, copy, objects.at(copy.key));
}

Result<plan::TaskResult> rescue(World& world, Copy copy) {
  const Pod* pod = world.pod(copy.survivor);
  if (pod == nullptr || !pod->launcher || !world.reachable(*pod) || !pod->disk->intact())
    return fail(Code::Unavailable, "no answer");
  const bool has_store = !world.object->spec.recovery.backup.empty() && !world.store_is_down;
  copy.place = has_store ? Copy::Place::Backup : Copy::Place::Scratch;
  copy.key = copy.survivor;
  return store(world, copy, {pod->disk->cluster, pod->disk->index});
}

Result<plan::TaskResult> deliver(World& world, const AsyncTask& task) {
  const auto object = read(world, task.copy);
  RETURN_IF_ERROR(object);
  if (object->restore_snapshot.sha256 != task.idempotency_key)
    return fail(Code::Corrupt, "the object has been replaced");
  for (Pod& pod : world.pods) {
    if (!pod.launcher || !world.reachable(pod) || !pod.launcher->config.restore_snapshot) continue;
    const api::LauncherConfig& config = pod.launcher->config;
    if (config.restore_snapshot->sha256 == task.idempotency_key)
      pod.launcher->unpacked_for = config.restore_snapshot->sha256 + config.restore_members;
  }
  return plan::TaskResult{};
}

Result<plan::TaskResult> run(World& world, const AsyncTask& task) {
  if (task.kind == AsyncTask::Kind::Rescue) return rescue(world, task.copy);
  if (task.kind == AsyncTask::Kind::Check) return read(world, task.copy);
  if (task.kind == AsyncTask::Kind::Deliver) return deliver(world, task);
  const bool needs_store = task.kind == AsyncTask::Kind::Survey || task.kind == AsyncTask::Kind::Prepare ||
                           (task.kind == AsyncTask::Kind::Preserve && !world.object->spec.recovery.backup.empty());
  if (needs_store && world.store_is_down) return fail(store_is_down());
  if (!needs_store || task.kind == AsyncTask::Kind::Preserve || !world.backup) return plan::TaskResult{};
  const Copy latest{.key = std::format("backup-{}", world.backup->revision())};
  return task.kind == AsyncTask::Kind::Survey ? found(world, latest, *world.backup)
                                              : store(world, latest, *world.backup);
}

// By all that Kubernetes and the launchers could have told the operator.
bool can_return(World& world, const Cluster& cluster, const Peer& peer) {
  if (peer.learner || surviving_disk(world, cluster, peer) == nullptr) return false;
  const Pod* pod = world.pod(peer.name);
  if (pod == nullptr) return true;
  // A PVC that is being deleted gets no other pod than the one that it has.
  const Pvc* pvc = world.pvc(peer.name);
  const bool trapped = pvc != nullptr && pvc->terminating && pod->launcher &&
                       pod->launcher->launcher_status.state == api::LauncherStatus::State::Crashing;
  const bool doomed = trapped || (!pod->has_pvc && pod->terminating);
  return !doomed && (!pod->stranded_since || world.now - *pod->stranded_since < world.object->spec.replace_after);
}

void check_least_lossy(World& world, const Cluster& cluster, const Copy& chosen) {
  const auto beats = [&](const Snapshot& other) {
    return other.index > 0 && (chosen.cluster_id != cluster.id || other.revision() > chosen.revision);
  };
  for (const Peer& peer : cluster.peers) {
    const Pod* pod = world.process_of(cluster, peer.id);
    if (pod != nullptr && pod->in_api && !pod->terminating && pod->disk->intact() &&
        beats({&cluster, pod->disk->index}))
      world.violate("rule 5: a survivor is further than what is recovered");
  }
  if (world.backup && world.backup->cluster == &cluster && !world.store_was_down && beats(*world.backup))
    world.violate("rule 5: the backup is further than what is recovered");
}

}  // namespace

void step_backup(World& world) {
  if (!world.object || world.object->spec.recovery.backup.empty() || world.store_is_down) return;
  const Cluster* cluster = world.object->state ? world.current_cluster() : nullptr;
  if (cluster != nullptr && cluster->leader != 0 && cluster->id == world.object->state->cluster_id &&
      world.luck.percent(70))
    world.backup = {cluster, cluster->committed};
}

bool TaskRunner::follow(World& world, const plan::AsyncTasks& tasks) {
  if (known_.scope != tasks.scope) known_ = {tasks.scope};
  bool news = false;
  for (const AsyncTask& task : tasks.wanted) {
    const auto known = std::ranges::find(known_.outcomes, task, &plan::RecoveryInput::Outcome::task);
    const bool is_new = known == known_.outcomes.end();
    const bool repeats = task.kind == AsyncTask::Kind::Survey || task.kind == AsyncTask::Kind::Deliver;
    if (!is_new && known->result && !repeats) continue;
    if (!world.luck.percent(world.pace)) continue;
    Result<plan::TaskResult> result = run(world, task);
    if (!is_new && known->result.has_value() == result.has_value() && (!result || known->result->copy == result->copy))
      continue;
    world.note("task {} {}: {}", std::to_underlying(task.kind), task.copy.survivor,
               result ? std::to_string(result->copy.revision) : result.error().message);
    (is_new ? known_.outcomes.emplace_back(task) : *known).result = std::move(result);
    news = true;
  }
  return news;
}

void lose_scratch(World& world) {
  if (!world.scratch.empty()) world.note("FAULT: the operator's disk is lost");
  world.scratch.clear();
}

void check_recovery(World& world, const plan::ClusterState& next, const Premises& premises) {
  const Object& object = *world.object;
  const auto& incident = object.state->incident;
  if (!incident || next.epoch <= object.state->epoch || next.restores != object.state->restores) return;
  const bool approved = object.approval.starts_with(incident->id);
  if (!approved && (!object.spec.recovery.automatic || !next.origin))
    world.violate("rule 5: writes may be dropped without consent");
  const Cluster* cluster = world.current_cluster();
  if (cluster == nullptr) return;
  const auto able =
      std::ranges::count_if(cluster->peers, [&](const Peer& peer) { return can_return(world, *cluster, peer); });
  if (able >= majority_of(cluster->voters()) && premises.heard_all_launchers)
    world.violate("rule 5: a new epoch begins although a majority can return");
  if (!approved && next.origin && premises.heard_all_launchers) check_least_lossy(world, *cluster, next.origin->copy);
}

void check_source_kept(World& world, const Pod& pod) {
  if (!world.object || !world.object->state || pod.has_pvc) return;
  const plan::ClusterState& state = *world.object->state;
  const auto& origin = state.origin;
  if (!origin || origin->copy.survivor != pod.name || origin->copy.place != Copy::Place::Scratch) return;
  const Cluster* replacement = world.current_cluster();
  const bool in_the_way = std::ranges::none_of(state.members, [&](const plan::Member& member) {
    return world.pod(member.name) != nullptr && world.pod(member.name)->launcher;
  });
  if (replacement == nullptr && !in_the_way)
    world.violate("rule 3: a survivor is deleted while the operator's disk has its only other copy");
}

}  // namespace etcdop::sim
