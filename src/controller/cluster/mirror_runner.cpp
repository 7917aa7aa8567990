#include "controller/cluster/mirror_runner.h"

#include <algorithm>

#include "base/contain.h"
#include "base/log.h"
#include "controller/storage/standby_source.h"

namespace etcdop::controller {
namespace {

// Each new report that is shown causes a write of the status.
constexpr Duration kShowInterval = 3s;

}  // namespace

void MirrorRunner::inform(plan::Observed& observed) {
  const std::scoped_lock lock(mutex_);
  if (!latest_ || !shown_ || std::exchange(has_news_, false) || wall_time() - shown_->time >= kShowInterval ||
      latest_->order.drains) {
    shown_ = latest_;
    if (shown_) shown_->time = wall_time();
  }
  observed.mirror = shown_;
}

std::optional<Duration> MirrorRunner::follow(const plan::Plan& plan, const plan::Observed& observed,
                                             const Access& access) {
  const std::optional<plan::MirrorOrder>& order = plan.mirror;
  const std::string leader_ip = plan.mirror_leader ? plan.mirror_leader->ip : "";
  std::unique_lock lock(mutex_);
  if (!latest_ || latest_->order != order || latest_->leader_ip != leader_ip) {
    lock.unlock();
    thread_ = {};
    lock.lock();
    // What is known of the standby outlasts a change of leader, or to draining.
    const bool is_same_line =
        order && latest_ && latest_->order.cluster_id == order->cluster_id && latest_->order.source == order->source;
    protocol::StandbyState known = is_same_line ? latest_->state : protocol::StandbyState{};
    known.active = wall_time();
    latest_ = order.transform([&](const auto& next) { return plan::MirrorReport{next, leader_ip, known}; });
    shown_.reset();
    running_ = false;
    failures_ = 0;
    again_ = {};
  }
  if (!order) return std::nullopt;
  // The source is not to blame for that time.
  if (!plan.mirror_leader) latest_->state.active = wall_time();
  if (running_ || latest_->is_drained_at(wall_time()) || !plan.mirror_leader) return kShowInterval;
  if (wall_time() < again_) return std::min<Duration>(again_ - wall_time(), kShowInterval);
  running_ = true;
  if (std::exchange(latest_->drained, std::nullopt)) latest_->state.active = wall_time();
  const etcd::Target leader = access.target_for(*plan.mirror_leader);
  thread_ = std::jthread([this, order = *order, observed, leader](const std::stop_token& stop) {
    Result<protocol::Outcome> ended;
    if (const Result<> ran = contain([&] { ended = run(order, observed, leader, stop); }); !ran)
      ended = fail(ran.error());
    if (stop.stop_requested()) return;
    if (!ended) {
      log::warning("a standby cannot follow its source",
                   {{"cluster", Key{observed.namespace_name, observed.name}.text()}, {"error", ended.error().message}});
    }
    std::unique_lock guard(mutex_);
    latest_->problem = ended ? std::nullopt : std::optional(ended.error());
    if (ended) {
      latest_->state.revision = ended->revision;
      latest_->drained = wall_time();
    }
    again_ = wall_time() + backoff(++failures_, 100ms, order.drains ? 1s : 5s);
    running_ = false;
    has_news_ = true;
    guard.unlock();
    wake_();
  });
  return kShowInterval;
}

Result<protocol::Outcome> MirrorRunner::run(const plan::MirrorOrder& order, const plan::Observed& observed,
                                            const etcd::Target& leader, const std::stop_token& stop) {
  const Key key{observed.namespace_name, observed.name};
  const std::string tenant = key.ns == shared_.context.own_namespace ? "" : key.ns;
  const auto slot = TRY(shared_.standbys.take(tenant, shared_.options.most_logs_per_tenant, "standbys"));
  protocol::Mirror job{.standby = leader,
                       .line = {order.source_id, order.source.stored.cluster_id},
                       .seed_revision = order.seed_revision,
                       .drains = order.drains};
  protocol::Location location{.tenant = {tenant}};
  if (order.source.is_live())
    job.source = TRY(members_of_source(shared_.context, key, order.source));
  else
    location = TRY(locate_stored_source(shared_.context, shared_.options, observed, order.source));
  const auto report = [this](const protocol::Progress& progress) {
    if (progress.standby) hear(*progress.standby);
  };
  return backup::supervise({std::move(location), std::move(job)}, report, stop);
}

// A new worker knows less than the last one did.
void MirrorRunner::hear(const protocol::StandbyState& state) {
  std::unique_lock lock(mutex_);
  const protocol::StandbyState before = std::exchange(latest_->state, state);
  protocol::StandbyState& known = latest_->state;
  known.active = std::max(state.active, before.active);
  known.caught_up = std::max(state.caught_up, before.caught_up);
  known.complete_to = std::max(state.complete_to, before.complete_to);
  if (!state.changed && state.revision == before.revision) known.changed = before.changed;
  if (known.active == before.active && known.caught_up == before.caught_up) return;
  failures_ = 0;
  const bool is_news = std::exchange(latest_->problem, std::nullopt) || (known.caught_up && !before.caught_up);
  has_news_ |= is_news;
  lock.unlock();
  if (is_news) wake_();
}

}  // namespace etcdop::controller
