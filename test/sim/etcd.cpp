#include "sim/etcd.h"

#include <algorithm>

#include "api/releases.h"
#include "base/text.h"
#include "plan/model/names.h"
#include "sim/safety.h"
#include "sim/standby.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

int connected_voters(World& world, const Cluster& cluster) {
  return static_cast<int>(std::ranges::count_if(
      cluster.peers, [&](const Peer& peer) { return !peer.learner && world.in_touch(cluster, peer.id) != nullptr; }));
}

int started_voters(const Cluster& cluster) {
  return static_cast<int>(std::ranges::count_if(
      cluster.peers, [&](const Peer& peer) { return !peer.learner && cluster.started.contains(peer.id); }));
}

bool keeps_leader(World& world, Cluster& cluster) {
  if (cluster.leader == 0) return false;
  if (cluster.peer(cluster.leader) != nullptr && world.in_touch(cluster, cluster.leader) != nullptr &&
      connected_voters(world, cluster) >= majority_of(cluster.voters())) {
    return true;
  }
  world.note("etcd has no leader");
  world.busy = true;
  cluster.leader = 0;
  return false;
}

void elect(World& world, Cluster& cluster) {
  std::vector<const Pod*> voters;
  for (const Peer& peer : cluster.peers)
    if (const Pod* pod = world.process_of(cluster, peer.id); pod != nullptr && !peer.learner) voters.push_back(pod);
  bool has_quorum = false;
  std::vector<const Pod*> candidates;
  for (const Pod* pod : voters) {
    const auto votes =
        std::ranges::count_if(voters, [&](const Pod* other) { return peers_connect(world, *pod, *other); });
    if (votes < majority_of(cluster.voters())) continue;
    has_quorum = has_quorum || votes == std::ssize(voters);
    if (pod->disk->index == cluster.committed) candidates.push_back(pod);
  }
  const auto is_whole = [&](const Pod* pod) { return pod->disk->index == cluster.committed; };
  if (has_quorum && std::ranges::none_of(voters, is_whole))
    world.violate("a quorum has formed that lacks acknowledged writes");
  if (candidates.empty() || !world.due()) return;
  const Pod* winner = world.dice.pick(candidates);
  world.note("{} leads", winner->name);
  cluster.leader = winner->disk->member_id;
}

void acknowledge(World& world, Cluster& cluster) {
  ++cluster.committed;
  if (cluster.is_standby()) cluster.standby->revisions.push_back(cluster.standby->applied);
  cluster.acknowledged.resize(cluster.committed, world.now);
  const auto is_visible = [&](const Peer& peer) {
    const Pod* pod = peer.learner ? nullptr : world.in_touch(cluster, peer.id);
    return pod != nullptr && pod->in_api;
  };
  if (std::ranges::all_of(world.pods, &Pod::in_api) ||
      std::ranges::count_if(cluster.peers, is_visible) >= majority_of(cluster.voters()))
    cluster.last_visible_write = world.now;
}

// The entry reaches a majority, and each of the other members with the given chance.
void commit(World& world, Cluster& cluster, int chance) {
  acknowledge(world, cluster);
  int spare = connected_voters(world, cluster) - majority_of(cluster.voters());
  for (const Peer& peer : cluster.peers) {
    const Pod* pod = world.in_touch(cluster, peer.id);
    if (pod == nullptr) continue;
    const bool needed = peer.id == cluster.leader || (!peer.learner && spare <= 0);
    if (needed || world.dice.percent(chance))
      catch_up(*pod->disk);
    else if (!peer.learner)
      --spare;
  }
}

// The leader moves the cluster's version only when it hears from every member.
void follow_versions(World& world, Cluster& cluster) {
  int lowest = INT32_MAX;
  int highest = 0;
  for (const Peer& peer : cluster.peers) {
    const Pod* pod = world.in_touch(cluster, peer.id);
    if (pod == nullptr) return;
    lowest = std::min(lowest, pod->launcher->command.version.minor);
    highest = std::max(highest, pod->launcher->command.version.minor);
  }
  if (cluster.downgrade_to == highest && world.due()) {
    world.note("the downgrade is over");
    cluster.downgrade_to = 0;
  }
  const int next = cluster.downgrade_to != 0 ? cluster.downgrade_to : std::max(lowest, cluster.minor);
  if (next == cluster.minor || !world.due()) return;
  world.note("the cluster version is 3.{}", next);
  cluster.minor = next;
}

void stamp_databases(World& world, const Cluster& cluster) {
  for (const Peer& peer : cluster.peers) {
    const Pod* pod = world.in_touch(cluster, peer.id);
    if (pod != nullptr && pod->launcher->command.version.minor >= 6 && pod->disk->storage_minor != cluster.minor &&
        world.due())
      pod->disk->storage_minor = cluster.minor;
  }
}

void begin_log(World& world, Pod& pod, Cluster& cluster, std::uint64_t id) {
  check_first_start(world, cluster, id);
  cluster.started.insert(id);
  *pod.disk = {.cluster = &cluster, .member_id = id, .peers = cluster.peers, .is_of_standby = cluster.is_standby()};
}

// The cluster behind a pod, if it can take a change now.
Result<Cluster*> cluster_via(World& world, const std::string& name) {
  const Pod* pod = world.pod(name);
  const auto answer = pod != nullptr ? ask_etcd(world, *pod) : std::nullopt;
  if (!answer || !answer->linearizable) return fail(Code::Unavailable, "no answer in time");
  return pod->disk->cluster;
}

// The quorum of the old configuration commits the change, and so learns of it.
Result<> reconfigure(World& world, Cluster& cluster, const auto& change) {
  const std::vector<Peer> before = cluster.peers;
  change();
  acknowledge(world, cluster);
  for (const Peer& peer : before)
    if (const Pod* pod = world.in_touch(cluster, peer.id); pod != nullptr && !peer.learner) catch_up(*pod->disk);
  keeps_leader(world, cluster);
  return {};
}

}  // namespace

void step_etcd(World& world, Cluster& cluster) {
  if (!keeps_leader(world, cluster)) {
    elect(world, cluster);
    return;
  }
  commit(world, cluster, world.pace);
  follow_versions(world, cluster);
  stamp_databases(world, cluster);
}

void write_to_standby(World& world, Cluster& cluster, std::int64_t revision) {
  cluster.standby->applied = revision;
  commit(world, cluster, world.pace);
}

void catch_up(Disk& disk) {
  disk.index = disk.cluster->committed;
  if (disk.peers != disk.cluster->peers) disk.peers = disk.cluster->peers;
}

Result<> bootstrap_cluster(World& world, Pod& pod, const protocol::StartToken& start_token) {
  // As in etcd, the token and the list decide every ID.
  const std::string& token = pod.metadata->token;
  Cluster bootstrapped{.id = stable_hash(token + start_token.initial_cluster),
                       .token = token,
                       .object_uid = pod.owner_uid,
                       .minor = pod.launcher->command.version.minor};
  for (const std::string& entry : split(start_token.initial_cluster, ',')) {
    const auto parts = split(entry, '=');
    bootstrapped.peers.push_back({stable_hash(token + entry), parts.front(), parts.back()});
  }
  if (bootstrapped.peer(pod.name) == nullptr) return fail(Code::Invalid, "it is not in the initial cluster");
  const std::uint64_t id = bootstrapped.peer(pod.name)->id;
  auto cluster = std::ranges::find(world.clusters, bootstrapped.id, &Cluster::id);
  if (cluster == world.clusters.end()) {
    check_bootstrap(world, start_token);
    if (const auto& snapshot = pod.launcher->config.restore_snapshot) {
      bootstrapped.first_revision = snapshot->first_revision;
      bootstrapped.restored_from = snapshot->sha256;
      if (pod.launcher->config.standby) seed_as_standby(world, *snapshot, bootstrapped);
    }
    cluster = world.clusters.insert(world.clusters.end(), std::move(bootstrapped));
  }
  begin_log(world, pod, *cluster, id);
  return {};
}

Result<> join_cluster(World& world, Pod& pod, const protocol::StartToken& start_token) {
  const auto cluster =
      std::ranges::find_if(world.clusters, [&](const Cluster& each) { return each.peer(pod.name) != nullptr; });
  load_certificates(pod);
  const auto answers = [&](const Peer& peer) {
    const Pod* other = world.process_of(*cluster, peer.id);
    return other != nullptr && peers_connect(world, pod, *other);
  };
  if (cluster == world.clusters.end() || !world.reachable(pod) || std::ranges::none_of(cluster->peers, answers))
    return fail(Code::Unavailable, "no peer knows of this member");
  const auto entries = split(start_token.initial_cluster, ',');
  const auto is_named = [&](const Peer& peer) { return std::ranges::contains(entries, peer.name + "=" + peer.url); };
  if (entries.size() != cluster->peers.size() || !std::ranges::all_of(cluster->peers, is_named))
    return fail(Code::Invalid, "member count is unequal");
  if (pod.launcher->command.version.minor < cluster->minor || cluster->downgrade_to != 0)
    return fail(Code::Invalid, "incompatible with the cluster");
  begin_log(world, pod, *cluster, cluster->peer(pod.name)->id);
  return {};
}

std::optional<plan::EtcdAnswer> ask_etcd(World& world, const Pod& pod) {
  if (!pod.runs_etcd() || !pod.launcher->published || !world.reachable(pod)) return std::nullopt;
  Disk& disk = *pod.disk;
  Cluster& cluster = *disk.cluster;
  const Peer* self = cluster.peer(disk.member_id);
  const bool in_touch = self != nullptr && keeps_leader(world, cluster) && world.in_touch(cluster, self->id) == &pod;
  if (in_touch) catch_up(disk);
  plan::EtcdAnswer answer{
      .cluster_id = cluster.id, .member_id = disk.member_id, .leader = in_touch ? cluster.leader : 0};
  answer.revision = revision_on(disk);
  if (pod.launcher->command.version.minor >= 6) {
    answer.storage_minor = disk.storage_minor;
    answer.downgrade_to = cluster.downgrade_to;
  }
  if (self != nullptr && self->learner) return answer;
  answer.linearizable = in_touch;
  answer.cluster_minor = cluster.minor;
  answer.members.reserve(disk.peers.size());
  for (const Peer& peer : disk.peers) answer.members.push_back({peer.id, peer.url, peer.learner});
  return answer;
}

namespace {

// A dial of a peer's old address that fails late leaves that peer marked as unconnected, until one of the two restarts.
int overlooked_voters(World& world, const Cluster& cluster, const std::string& asked, std::uint64_t but = 0) {
  const Pod& pod = *world.pod(asked);
  return static_cast<int>(std::ranges::count_if(cluster.peers, [&](const Peer& peer) {
    const Pod* other = peer.learner || peer.id == but ? nullptr : world.in_touch(cluster, peer.id);
    return other != nullptr && other->launcher->started > pod.launcher->started &&
           stable_hash(pod.uid + other->uid) % 7 == 0;
  }));
}

Result<> add_member(World& world, const plan::AddMember& add, const std::string& asked) {
  const auto via = cluster_via(world, asked);
  RETURN_IF_ERROR(via);
  Cluster& cluster = **via;
  const int voters = cluster.voters();
  if (std::ranges::contains(cluster.peers, add.peer_url, &Peer::url))
    return fail(Code::AlreadyExists, "peer URL exists");
  if (add.learner && voters < std::ssize(cluster.peers)) return fail(Code::NotReady, "too many learners");
  if (!add.learner && voters > 1 && started_voters(cluster) < majority_of(voters + 1))
    return fail(Code::NotReady, "not enough started members");
  if (connected_voters(world, cluster) - overlooked_voters(world, cluster, asked) < voters)
    return fail(Code::NotReady, "unhealthy cluster");
  check_addition(world, cluster, add);
  return reconfigure(world, cluster, [&] {
    cluster.peers.push_back({world.dice.next(), plan::name_of_peer(add.peer_url), add.peer_url, add.learner});
  });
}

Result<> remove_member(World& world, const plan::RemoveMember& remove, const std::string& asked) {
  const auto via = cluster_via(world, asked);
  RETURN_IF_ERROR(via);
  Cluster& cluster = **via;
  const Peer* peer = cluster.peer(remove.permit->id);
  if (peer == nullptr) return fail(Code::NotFound, "member not found");
  if (!peer->learner) {
    const int needed = majority_of(cluster.voters() - 1);
    if (started_voters(cluster) - static_cast<int>(cluster.started.count(remove.permit->id)) < needed)
      return fail(Code::NotReady, "not enough started members");
    const int connected =
        connected_voters(world, cluster) - overlooked_voters(world, cluster, asked, remove.permit->id);
    if (world.in_touch(cluster, remove.permit->id) != nullptr && connected - 1 < needed)
      return fail(Code::NotReady, "unhealthy cluster");
  }
  return reconfigure(world, cluster, [&] {
    std::erase_if(cluster.peers, [&](const Peer& each) { return each.id == remove.permit->id; });
  });
}

}  // namespace

Result<> call_etcd(World& world, const plan::AddMember& add) {
  return add.via.ask([&](const std::string& pod) { return add_member(world, add, pod); });
}

Result<> call_etcd(World& world, const plan::PromoteMember& promote) {
  const auto via = cluster_via(world, promote.via);
  RETURN_IF_ERROR(via);
  Cluster& cluster = **via;
  const auto peer = std::ranges::find(cluster.peers, promote.id, &Peer::id);
  if (peer == cluster.peers.end()) return fail(Code::NotFound, "member not found");
  if (!peer->learner) return fail(Code::Conflict, "can only promote a learner");
  const Pod* pod = world.in_touch(cluster, promote.id);
  if (pod == nullptr || pod->disk->index < cluster.committed)
    return fail(Code::NotReady, "not in sync with the leader");
  return reconfigure(world, cluster, [&] { peer->learner = false; });
}

Result<> call_etcd(World& world, const plan::UpdateMember& update) {
  const auto via = cluster_via(world, update.via);
  RETURN_IF_ERROR(via);
  Cluster& cluster = **via;
  const auto peer = std::ranges::find(cluster.peers, update.id, &Peer::id);
  if (peer == cluster.peers.end()) return fail(Code::NotFound, "member not found");
  return reconfigure(world, cluster, [&] { peer->url = update.peer_url; });
}

Result<> call_etcd(World& world, const plan::RemoveMember& remove) {
  return remove.via.ask([&](const std::string& pod) { return remove_member(world, remove, pod); });
}

Result<> call_etcd(World& world, const plan::MoveLeader& move) {
  const auto via = cluster_via(world, move.via);
  RETURN_IF_ERROR(via);
  Cluster& cluster = **via;
  const Pod& asked = *world.pod(move.via);
  if (!api::has(asked.launcher->command.version, api::Feature::MoveLeader))
    return fail(Code::Unsupported, "unknown method");
  if (asked.disk->member_id != cluster.leader) return fail(Code::NotReady, "not leader");
  const Pod* replacement = world.in_touch(cluster, move.to);
  const Peer* peer = cluster.peer(move.to);
  if (replacement == nullptr || peer == nullptr || peer->learner) return fail(Code::Conflict, "bad leader transferee");
  catch_up(*replacement->disk);
  cluster.leader = move.to;
  return {};
}

Result<> call_etcd(World& world, const plan::EnableDowngrade& enable) {
  return cluster_via(world, enable.via).and_then([&](Cluster* cluster) -> Result<> {
    if (cluster->minor < 6) return fail(Code::Unavailable, "no answer in time");
    if (cluster->downgrade_to != 0 || enable.minor != cluster->minor - 1)
      return fail(Code::Conflict, "invalid downgrade");
    cluster->downgrade_to = enable.minor;
    return {};
  });
}

Result<> call_etcd(World& world, const plan::CancelDowngrade& cancel) {
  return cluster_via(world, cancel.via).transform([](Cluster* cluster) { cluster->downgrade_to = 0; });
}

}  // namespace etcdop::sim
