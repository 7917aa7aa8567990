#pragma once

#include "sim/safety.h"

// The store, the operator's tasks, and what must hold of a recovery.
namespace etcdop::sim {

// The continuous backup follows the cluster, a little behind.
void step_backup(World& world);

// Stands for controller::TaskRunner. It is made anew when the operator restarts.
class TaskRunner {
 public:
  void inform(plan::Observed& observed) const { observed.recovery = known_; }
  // Tells whether anything new was found out.
  bool follow(World& world, const plan::AsyncTasks& tasks);

 private:
  plan::RecoveryInput known_;
};

// The operator comes back in a new pod.
void lose_scratch(World& world);

// Before `next` replaces the state.
void check_recovery(World& world, const plan::ClusterState& next, const Premises& premises);
// Before the operator deletes a pod.
void check_source_kept(World& world, const Pod& pod);

}  // namespace etcdop::sim
