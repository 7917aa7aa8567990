#pragma once

#include "plan/plan.h"
#include "sim/safety.h"

// A standby's source, its worker, its members' data, and the rules for all of them.
namespace etcdop::sim {

void create_source(World& world);
// It gets a new cluster ID: by a restore, or else by starting over with other data.
void replace_source(World& world, bool by_restore);

// The tasks.
Result<protocol::Outcome> survey_source(World& world);
Result<protocol::Outcome> prepare_seed(World& world, std::uint64_t cluster_id);

// Stands for controller::MirrorRunner and its worker. It is made anew when the operator restarts.
class Mirror {
 public:
  void inform(const World& world, plan::Observed& observed) const;
  // Tells whether it has news that the planner must act on.
  bool follow(World& world, const plan::Plan& plan);

 private:
  std::optional<plan::MirrorReport> report_;
  Time waiting_since_;  // for its member
};

void seed_as_standby(World& world, const protocol::RestoreSnapshot& snapshot, Cluster& cluster);
std::int64_t revision_on(const Disk& disk);
protocol::StopPoint stop_point_of(const Disk& disk);
// False if the data has missed the promotion.
bool promote_disk(World& world, Disk& disk, const protocol::Promotion& promotion);

// Of a step that saves `next`, and of one that deletes the PVC of an earlier standby.
Breach judge_standby(World& world, const plan::ClusterState& next, const Premises& premises);
Breach judge_standby_expiry(World& world, const Disk& disk);
void check_clients_of_standby(World& world);
// How a cluster that has come to rest differs from a standby that keeps up, or from one that has been promoted.
std::string standby_shortfall(World& world, bool wants_standby);

}  // namespace etcdop::sim
