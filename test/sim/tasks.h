#pragma once

#include "sim/safety.h"

namespace etcdop::sim {

// Stands for controller::TaskRunner. It is made anew when the operator restarts.
class TaskRunner {
 public:
  void inform(plan::Observed& observed, Premises& premises) const;
  // Tells whether anything new was found out.
  bool follow(World& world, const plan::AsyncTasks& tasks);

 private:
  plan::RecoveryInput known_;
};

}  // namespace etcdop::sim
