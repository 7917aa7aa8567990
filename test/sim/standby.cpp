#include "sim/standby.h"

#include <algorithm>

#include "api/names.h"
#include "base/text.h"
#include "plan/model/first_revision.h"
#include "sim/etcd.h"

namespace etcdop::sim {
namespace {

constexpr std::int64_t kFirstSourceRevision = 1000;
// A worker waits this long for a member that has gone without a word.
constexpr Duration kWorkersPatience = 5min;
constexpr char kStandbyIsDown[] = "the standby does not answer";

Result<> reach_source(World& world) {
  RETURN_IF_ERROR(start_worker(world, /*needs_store=*/false));
  return world.source->down ? fail(Code::Unavailable, "the source does not answer") : Result<>();
}

// One round of a worker.
Result<> apply_changes(World& world, const plan::MirrorOrder& order, const Pod* member, protocol::StandbyState& state) {
  const auto cluster = std::ranges::find(world.clusters, order.cluster_id, &Cluster::id);
  if (member == nullptr || !member->runs_etcd() || world.in_touch(*cluster, member->disk->member_id) != member ||
      cluster->leader == 0 || world.in_touch(*cluster, cluster->leader) == nullptr || !cluster->is_standby())
    return fail(Code::Unavailable, kStandbyIsDown);
  RETURN_IF_ERROR(reach_source(world));
  const Source& source = *world.source;
  const StandbyLog& log = *cluster->standby;
  if (order.source_id != log.source_id) world.violate("standby: it is told to follow another cluster than its seed's");
  if (source.lineage.cluster_id != order.source_id) return fail(Code::Expired, "it has a new cluster ID");
  if (log.applied < source.log_from) return fail(Code::Expired, "its log has a gap");
  if (log.has_diverged) return fail(Code::Corrupt, "its last revision is another");
  if (log.applied < source.revision) {
    write_to_standby(world, *cluster, source.revision);
    state.active = world.now;
  }
  state.revision = log.applied;
  state.caught_up = state.complete_to = world.now;
  return {};
}

const plan::ServiceShape* service_for_clients(const World& world) {
  const auto found =
      std::ranges::find(world.services, false, [](const Service& service) { return service.shape.headless; });
  return found == world.services.end() ? nullptr : &found->shape;
}

Breach judge_seeding(World& world, const plan::ClusterState& next, const Premises& premises) {
  const Cluster* cluster = world.current_cluster();
  if (cluster == nullptr || world.object->approval.starts_with("follow-")) return nullptr;
  if (!cluster->standby || cluster->standby->promoted_at) {
    // Until the promotion is complete, no client has been let in.
    const bool has_had_clients = !world.object->state->standby && premises.revision > protocol::kEmptyRevision;
    return has_had_clients ? "standby: a cluster's own writes are replaced without consent" : nullptr;
  }
  const std::uint64_t id = next.standby->source_id;
  const bool is_stranger = id != cluster->standby->source_id && world.source->unrelated.contains(id);
  // One that never had a quorum has held nothing but a snapshot.
  return is_stranger && std::ranges::any_of(world.object->state->members, &plan::Member::active)
             ? "standby: it follows unrelated data without consent"
             : nullptr;
}

}  // namespace

void create_source(World& world) {
  world.source = {{world.luck.next(), "elsewhere/source"}, kFirstSourceRevision, kFirstSourceRevision};
}

void replace_source(World& world, bool by_restore) {
  Source& source = *world.source;
  world.note("FAULT: the source is {}", by_restore ? "restored" : "replaced by an unrelated cluster");
  source.lineage.ancestors.push_back({std::exchange(source.lineage.cluster_id, world.luck.next())});
  if (!by_restore) {
    source.lineage.ancestors.clear();
    source.unrelated.insert(source.lineage.cluster_id);
  }
  source.log_from = source.revision =
      by_restore ? plan::first_revision_after(source.revision, world.now) : kFirstSourceRevision;
  source.owed = 0;
}

Result<protocol::Outcome> survey_source(World& world) {
  RETURN_IF_ERROR(reach_source(world));
  const Source& source = *world.source;
  return protocol::Outcome{
      .revision = source.revision, .cluster_id = source.lineage.cluster_id, .lineage = source.lineage};
}

Result<protocol::Outcome> prepare_seed(World& world, std::uint64_t cluster_id) {
  RETURN_IF_ERROR(reach_source(world));
  if (cluster_id != world.source->lineage.cluster_id) return fail(Code::NotReady, "it has been replaced");
  const Snapshot seed{cluster_id, world.source->revision, 5};
  world.store.objects[seed.sha256()] = seed;
  return inspect(world, seed.sha256());
}

void Mirror::inform(const World& world, plan::Observed& observed) const {
  if (!world.source) return;
  observed.mirror = report_;
  if (report_) observed.mirror->time = world.now;
  observed.auth.standby_password =
      world.has_standby_password ? plan::Auth::Presence::Present : plan::Auth::Presence::Missing;
  if (observed.state && observed.state->standby) observed.auth.state = plan::Auth::State::Off;
}

bool Mirror::follow(World& world, const plan::Plan& plan) {
  const std::optional<plan::MirrorOrder>& order = plan.mirror;
  const std::string leader_ip = plan.mirror_leader ? plan.mirror_leader->ip : "";
  if (!order) {
    report_.reset();
    return false;
  }
  if (!report_ || report_->order != *order || report_->leader_ip != leader_ip) {
    const bool is_same_line = report_ && report_->order.cluster_id == order->cluster_id;
    report_ = {*order, leader_ip, is_same_line ? report_->state : protocol::StandbyState{}};
    report_->state.active = waiting_since_ = world.now;
  }
  if (!plan.mirror_leader) {
    report_->state.active = world.now;
    return false;
  }
  const auto found = std::ranges::find(world.pods, leader_ip, &Pod::ip);
  const Pod* member = found != world.pods.end() ? &*found : nullptr;
  bool& lacks_member = world.source->worker_lacks_member;
  lacks_member = member != nullptr && !world.reachable(*member);
  if (lacks_member && world.now - waiting_since_ < kWorkersPatience) return false;
  waiting_since_ = world.now;
  if (report_->is_drained_at(world.now) || !world.luck.percent(world.pace)) return false;
  if (std::exchange(report_->drained, std::nullopt)) report_->state.active = world.now;
  const Result<> applied = apply_changes(world, *order, member, report_->state);
  lacks_member = !applied && applied.error().message == kStandbyIsDown;
  const bool is_news =
      applied ? order->drains || report_->problem : !report_->problem || report_->problem->code != applied.error().code;
  if (is_news) world.note("mirror: {}", applied ? std::to_string(report_->state.revision) : applied.error().message);
  report_->problem = applied ? std::nullopt : std::optional(applied.error());
  if (applied && order->drains) report_->drained = world.now;
  return is_news;
}

void seed_as_standby(World& world, const protocol::RestoreSnapshot& snapshot, Cluster& cluster) {
  const std::vector<std::string> parts = split(snapshot.sha256, '@');
  const std::int64_t revision = parse_integer(parts.back()).value_or(0);
  if (snapshot.revision_bump != 0) world.violate("standby: it starts at another revision than its seed's");
  cluster.first_revision = revision;
  cluster.standby = {parse_hex(parts.front()).value_or(0), {revision}, revision};
}

std::int64_t revision_on(const Disk& disk) {
  const Cluster& cluster = *disk.cluster;
  if (!cluster.standby || cluster.is_standby()) return cluster.snapshot_at(disk.index).revision;
  const int promoted_at = *cluster.standby->promoted_at;
  // A member that goes on as a standby refuses the clients' writes.
  if (disk.is_of_standby) return cluster.standby->revisions.at(std::min(disk.index, promoted_at));
  return cluster.snapshot_at(std::max(disk.index, promoted_at)).revision;
}

protocol::StopPoint stop_point_of(const Disk& disk) {
  return {revision_on(disk), static_cast<std::uint64_t>(disk.index), stable_hash(std::to_string(revision_on(disk)))};
}

bool promote_disk(World& world, Disk& disk, const protocol::Promotion& promotion) {
  const protocol::StopPoint point = stop_point_of(disk);
  if (!disk.is_of_standby) return point.revision >= promotion.first_revision;
  disk.has_missed_promotion = point.hash != promotion.from.hash || point.raft_index > promotion.from.raft_index;
  if (disk.has_missed_promotion) return false;
  Cluster& cluster = *disk.cluster;
  StandbyLog& log = *cluster.standby;
  if (!log.promoted_at) {
    world.note("the standby's data is promoted at revision {}", point.revision);
    log.promoted_at = cluster.committed;
    cluster.first_revision = promotion.first_revision - cluster.committed;
  }
  if (point.revision != log.revisions.back()) world.violate("standby: a promotion drops changes that had been applied");
  if (disk.index > *log.promoted_at) world.violate("standby: a member is promoted that has missed later writes");
  if (promotion.first_revision != cluster.first_revision + *log.promoted_at)
    world.violate("standby: members are promoted to different revisions");
  if (world.source->lineage.cluster_id == log.source_id && promotion.first_revision <= world.source->owed)
    world.violate("standby: a promoted cluster reuses its source's revisions");
  disk.is_of_standby = false;
  return true;
}

Breach judge_standby(World& world, const plan::ClusterState& next, const Premises& premises) {
  const plan::ClusterState& present = *world.object->state;
  if (!next.standby) return nullptr;
  if (next.epoch > present.epoch && !world.started_epochs.contains(next.token))
    return judge_seeding(world, next, premises);
  const plan::Standby::Stopping* stopping = next.standby->stopping();
  if (stopping == nullptr || !present.standby || present.standby->following() == nullptr) return nullptr;
  const bool is_short =
      next.standby->source_id == world.source->lineage.cluster_id && stopping->revision < world.source->owed;
  if (!is_short) return nullptr;
  if (!stopping->loss.contains("could not be read"))
    return "status: a promotion leaves changes unread, and does not say so";
  const bool blames_worker = stopping->loss.ends_with(kStandbyIsDown) || stopping->loss.ends_with("it does not answer");
  return blames_worker && world.source->worker_lacks_member
             ? "standby: a promotion gives up on its source, because the standby has lost a member"
             : nullptr;
}

Breach judge_standby_expiry(World& world, const Disk& disk) {
  const Cluster* present = world.current_cluster();
  const StandbyLog& old = *disk.cluster->standby;
  if (present == nullptr) return "rule 3: an earlier standby's data is deleted before another has formed";
  const bool is_same_line = present->standby && present->standby->source_id == old.source_id;
  return is_same_line && !old.has_diverged && present->snapshot_at(present->committed).revision < revision_on(disk)
             ? "rule 3: an earlier standby's data is deleted although it reaches further"
             : nullptr;
}

void check_clients_of_standby(World& world) {
  const plan::ServiceShape* service = service_for_clients(world);
  if (service == nullptr) return;
  const auto epoch = service->selector.find(api::kEpochLabel);
  for (const Pod& pod : world.pods) {
    // A pod that is being deleted is no endpoint of any Service.
    if (!pod.runs_etcd() || pod.terminating || !pod.disk->is_of_standby ||
        pod.disk->cluster->peer(pod.disk->member_id) == nullptr)
      continue;
    const std::string own = std::to_string(pod.metadata->epoch);
    // The selector of a first epoch names none, and is corrected once a later one has begun.
    if (epoch != service->selector.end() ? epoch->second == own
                                         : own == "1" && pod.disk->cluster->standby->promoted_at.has_value())
      world.violate("standby: clients are let in while a member has not been promoted");
  }
}

std::string standby_shortfall(World& world, bool wants_standby) {
  const Cluster& cluster = *world.current_cluster();
  const auto& selector = service_for_clients(world)->selector;
  const bool admits_clients = world.services.front().shape.selector == world.services.back().shape.selector;
  if (cluster.is_standby() != wants_standby) return wants_standby ? "it is no standby" : "it has not been promoted";
  if (!wants_standby) return admits_clients ? "" : "clients are kept out";
  return selector.contains(api::kEpochLabel) && !admits_clients ? "" : "a standby admits clients";
}

}  // namespace etcdop::sim
