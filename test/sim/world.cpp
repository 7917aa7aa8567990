#include "sim/world.h"

#include <algorithm>

#include "sim/etcd.h"
#include "sim/kubernetes.h"
#include "sim/launcher.h"
#include "sim/legacy.h"
#include "sim/safety.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

auto* find_in(auto& range, auto holds) {
  const auto found = std::ranges::find_if(range, holds);
  return found == range.end() ? nullptr : &*found;
}

}  // namespace

const Peer* Cluster::peer(std::uint64_t peer_id) const {
  return find_in(peers, [&](const Peer& each) { return each.id == peer_id; });
}

const Peer* Cluster::peer(const std::string& name) const {
  return find_in(peers, [&](const Peer& each) { return each.name == name; });
}

Snapshot Cluster::snapshot_at(int index) const {
  if (!standby || index >= standby->promoted_at.value_or(INT32_MAX)) return {id, first_revision + index, minor};
  return {id, standby->revisions.at(index), minor};
}

int Cluster::voters() const { return static_cast<int>(std::ranges::count(peers, false, &Peer::learner)); }

plan::Owner owner_of(const std::string& owner_uid, const std::string& object_uid) {
  if (owner_uid.empty()) return plan::Owner::Nobody;
  return owner_uid == object_uid ? plan::Owner::Us : plan::Owner::Another;
}

void World::step() {
  now += 250ms;
  busy = false;
  if (source && source->writes && luck.percent(50)) ++source->revision;
  step_kubernetes(*this);
  for (Pod& each : pods) (each.legacy ? step_legacy_etcd : step_launcher)(*this, each);
  for (Cluster& each : clusters) step_etcd(*this, each);
  check_state(*this);
}

bool World::due() {
  busy = true;
  return dice.percent(pace);
}

void World::mishap() {
  if (before_mishap) before_mishap();
  ++mishaps;
}

void World::excuse(Excuse excuse) {
  if (!excuses.test(std::to_underlying(excuse))) note("EXCUSE: {}", magic_enum::enum_name(excuse));
  excuses.set(std::to_underlying(excuse));
}

World World::copy() const {
  World other = *this;
  other.tracing = false;
  other.before_mishap = nullptr;
  other.store.series = std::make_shared<Series>(*store.series);
  std::map<const Disk*, std::shared_ptr<Disk>> copies;
  const auto detach = [&](std::shared_ptr<Disk>& disk) {
    if (!disk) return;
    const auto [entry, is_new] = copies.try_emplace(disk.get(), std::make_shared<Disk>(*disk));
    disk = entry->second;
    if (is_new && disk->cluster != nullptr)
      disk->cluster = &*std::ranges::find(other.clusters, disk->cluster->id, &Cluster::id);
  };
  for (Pod& each : other.pods) detach(each.disk);
  for (Pvc& each : other.pvcs) detach(each.disk);
  return other;
}

std::string World::new_uid() { return namespace_name + std::to_string(++uids_); }

Pod* World::pod(const std::string& name) {
  return find_in(pods, [&](const Pod& each) { return each.in_api && each.name == name; });
}

Pvc* World::pvc(const std::string& name) {
  return find_in(pvcs, [&](const Pvc& each) { return each.name == name; });
}

bool World::reachable(const Pod& pod) const {
  const auto node = nodes.find(pod.node);
  return node != nodes.end() && node->second.state == Node::State::Up;
}

Pod* World::process_of(const Cluster& cluster, std::uint64_t id) {
  return find_in(pods, [&](const Pod& each) {
    return each.runs_etcd() && each.disk->member_id == id && each.disk->cluster == &cluster && reachable(each);
  });
}

Pod* World::in_touch(const Cluster& cluster, std::uint64_t id) {
  Pod* member = process_of(cluster, id);
  const Pod* leader = member != nullptr ? process_of(cluster, cluster.leader) : nullptr;
  return leader == nullptr || peers_connect(*this, *member, *leader) ? member : nullptr;
}

Cluster* World::current_cluster() {
  if (!object || !object->state) return clusters.empty() ? nullptr : &clusters.back();
  const plan::ClusterState& state = *object->state;
  const auto is_later = [&](const Pod& pod) {
    return pod.runs_etcd() && pod.owner_uid == object->uid && pod.metadata && pod.metadata->epoch > state.epoch;
  };
  if (const Pod* later = find_in(pods, is_later)) return later->disk->cluster;
  return find_in(clusters, [&](const Cluster& each) {
    const auto is_peer = [&](const plan::Member& member) { return each.peer(member.name) != nullptr; };
    return each.id == state.cluster_id || std::ranges::any_of(state.members, is_peer);
  });
}

void World::violate(const std::string& what) {
  if (!violation.empty()) return;
  note("VIOLATION: {}", what);
  violation = what;
}

void World::add_to_trace(std::string_view format, std::format_args arguments) {
  if (!violation.empty()) return;
  const double seconds = static_cast<double>((now.time_since_epoch() % 24h).count()) / 1000;
  trace.push_back(std::format("{:8.2f}  {}", seconds, std::vformat(format, arguments)));
}

}  // namespace etcdop::sim
