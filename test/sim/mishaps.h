#pragma once

#include "sim/world.h"

// What can strike a cluster. A random history draws from these, and a scenario names them.
namespace etcdop::sim {

void remove_pod(World& world, Pod& pod, bool by_force = false);
void end_pod(World& world, Pod& pod);
void kill_container(World& world, Pod& pod);

enum class Spoil { Damage, Wipe, Swap };
void spoil_volume(World& world, Pod& pod, Spoil how);
void delete_pvc(World& world, Pvc& pvc);

void set_node(World& world, const std::string& name, Node::State state);
// It is deleted with its disks, and a new one comes.
void replace_node(World& world, const std::string& name);

void delete_cluster(World& world, bool leaving_orphans);
// Another cluster stores its data at the EtcdBackup's path, once ours has.
void add_stranger(World& world);
// Those of the present epoch, as Velero would.
void copy_volumes(World& from, World& to);
// The state that the EtcdCluster had earlier is put back, as by applying an exported copy.
void apply_old_copy(World& world, const plan::ClusterState& state);
// As `kubectl replace` does.
void drop_annotations(World& world);

}  // namespace etcdop::sim
