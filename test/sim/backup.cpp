#include "sim/backup.h"

#include <algorithm>
#include <ranges>

#include "plan/model/lineage.h"
#include "sim/safety.h"

namespace etcdop::sim {

using plan::backup::Step;

BackupController::BackupController(World& world) : world_(world), observed_{.created = world.now} {
  observed_.spec.continuous = world.luck.percent(70);
  observed_.spec.schedule.interval = 1min;
  observed_.spec.retention = {world.luck.between(0, 3), 1min * world.luck.between(1, 10)};
}

void BackupController::crash() {
  observed_.memory = {};
  under_way_.reset();
  due_ = {};
}

void BackupController::prune(const backup::Entry& newest) {
  std::vector<BackedUp>& states = world_.store.series->states;
  const auto entries = std::ranges::to<std::vector>(std::views::transform(states, &BackedUp::entry));
  for (const std::string& key : backup::expired(entries, observed_.spec.retention, newest, {})) {
    const auto state = std::ranges::find(states, key, [](const BackedUp& one) { return one.entry.key; });
    const Snapshot deleted = state->snapshot;
    states.erase(state);
    check_pruned(world_, deleted);
  }
}

Result<> BackupController::store_state(bool as_snapshot) {
  const auto& state = world_.object->state;
  const Cluster* cluster = state ? world_.current_cluster() : nullptr;
  if (cluster == nullptr || cluster->leader == 0 || cluster->id != state->cluster_id || state->comparison ||
      state->standby)
    return fail(Code::NotReady, "no member has a quorum");
  const Snapshot snapshot = cluster->snapshot_at(cluster->committed);
  Series& series = *world_.store.series;
  // A change log goes on from its last snapshot, for as long as that is there.
  if (!as_snapshot && stored_ && stored_->snapshot.cluster_id == cluster->id)
    as_snapshot =
        std::erase_if(series.states, [&](const BackedUp& one) { return one.entry.key == stored_->entry.key; }) == 0;
  else
    as_snapshot = true;
  const plan::Observed object{.name = kClusterName, .namespace_name = world_.namespace_name, .uid = world_.object->uid};
  stored_ = series.add(snapshot, plan::lineage_of(object, *state), world_.now, world_.namespace_name);
  stored_revisions_.push_back(snapshot.revision);
  if (as_snapshot) prune(stored_->entry);
  return {};
}

Result<protocol::Outcome> BackupController::work(Step step) {
  RETURN_IF_ERROR(start_worker(world_));
  if (step == Step::TakeSnapshot || step == Step::FollowLog)
    RETURN_IF_ERROR(store_state(step == Step::TakeSnapshot || world_.luck.percent(10)));
  const auto is_stored = [&](const BackedUp& one) { return one.entry.key == stored_->entry.key; };
  if (!stored_ || std::ranges::none_of(world_.store.series->states, is_stored)) return protocol::Outcome{};
  return protocol::Outcome{.key = stored_->entry.key,
                           .revision = stored_->snapshot.revision,
                           .cluster_id = stored_->snapshot.cluster_id,
                           .time = stored_->complete_to};
}

void BackupController::publish(plan::backup::Plan plan) {
  observed_.status = std::move(plan.status);
  observed_.memory = std::move(plan.memory);
  const api::BackupStatus& status = observed_.status;
  if (status.succeeded && !std::ranges::contains(stored_revisions_ | std::views::reverse, status.restorable_revision))
    world_.violate("status: a revision is called restorable that was never stored");
  if (status.restorable_to > stored_.value_or(BackedUp{}).complete_to)
    world_.violate("status: a time is called restorable that the store does not reach");
}

void BackupController::reconcile() {
  if (world_.object->spec.recovery.backup.empty() || world_.now < due_ || !world_.luck.percent(70)) return;
  if (under_way_) {
    Result<protocol::Outcome> outcome = work(*under_way_);
    if (outcome && under_way_ == Step::FollowLog) {
      const protocol::LogState log{.timeline = "t",
                                   .revision = outcome->revision,
                                   .changed = stored_->complete_to,
                                   .complete_to = stored_->complete_to};
      return publish(plan::backup::hear(observed_, log, "bucket", world_.now));
    }
    observed_.done = {*under_way_, std::move(outcome), "bucket"};
  }
  plan::backup::Plan plan = plan::backup::make_plan(observed_, world_.now);
  const api::Condition* streaming = api::find_condition(plan.status.conditions, Type::Streaming);
  const bool found_nothing = observed_.done && observed_.done->step == Step::Check && observed_.done->outcome &&
                             observed_.done->outcome->key.empty();
  if (found_nothing && api::find_condition(plan.status.conditions, Type::Restorable)->holds)
    world_.violate("status: a backup is called restorable although its snapshot is gone");
  if (std::exchange(observed_.done, std::nullopt) && streaming != nullptr && streaming->holds)
    world_.violate("status: a change log is called current although its worker has ended");
  if (!plan.step && !plan.again) world_.violate("rule 8: a backup stops for good");
  under_way_ = plan.step;
  due_ = world_.now + (plan.step ? 0s : plan.again.value_or(0s));
  publish(std::move(plan));
}

}  // namespace etcdop::sim
