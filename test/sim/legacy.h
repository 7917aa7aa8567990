#pragma once

#include "sim/wish.h"

// A cluster as coreos/etcd-operator leaves it. Its pods have no launcher, though sim::Launcher stands for their etcd.
namespace etcdop::sim {

// Creates the EtcdCluster with its members running, unless `tidy` perhaps with leftovers and with edits that were never
// applied.
void lay_out_legacy_cluster(World& world, Wish& wish, bool tidy = false);

void run_legacy_kubelet(World& world, Pod& pod);
void step_legacy_etcd(World& world, Pod& pod);
// A launcher takes what the legacy operator wrote for foreign data, unless its launcher config say otherwise.
void inherit(Disk& disk);

// The UIDs of the legacy operator's pods in which etcd runs and will go on running.
std::vector<std::string> running_legacy_pods(const World& world);
// Runs the command that the status gives about held edits or ownerless PVCs, and tells whether there was one.
bool approve_adoption(World& world);

}  // namespace etcdop::sim
