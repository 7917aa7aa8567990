#include "sim/mishaps.h"

#include "sim/kubernetes.h"

namespace etcdop::sim {
namespace {

void strike(World& world, const std::string& name, std::string_view what) {
  world.mishap();
  world.note("FAULT: {}: {}", name, what);
}

void kill_processes_on(World& world, const std::string& node) {
  for (Pod& pod : world.pods)
    if (pod.node == node) pod.launcher.reset();
}

}  // namespace

void remove_pod(World& world, Pod& pod, bool by_force) {
  strike(world, pod.name, by_force ? "deleted by force" : "deleted");
  delete_pod(world, pod);
  pod.in_api = pod.in_api && !by_force;
}

void end_pod(World& world, Pod& pod) {
  strike(world, pod.name, "ended by its kubelet");
  pod.launcher.reset();
  pod.finished = true;
  pod.ready = false;
}

void kill_container(World& world, Pod& pod) {
  strike(world, pod.name, "its container is killed");
  pod.launcher.reset();
}

void spoil_volume(World& world, Pod& pod, Spoil how) {
  strike(world, pod.name,
         how == Spoil::Damage ? "its database is damaged"
         : how == Spoil::Wipe ? "its volume is wiped"
                              : "its volume is swapped for another's");
  for (Pod& user : world.pods)
    if (user.disk == pod.disk) user.launcher.reset();
  if (how == Spoil::Damage)
    pod.disk->damaged = true;
  else
    *pod.disk = {.foreign = how == Spoil::Swap};
}

void delete_pvc(World& world, Pvc& pvc) {
  strike(world, pvc.name, "its PVC is deleted");
  pvc.terminating = true;
}

void set_node(World& world, const std::string& name, Node::State state) {
  strike(world, "node " + name, magic_enum::enum_name(state));
  Node& node = world.nodes.at(name);
  node.state = state;
  node.down_since = world.now;
  if (state == Node::State::Off) kill_processes_on(world, name);
}

void replace_node(World& world, const std::string& name) {
  strike(world, "node " + name, "replaced by a new one");
  kill_processes_on(world, name);
  for (Pod& pod : world.pods)
    if (pod.node == name && !pod.has_pvc) *pod.disk = {};
  for (Pvc& pvc : world.pvcs)
    if (pvc.node == name) *pvc.disk = {};
  world.nodes.erase(name);
  world.nodes[world.new_uid()];
}

void delete_cluster(World& world, bool leaving_orphans) {
  strike(world, "the EtcdCluster", leaving_orphans ? "deleted, leaving orphans" : "deleted");
  world.object.reset();
  world.preflight.reset();
  if (!leaving_orphans) return;
  for (Pod& pod : world.pods) pod.owner_uid.clear();
  for (Pvc& pvc : world.pvcs) pvc.owner_uid.clear();
  for (Service& service : world.services) service.owner_uid.clear();
  for (auto& [name, secret] : world.secrets) secret.owner_uid.clear();
  if (world.authority) world.authority->owner_uid.clear();
  if (world.pdb) world.pdb->owner_uid.clear();
}

void add_stranger(World& world) {
  const Cluster* cluster = world.current_cluster();
  const BackedUp* ours = cluster != nullptr ? world.store.series->latest_of(cluster->id) : nullptr;
  if (ours == nullptr || ours->snapshot.revision <= protocol::kEmptyRevision) return;
  world.note("FAULT: a cluster of the same name, in another Kubernetes, stores its data at the same path");
  const Snapshot theirs{world.luck.next(), ours->snapshot.revision + 1'000'000, ours->snapshot.minor};
  world.store.series->add(theirs, {theirs.cluster_id, ours->entry.lineage.name, world.new_uid()},
                          world.now + (1h * world.luck.between(-24, 24)), "elsewhere");
}

void copy_volumes(World& from, World& to) {
  const Cluster* original = from.current_cluster();
  if (original == nullptr) return;
  strike(to, "the PVCs", "copied from another namespace");
  Cluster& copy = to.clusters.emplace_back(*original);
  copy.is_copy = true;
  copy.leader = 0;
  for (const Pvc& pvc : from.pvcs) {
    if (pvc.disk->cluster != original || pvc.terminating) continue;
    Pvc& copied = to.pvcs.emplace_back(pvc);
    copied.owner_uid.clear();
    copied.node.clear();
    copied.disk = std::make_shared<Disk>(*pvc.disk);
    copied.disk->cluster = &copy;
  }
  if (to.pvcs.empty()) to.clusters.clear();
}

void apply_old_copy(World& world, const plan::ClusterState& state) {
  strike(world, "the EtcdCluster", "replaced by an old copy");
  world.object->state = state;
  ++world.object->version;
}

void drop_annotations(World& world) {
  strike(world, "the EtcdCluster", "replaced, which drops its annotations");
  world.object->state.reset();
  world.object->restore.reset();
  ++world.object->version;
}

}  // namespace etcdop::sim
