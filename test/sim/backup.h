#pragma once

#include "plan/backup/plan.h"
#include "sim/world.h"

namespace etcdop::sim {

// The shell around the real planner of the EtcdBackup that `recovery.backup` names.
class BackupController {
 public:
  explicit BackupController(World& world);

  void reconcile();
  // Its worker ends with it, and only the status stays.
  void crash();

 private:
  Result<protocol::Outcome> work(plan::backup::Step step);
  Result<> store_state(bool as_snapshot);
  void prune(const backup::Entry& newest);
  void publish(plan::backup::Plan plan);

  World& world_;
  plan::backup::Observed observed_;
  std::optional<plan::backup::Step> under_way_;
  Time due_;
  std::optional<BackedUp> stored_;
  std::vector<std::int64_t> stored_revisions_;
};

}  // namespace etcdop::sim
