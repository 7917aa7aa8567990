#include "sim/backup.h"

#include <algorithm>
#include <ranges>

#include "plan/model/lineage.h"

namespace etcdop::sim {

using plan::backup::Step;

BackupController::BackupController(World& world) : world_(world), observed_{.created = world.now} {
  observed_.spec.continuous = world.luck.percent(70);
  observed_.spec.schedule.interval = 1min;
}

void BackupController::crash() {
  observed_.memory = {};
  under_way_.reset();
  due_ = {};
}

Result<protocol::Outcome> BackupController::work(Step step) {
  RETURN_IF_ERROR(start_worker(world_));
  if (step == Step::TakeSnapshot || step == Step::FollowLog) {
    const Cluster* cluster = world_.object->state ? world_.current_cluster() : nullptr;
    if (cluster == nullptr || cluster->leader == 0 || cluster->id != world_.object->state->cluster_id)
      return fail(Code::NotReady, "no member has a quorum");
    const plan::Observed object{.name = kClusterName, .namespace_name = "n", .uid = world_.object->uid};
    stored_ = {cluster->snapshot_at(cluster->committed), plan::lineage_of(object, *world_.object->state), world_.now};
    world_.store.backed_up[cluster->id] = *stored_;
    stored_revisions_.push_back(stored_->snapshot.revision);
  }
  if (!stored_) return protocol::Outcome{};
  return protocol::Outcome{.key = "backup",
                           .revision = stored_->snapshot.revision,
                           .cluster_id = stored_->lineage.cluster_id,
                           .time = stored_->time};
}

void BackupController::publish(plan::backup::Plan plan) {
  observed_.status = std::move(plan.status);
  observed_.memory = std::move(plan.memory);
  const api::BackupStatus& status = observed_.status;
  if (status.succeeded && !std::ranges::contains(stored_revisions_ | std::views::reverse, status.restorable_revision))
    world_.violate("status: a revision is called restorable that was never stored");
  if (status.restorable_to > stored_.value_or(BackedUp{}).time)
    world_.violate("status: a time is called restorable that the store does not reach");
}

void BackupController::reconcile() {
  if (world_.object->spec.recovery.backup.empty() || world_.now < due_ || !world_.luck.percent(70)) return;
  if (under_way_) {
    Result<protocol::Outcome> outcome = work(*under_way_);
    if (outcome && under_way_ == Step::FollowLog) {
      const protocol::LogState log{
          .timeline = "t", .revision = outcome->revision, .changed = stored_->time, .complete_to = stored_->time};
      return publish(plan::backup::hear(observed_, log, "bucket", world_.now));
    }
    observed_.done = {*under_way_, std::move(outcome), "bucket"};
  }
  plan::backup::Plan plan = plan::backup::make_plan(observed_, world_.now);
  const api::Condition* streaming = api::find_condition(plan.status.conditions, Type::Streaming);
  if (std::exchange(observed_.done, std::nullopt) && streaming != nullptr && streaming->holds)
    world_.violate("status: a change log is called current although its worker has ended");
  if (!plan.step && !plan.again) world_.violate("rule 8: a backup stops for good");
  under_way_ = plan.step;
  due_ = world_.now + (plan.step ? 0s : plan.again.value_or(0s));
  publish(std::move(plan));
}

}  // namespace etcdop::sim
