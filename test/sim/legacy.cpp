#include "sim/legacy.h"

#include "api/releases.h"
#include "base/json.h"
#include "plan/model/names.h"
#include "plan/model/trust.h"
#include "sim/etcd.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

plan::Template template_of(const World& world) {
  const api::ClusterSpec& spec = world.object->spec;
  return {spec.pod, {spec.tls.given, !spec.tls.given.peer_secret.empty()}};
}

Peer new_peer(World& world) {
  const std::string name = plan::new_member_name(kClusterName, world.dice.next());
  return {world.dice.next(), name,
          plan::peer_url_for({.name = kClusterName, .namespace_name = world.namespace_name}, name, template_of(world))};
}

Pvc& make_pvc(World& world, const Wish& wish, const std::string& name, const std::string& node) {
  world.pvcs.push_back({{.name = name,
                         .uid = world.new_uid(),
                         .storage_class = wish.storage_class,
                         .bytes = std::int64_t{wish.gigabytes} << 30,
                         .bound = true},
                        world.object->uid});
  if (wish.storage_class == kLocalClass) world.pvcs.back().node = node;
  return world.pvcs.back();
}

// As it shows in a pod.
api::PodPolicy applied(api::PodPolicy policy) {
  Json json = Json::parse(policy.json);
  if (json.erase("antiAffinity") > 0) json["affinity"]["podAntiAffinity"] = Json::object();
  policy.json = to_text(json);
  return policy;
}

void make_member(World& world, const Wish& wish, Cluster& cluster, const Peer& peer, const std::string& node,
                 bool on_pvc) {
  plan::Template from = template_of(world);
  if (!on_pvc) from.pod.pvc.reset();
  const std::string uid = world.new_uid();
  world.pods.push_back({{.name = peer.name,
                         .uid = uid,
                         .command = {"etcd:v" + wish.version.text(), wish.version},
                         .has_pvc = on_pvc,
                         .secrets = from.tls.secrets,
                         .created = world.now += 1s,
                         .node = node,
                         .ip = "ip-" + uid,
                         .ready = true,
                         .legacy = plan::LegacyPod{peer.url, applied(from.pod)}},
                        world.object->uid,
                        from});
  Pod& pod = world.pods.back();
  pod.disk = on_pvc ? make_pvc(world, wish, peer.name, node).disk : std::make_shared<Disk>();
  *pod.disk = {.cluster = &cluster, .member_id = peer.id, .peers = cluster.peers, .foreign = true};
  cluster.started.insert(peer.id);
  pod.launcher =
      Launcher{.command = pod.command, .has_lock = true, .etcd_runs = true, .published = true, .started = world.now};
  if (!uses_tls(pod)) return;
  refresh_mounts(world, pod);
  pod.certificates.shown = *pod.certificates.mounted;
  pod.certificates.peer_trust = world.secrets.at(pod.secrets.peer_secret).bundle;
  pod.certificates.client_trust = world.secrets.at(pod.secrets.server_secret).bundle;
}

void make_services(World& world) {
  const api::StringMap labels = plan::cluster_labels(kClusterName);
  for (const bool headless : {true, false}) {
    world.services.push_back({{.name = headless ? kClusterName : plan::client_service_name(kClusterName),
                               .headless = headless,
                               .ports = headless ? std::vector{2379, 2380} : std::vector{2379},
                               .selector = labels,
                               .labels = labels},
                              world.object->uid});
  }
}

void make_ignored_edits(World& world, Wish& wish) {
  Dice& dice = world.dice;
  const Wish other = random_wish(world);
  if (dice.percent(30)) ++wish.pod_edits;
  if (dice.percent(20) && other.version.minor <= wish.version.minor + 1) wish.version = other.version;
  if (dice.percent(15)) wish.size = other.size;
  wish.omits_storage = false;
  if (dice.percent(15)) wish.storage_class = other.storage_class;
  if (dice.percent(15)) wish.gigabytes = 2;
  if (dice.percent(15)) wish.tls = other.tls;
  apply(world, wish);
}

}  // namespace

void lay_out_legacy_cluster(World& world, Wish& wish, bool tidy) {
  const auto perhaps = [&](int percent) { return !tidy && world.dice.percent(percent); };
  if (wish.tls == Wish::Tls::Auto) wish.tls = Wish::Tls::Static;
  apply(world, wish);
  Cluster& cluster = world.clusters.emplace_back(
      Cluster{.id = world.dice.next(), .object_uid = world.object->uid, .minor = wish.version.minor});
  for (int count = 0; count < wish.size; ++count) cluster.peers.push_back(new_peer(world));
  const bool has_orphan = wish.size > 1 && perhaps(20);
  if (has_orphan) cluster.peers.push_back(new_peer(world));

  // A restore leaves the first member on emptyDir, whatever the spec says.
  const bool restored = perhaps(15);
  auto node = world.nodes.begin();
  for (int index = 0; index < wish.size; ++index, ++node) {
    const bool on_pvc = !wish.storage_class.empty() && (index > 0 || !restored);
    make_member(world, wish, cluster, cluster.peers[index], node->first, on_pvc);
  }
  if (wish.size > 2 && !has_orphan && perhaps(20)) world.pods.back().launcher.reset();
  if (!wish.storage_class.empty() && perhaps(15)) {
    const Peer removed = new_peer(world);
    *make_pvc(world, wish, removed.name, world.nodes.begin()->first).disk = {
        .cluster = &cluster, .member_id = removed.id, .foreign = true};
  }
  make_services(world);
  world.note("the legacy operator has left {} voters and {} PVCs", cluster.voters(), world.pvcs.size());
  for (int steps = 0; steps < 3; ++steps) world.step();
  if (perhaps(50)) make_ignored_edits(world, wish);
}

// Its probe passes without a quorum, and nothing starts its container again.
void run_legacy_kubelet(World& world, Pod& pod) {
  refresh_mounts(world, pod);
  if (pod.launcher && pod.terminating && world.due()) pod.launcher.reset();
  if (!pod.launcher && !pod.finished && world.due()) {
    world.note("pod {} has ended", pod.name);
    pod.finished = true;
  }
  pod.ready = !pod.finished;
}

void step_legacy_etcd(World& world, Pod& pod) {
  if (!pod.launcher) return;
  if (pod.certificates.mounted && api::has(pod.command.version, api::Feature::ReloadsCertificates))
    pod.certificates.shown = *pod.certificates.mounted;
  if (pod.disk->cluster->peer(pod.disk->member_id) == nullptr && world.reachable(pod) && world.due())
    pod.launcher.reset();
}

void inherit(Disk& disk) { disk.foreign = disk.foreign && disk.cluster == nullptr; }

std::vector<std::string> running_legacy_pods(const World& world) {
  std::vector<std::string> uids;
  for (const Pod& pod : world.pods)
    if (pod.legacy && pod.runs_etcd() && !pod.terminating) uids.push_back(pod.uid);
  return uids;
}

bool approve_adoption(World& world) {
  for (const api::Condition& condition : world.object->status.conditions) {
    const std::size_t equals = condition.message.rfind("approve=adopt-");
    if (equals == std::string::npos) continue;
    const std::string incident = condition.message.substr(condition.message.find('=', equals) + 1);
    if (std::exchange(world.object->approval, incident) == incident) continue;
    world.note("USER: approves {}", incident);
    ++world.object->version;
    return true;
  }
  return false;
}

}  // namespace etcdop::sim
