#pragma once

#include "sim/world.h"

// The safety rules, judged by the true state and never by the planner's view of it. A breach calls World::violate.
namespace etcdop::sim {

// What is known of the reconcile that decided on a step.
struct Premises {
  std::vector<World> before_faults;       // the world just before each that has struck since the operator looked
  std::vector<std::string> unheard;       // the members whose answers were lost
  std::vector<std::string> idle;          // those that truly served nothing, when they were asked
  std::vector<std::string> out_of_reach;  // those that Kubernetes had shown as stranded for `recovery.afterSeconds`
  bool no_room = false;                   // the scheduler's last word on each member's pod was that it fits no node
  bool backup_unreadable = false;
  std::optional<std::int64_t> backup_as_surveyed;  // its revision
  bool hibernating = false;
  int cluster_minor = 0;
  std::int64_t revision = 0;
};

// The rule that is broken, or null.
using Breach = const char*;

// After every step.
void check_state(World& world);
// Before the step is carried out, so that etcd's own checks hide nothing.
void check_step(World& world, const plan::Step& step, Premises& premises);

// Each just before the thing happens.
void check_eviction(World& world, const Pod& pod);
void check_addition(World& world, const Cluster& cluster, const plan::AddMember& add);
void check_bootstrap(World& world, const protocol::StartToken& start_token);
void check_first_start(World& world, const Cluster& cluster, std::uint64_t id);
void check_start(World& world, const Pod& pod);
// Whether the present namespace may start from this snapshot, when it has asked for no more than "the latest".
Breach judge_latest(World& world, const Snapshot& snapshot);
// Of a step that saves `next`, and of one that deletes another epoch's PVC.
Breach judge_lineage(World& world, const plan::ClusterState& next);
Breach judge_loss(World& world, const plan::ClusterState& next);
Breach judge_expiry(World& world, const Snapshot& kept);
// Just after retention, or the expiry of a safety copy, has deleted it.
void check_pruned(World& world, const Snapshot& snapshot);
void check_deleted_snapshot(World& world, const Snapshot& snapshot);
// An EtcdRestore is about to say that it has succeeded.
void check_restored(World& world, const std::string& sha256);

}  // namespace etcdop::sim
