#pragma once

#include "sim/world.h"

// How the members really stand.
namespace etcdop::sim {

inline bool is_leaving(const Pod& pod) { return pod.terminating || pod.evicted; }
// Its etcd runs, and has been told to start again.
bool is_restarting(const Pod& pod);

// The voter's pod, if its etcd is running and will go on doing so. One that holds on while it is deleted may count.
const Pod* sound_voter(World& world, const Cluster& cluster, const Peer& peer, bool counting_held = false);
int sound_others(World& world, const Cluster& cluster, const std::string& name, bool counting_held = false);
bool is_sound_voter(World& world, const Pod& pod);
// Its etcd has had the time to find a quorum, and has never opened its client port for want of one.
bool has_served_nothing(const Pod& pod);
// Likewise of no use: its etcd does not run, has not opened that port yet, or has expired certificates.
bool is_idle(const World& world, const Pod& pod);
// Kubernetes has reported that for as long as `recovery.afterSeconds`.
bool is_out_of_reach(const World& world, const plan::Pod& pod);

// The member's disk, if it is whole and there is a way to run it.
const Disk* surviving_disk(World& world, const Cluster& cluster, const Peer& peer);
// No majority can ever start on its own data again, so only a recovery or a restore helps.
bool is_beyond_repair(World& world);

}  // namespace etcdop::sim
