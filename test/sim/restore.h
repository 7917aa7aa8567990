#pragma once

#include "plan/restore/plan.h"
#include "sim/world.h"

namespace etcdop::sim {

// The shell around the real planner of the EtcdRestore. Each step takes a reconcile or more.
class RestoreController {
 public:
  explicit RestoreController(World& world) : world_(world) {}

  // `observe` reads the cluster afresh. Tells whether a step is under way.
  bool reconcile(const std::function<plan::Observed()>& observe, const plan::Settings& settings);
  void crash() { observed_.uid.clear(); }

 private:
  Result<protocol::Outcome> work(const plan::restore::Step& step);
  Result<protocol::Outcome> verify();
  Result<protocol::Outcome> keep(const plan::restore::KeepPresentData& step);
  Result<protocol::Outcome> set_request(const plan::restore::SetRequest& step);

  World& world_;
  plan::restore::Observed observed_;
  std::optional<plan::restore::Step> under_way_;
  std::optional<Time> due_;
};

}  // namespace etcdop::sim
