#pragma once

#include "sim/world.h"

// The safety rules, judged by the true state and never by the planner's view of it. A breach calls World::violate.
namespace etcdop::sim {

// What the operator could have known when it decided.
struct Premises {
  bool undisturbed = true;  // no mishap has struck since the reconcile began
  bool heard_all_launchers = true;
  bool hibernating = false;
  int cluster_minor = 0;
};

// After every step.
void check_state(World& world);
// Before the step is carried out, so that etcd's own checks hide nothing.
void check_step(World& world, const plan::Step& step, const Premises& premises);

// Each just before the thing happens.
void check_eviction(World& world, const Pod& pod);
void check_addition(World& world, const Cluster& cluster, const plan::AddMember& add);
void check_bootstrap(World& world, const api::StartToken& start_token);
void check_first_start(World& world, const Cluster& cluster, std::uint64_t id);
void check_start(World& world, const Pod& pod);

// The member's disk, if it is whole and there is a way to run it.
const Disk* surviving_disk(World& world, const Cluster& cluster, const Peer& peer);
// No majority can ever start on its own data again, so only a restore helps.
bool is_beyond_repair(World& world);

}  // namespace etcdop::sim
