#include "sim/restore.h"

#include <algorithm>
#include <array>

#include "base/overloaded.h"
#include "plan/model/lineage.h"
#include "sim/etcd.h"
#include "sim/safety.h"

namespace etcdop::sim {

namespace restore = plan::restore;

namespace {

bool earlier_epoch_serves(const World& world) {
  const auto& state = world.object->state;
  return state && std::ranges::any_of(world.pods, [&](const Pod& pod) {
           if (!pod.in_api || !pod.metadata || pod.metadata->epoch >= state->epoch) return false;
           return pod.legacy ? pod.ready
                             : pod.launcher && world.reachable(pod) && pod.launcher->launcher_status.serving;
         });
}

}  // namespace

Result<protocol::Outcome> RestoreController::verify() {
  if (world_.restore->of_latest) {
    RETURN_IF_ERROR(start_worker(world_));
    const BackedUp* latest = TRY(world_.store.series->latest_for({plan::lineage_of(observed_.target->cluster)}));
    if (latest == nullptr) return fail(Code::NotFound, "the path holds nothing");
    if (const Breach breach = judge_latest(world_, latest->snapshot)) world_.violate(breach);
    world_.store.objects[observed_.uid] = latest->snapshot;
  }
  return inspect(world_, observed_.uid);
}

Result<protocol::Outcome> RestoreController::keep(const restore::KeepPresentData& step) {
  RETURN_IF_ERROR(start_worker(world_));
  for (const std::string& name : step.members) {
    const Pod* pod = world_.pod(name);
    if (pod != nullptr && ask_etcd(world_, *pod))
      return describe(step.name, world_.store.objects[step.name] = pod->disk->cluster->snapshot_at(pod->disk->index));
  }
  return fail(Code::NotReady, "no member answers");
}

Result<protocol::Outcome> RestoreController::set_request(const restore::SetRequest& step) {
  const plan::Observed& seen = observed_.target->cluster;
  if (!world_.object || world_.object->uid != seen.uid || world_.object->restore != seen.restore)
    return fail(Code::Conflict, "the cluster has changed");
  // The user has asked for the outage that follows.
  if (step.request) world_.mishap();
  world_.object->restore = step.request;
  ++world_.object->version;
  return {};
}

Result<protocol::Outcome> RestoreController::work(const restore::Step& step) {
  return std::visit(Overloaded{[&](const restore::Verify&) { return verify(); },
                               [&](const restore::Survey&) {
                                 return start_worker(world_).transform([] { return protocol::Outcome{}; });
                               },
                               [&](const restore::KeepPresentData& one) { return keep(one); },
                               [&](const restore::SetRequest& one) { return set_request(one); },
                               [&](const restore::Deliver& one) { return deliver(world_, one.key); },
                               [](const auto&) -> Result<protocol::Outcome> {
                                 return fail(Code::Internal, "no simulated spec asks for this");
                               }},
                    step);
}

bool RestoreController::reconcile(const std::function<plan::Observed()>& observe, const plan::Settings& settings) {
  static constexpr std::array kNames{
      "verify", "keep the present data", "survey", "set the request", "create", "deliver", "delete", "rewrite keys"};
  if (!world_.restore) return false;
  if (const std::string& uid = world_.restore->uid; observed_.uid != uid) {
    observed_ = {.name = uid,
                 .uid = uid,
                 .spec = {kClusterName},
                 .spec_hash = uid,
                 .memory = {.started = world_.now},
                 .bucket = "bucket"};
    under_way_.reset();
    due_ = world_.now;
  }
  if (under_way_) {
    if (!world_.luck.percent(world_.pace)) return true;
    observed_.done = {*under_way_, work(*under_way_), "bucket"};
    world_.note("restore: {}: {}", kNames.at(under_way_->index()),
                observed_.done->outcome ? "done" : observed_.done->outcome.error().message);
  } else if (!due_ || world_.now < *due_) {
    return false;
  }
  observed_.status = world_.restore->status;
  observed_.target = fail(Code::NotFound, "no such cluster");
  if (world_.object)
    observed_.target = restore::Target{.cluster = observe(), .earlier_epoch_serves = earlier_epoch_serves(world_)};
  restore::Plan plan = restore::make_plan(observed_, settings, world_.now);
  if (plan.status.phase != observed_.status.phase)
    world_.note("restore: {} {}", name_of(plan.status.phase.value_or(api::Phase::Queued)), plan.status.reason);
  if (plan.status.phase == api::Phase::Succeeded && !observed_.status.succeeded)
    check_restored(world_, plan.status.sha256);
  world_.restore->status = std::move(plan.status);
  observed_.memory = std::move(plan.memory);
  observed_.done.reset();
  under_way_ = std::move(plan.step);
  due_ = plan.again.transform([&](Duration delay) { return world_.now + delay; });
  return under_way_ ? !std::holds_alternative<restore::Deliver>(*under_way_) : plan.again == 0s;
}

}  // namespace etcdop::sim
