#pragma once

#include "sim/world.h"

namespace etcdop::sim {

// Stands for controller::TaskRunner. It is made anew when the operator restarts.
class TaskRunner {
 public:
  void inform(plan::Observed& observed) const { observed.recovery = known_; }
  // Tells whether anything new was found out.
  bool follow(World& world, const plan::AsyncTasks& tasks);
  // Whether it has been refused its last read of the backup.
  [[nodiscard]] bool cannot_read_backup() const;

 private:
  plan::RecoveryInput known_;
};

}  // namespace etcdop::sim
