#pragma once

#include "sim/safety.h"

namespace etcdop::sim {

// Stands for controller::TaskRunner. It is made anew when the operator restarts.
class TaskRunner {
 public:
  void inform(plan::Observed& observed, Premises& premises) const;
  // Once the members have been asked.
  void note_answers(plan::Observed& observed, Time now);
  // Tells whether anything new was found out.
  bool follow(World& world, const plan::AsyncTasks& tasks);

 private:
  plan::RecoveryInput known_;
  std::uint64_t sampled_cluster_ = 0;
  std::vector<plan::QuorumSample> samples_;
};

}  // namespace etcdop::sim
