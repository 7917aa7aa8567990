#pragma once

#include <mutex>
#include <thread>

#include "controller/cluster/tasks.h"
#include "plan/plan.h"

namespace etcdop::controller {

// Keeps the worker of one standby running, and shows its reports to the reconciles. Losing all of this loses nothing,
// since the standby's own revision says where to go on.
class MirrorRunner {
 public:
  // `wake` is called when a worker ends, and when it has first caught up.
  MirrorRunner(TaskContext& shared, std::function<void()> wake) : shared_(shared), wake_(std::move(wake)) {}

  void inform(plan::Observed& observed);
  // Returns when it should be called again, if it has an order.
  std::optional<Duration> follow(const plan::Plan& plan, const plan::Observed& observed, const Access& access);

 private:
  Result<protocol::Outcome> run(const plan::MirrorOrder& order, const plan::Observed& observed,
                                const etcd::Target& leader, const std::stop_token& stop);
  void hear(const protocol::StandbyState& state);

  TaskContext& shared_;
  std::function<void()> wake_;
  std::optional<plan::MirrorReport> shown_;

  std::mutex mutex_;
  std::optional<plan::MirrorReport> latest_;
  bool has_news_ = false;  // that should be shown at once
  bool running_ = false;
  int failures_ = 0;
  Time again_;
  std::jthread thread_;
};

}  // namespace etcdop::controller
