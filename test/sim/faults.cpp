#include "sim/faults.h"

#include <algorithm>
#include <array>

#include "sim/kubernetes.h"
#include "sim/tls.h"

namespace etcdop::sim {

Faults::Faults(World& world, Operator& controller, Wish& wish) : world_(world), operator_(controller), wish_(wish) {
  static constexpr auto kKinds = std::to_array<Kind>({
      {&Faults::resize, 40},         {&Faults::change_version, 25},
      {&Faults::change_pod, 30},     {&Faults::change_storage, 15},
      {&Faults::toggle_flaw, 25},    {&Faults::toggle_hibernation, 10},
      {&Faults::toggle_pause, 5},    {&Faults::reapply, 10},
      {&Faults::lose_state, 6},      {&Faults::restore, 5},
      {&Faults::toggle_drain, 40},   {&Faults::delete_pods, 20},
      {&Faults::end_pod, 6},         {&Faults::kill_container, 12},
      {&Faults::toggle_node, 20},    {&Faults::lose_node, 8},
      {&Faults::spoil_volume, 15},   {&Faults::delete_pvc, 8},
      {&Faults::toggle_crashes, 30}, {&Faults::toggle_timeouts, 30},
      {&Faults::toggle_outage, 12},  {&Faults::toggle_stale_cache, 20},
      {&Faults::change_tls, 10},     {&Faults::change_certificates, 50},
  });
  while (kinds_.empty()) {
    for (const Kind& kind : kKinds) {
      if (world.dice.percent(kind.percent)) kinds_.push_back(kind.inject);
    }
  }
  for (const auto kind : {&Faults::destroy_majority, &Faults::unplug_majority, &Faults::toggle_store}) {
    if (world.luck.percent(6)) kinds_.push_back(kind);
  }
}

void Faults::inject_one() {
  const auto kind = world_.dice.pick(kinds_);
  only_drained_ = only_drained_ && kind == &Faults::toggle_drain;
  // A sole member without a PVC has two minutes in which to be moved, and any other trouble can use those up.
  const auto is_racing = [](const Pod& pod) { return pod.evicted && pod.config.hold; };
  if (!only_drained_ && std::ranges::any_of(world_.pods, is_racing)) world_.mishap();
  (this->*kind)();
}

void Faults::stop() {
  world_.note("the faults stop");
  draining_ = false;
  for (auto& [name, node] : world_.nodes) node = {};
  operator_.handicaps = {};
  world_.store_is_down = false;
  wish_.flaw = Wish::Flaw::None;
  wish_.paused = false;
  edit();
}

Pod* Faults::random_pod() {
  if (world_.pods.empty()) return nullptr;
  Pod& pod = world_.dice.pick(world_.pods);
  return pod.in_api && pod.disk ? &pod : nullptr;
}

void Faults::edit() {
  wish_.hibernate = wish_.hibernate && !wish_.storage_class.empty();
  apply(world_, wish_);
}

void Faults::strike(const Pod& pod, std::string_view what) {
  world_.note("FAULT: {}: {}", pod.name, what);
  world_.mishap();
}

void Faults::kill_processes_on(const std::string& node) {
  for (Pod& pod : world_.pods) {
    if (pod.node == node) pod.launcher.reset();
  }
}

// What users do.

void Faults::resize() {
  wish_.size = world_.dice.between(1, static_cast<int>(world_.nodes.size()));
  edit();
}

void Faults::change_version() {
  const api::Version version = random_version(world_.dice);
  // Long ways up are slow to simulate.
  if (version.minor <= wish_.version.minor + 2 || world_.dice.percent(20)) wish_.version = version;
  edit();
}

void Faults::change_pod() {
  ++wish_.pod_edits;
  edit();
}

void Faults::change_storage() {
  const Wish other = random_wish(world_);
  if (world_.dice.percent(60)) wish_.storage_class = other.storage_class;
  wish_.gigabytes = world_.dice.between(1, 2);
  wish_.delete_volumes = other.delete_volumes;
  edit();
}

void Faults::change_tls() {
  world_.trust_was_upset = true;
  wish_.tls = static_cast<Wish::Tls>(world_.dice.between(0, 2));
  edit();
}

void Faults::change_certificates() {
  if (wish_.tls != Wish::Tls::Static) return;
  const bool new_ca = world_.dice.percent(60);
  const std::string ca = new_ca ? world_.new_uid() : world_.secrets.at(kStaticSecrets[0]).certificate.ca;
  const bool keeps_old_ca = world_.dice.percent(50);
  // The legacy operator's pods show a new certificate at once, and never learn its CA. No operator can help that.
  if (new_ca && std::ranges::any_of(world_.pods, [](const Pod& pod) { return pod.legacy.has_value(); })) return;
  world_.note("USER: new certificates from CA {}{}", ca, keeps_old_ca ? ", beside the old" : " alone");
  world_.trust_was_upset = world_.trust_was_upset || new_ca;
  write_static_secrets(world_, ca, keeps_old_ca);
}

void Faults::toggle_flaw() {
  const int flaw = world_.dice.between(1, static_cast<int>(Wish::Flaw::Invalid));
  wish_.flaw = wish_.flaw == Wish::Flaw::None ? static_cast<Wish::Flaw>(flaw) : Wish::Flaw::None;
  edit();
}

void Faults::toggle_hibernation() {
  wish_.hibernate = !wish_.hibernate;
  edit();
}

void Faults::toggle_pause() {
  wish_.paused = !wish_.paused;
  edit();
}

void Faults::reapply() {
  if (!world_.object) {
    edit();
    return;
  }
  const bool orphan = world_.dice.percent(25);
  world_.note("USER: deletes the EtcdCluster{}", orphan ? ", leaving orphans" : "");
  world_.mishap();
  world_.object.reset();
  world_.preflight.reset();
  if (orphan) {
    for (Pod& pod : world_.pods) pod.owner_uid.clear();
    for (Pvc& pvc : world_.pvcs) pvc.owner_uid.clear();
    for (Service& service : world_.services) service.owner_uid.clear();
    for (auto& [name, secret] : world_.secrets) secret.owner_uid.clear();
    if (world_.authority) world_.authority->owner_uid.clear();
    if (world_.pdb) world_.pdb->owner_uid.clear();
  }
  if (world_.dice.percent(60)) edit();
}

void Faults::lose_state() {
  if (!world_.object) return;
  world_.note("USER: replaces the EtcdCluster, which drops its annotations");
  world_.mishap();
  world_.object->state.reset();
  world_.object->restore.reset();
  ++world_.object->version;
}

void Faults::restore() {
  if (!world_.object) return;
  world_.mishap();
  request_restore(world_);
}

// What happens to pods, nodes and volumes.

void Faults::toggle_drain() {
  draining_ = !draining_ || world_.dice.percent(50);
  for (auto& [name, node] : world_.nodes) node.cordoned = false;
  // With no node cordoned, it is a descheduler that picks on every pod.
  if (draining_ && world_.dice.percent(50)) world_.dice.pick(world_.nodes).second.cordoned = true;
  const auto drained = std::ranges::find_if(world_.nodes, [](const auto& entry) { return entry.second.cordoned; });
  world_.note("FAULT: draining {}", !draining_ ? "ends" : drained != world_.nodes.end() ? drained->first : "all pods");
}

void Faults::press_drain() {
  if (!draining_ || world_.pods.empty() || !world_.dice.percent(12)) return;
  Pod& pod = world_.dice.pick(world_.pods);
  const auto is_cordoned = [](const auto& entry) { return entry.second.cordoned; };
  const auto node = world_.nodes.find(pod.node);
  const bool picks_on_all = std::ranges::none_of(world_.nodes, is_cordoned);
  if (node == world_.nodes.end() || !(is_cordoned(*node) || picks_on_all) || !evict(world_, pod)) return;
  const bool is_sole = !pod.has_pvc && (pod.config.hold || world_.pdb.value_or(Pdb()).min_available == 0);
  const bool is_held = pod.launcher && pod.launcher->config.hold && pod.launcher->published;
  if (is_sole && (!only_drained_ || picks_on_all || !is_held)) world_.mishap();
}

void Faults::delete_pods() {
  const bool by_force = world_.dice.percent(40);
  const auto remove = [&](Pod& pod) {
    strike(pod, by_force ? "deleted by force" : "deleted");
    delete_pod(world_, pod);
    pod.in_api = pod.in_api && !by_force;
  };
  if (world_.dice.percent(15)) {
    std::ranges::for_each(world_.pods, remove);
  } else if (Pod* pod = random_pod()) {
    remove(*pod);
  }
}

void Faults::end_pod() {
  Pod* pod = random_pod();
  if (pod == nullptr || !world_.reachable(*pod)) return;
  strike(*pod, "ended by its kubelet");
  pod->launcher.reset();
  pod->finished = true;
  pod->ready = false;
}

void Faults::kill_container() {
  Pod* pod = random_pod();
  if (pod == nullptr) return;
  strike(*pod, "its container is killed");
  pod->launcher.reset();
}

void Faults::toggle_node() {
  auto& [name, node] = world_.dice.pick(world_.nodes);
  world_.mishap();
  if (node.state != Node::State::Up) {
    world_.note("node {} returns", name);
    node.state = Node::State::Up;
    return;
  }
  node.state = world_.dice.percent(50) ? Node::State::Off : Node::State::Unplugged;
  node.down_since = world_.now;
  world_.note("FAULT: node {} is {}", name, node.state == Node::State::Off ? "powered off" : "unplugged");
  if (node.state == Node::State::Off) kill_processes_on(name);
}

void Faults::lose_node() {
  const std::string name = world_.dice.pick(world_.nodes).first;
  world_.note("FAULT: node {} is replaced by a new one", name);
  world_.mishap();
  kill_processes_on(name);
  for (Pod& pod : world_.pods) {
    if (pod.node == name && !pod.has_pvc) *pod.disk = {};
  }
  for (Pvc& pvc : world_.pvcs) {
    if (pvc.node == name) *pvc.disk = {};
  }
  world_.nodes.erase(name);
  world_.nodes[world_.new_uid()];
}

void Faults::spoil_volume() {
  Pod* pod = random_pod();
  if (pod == nullptr) return;
  for (Pod& user : world_.pods) {
    if (user.disk == pod->disk) user.launcher.reset();
  }
  if (pod->disk->cluster != nullptr && world_.dice.percent(40)) {
    strike(*pod, "its database is damaged");
    pod->disk->damaged = true;
  } else {
    *pod->disk = {.foreign = pod->has_pvc && pod->disk->cluster != nullptr && world_.dice.percent(20)};
    strike(*pod, pod->disk->foreign ? "its volume is swapped for another's" : "its volume is wiped");
  }
}

void Faults::delete_pvc() {
  if (world_.pvcs.empty()) return;
  Pvc& pvc = world_.dice.pick(world_.pvcs);
  world_.note("FAULT: PVC {} is deleted", pvc.name);
  world_.mishap();
  pvc.terminating = true;
}

void Faults::destroy_majority() {
  const int pods = static_cast<int>(world_.pods.size());
  int victims = world_.luck.between(std::min(majority_of(pods), pods), pods);
  for (Pod& pod : world_.pods) {
    if (!pod.in_api || victims-- <= 0) continue;
    strike(pod, "deleted with its data");
    delete_pod(world_, pod);
    if (Pvc* pvc = world_.pvc(pod.name)) pvc->terminating = true;
  }
}

void Faults::unplug_majority() {
  int victims = majority_of(static_cast<int>(world_.pods.size()));
  for (const Pod& pod : world_.pods) {
    const auto node = world_.nodes.find(pod.node);
    if (node == world_.nodes.end() || victims-- <= 0 || node->second.state != Node::State::Up) continue;
    strike(pod, "its node is unplugged");
    node->second = {Node::State::Unplugged, world_.now};
  }
}

void Faults::toggle_store() {
  world_.store_is_down = !world_.store_is_down;
  world_.store_was_down = true;
  world_.note("FAULT: the store is {}", world_.store_is_down ? "down" : "up again");
}

// What happens to the operator.

void Faults::toggle_crashes() { operator_.handicaps.crash_percent = world_.dice.percent(70) ? 20 : 0; }

void Faults::toggle_timeouts() { operator_.handicaps.timeout_percent = world_.dice.percent(70) ? 30 : 0; }

void Faults::toggle_outage() {
  Handicaps& handicaps = operator_.handicaps;
  const bool was_well = !handicaps.stopped && !handicaps.cut_off_from_etcd;
  handicaps.stopped = was_well && world_.dice.percent(50);
  handicaps.cut_off_from_etcd = was_well && !handicaps.stopped;
  world_.note("FAULT: the operator is {}", handicaps.stopped ? "down" : was_well ? "cut off from etcd" : "well again");
}

void Faults::toggle_stale_cache() {
  operator_.fill_cache();
  operator_.handicaps.stale_object = world_.dice.percent(40);
  operator_.handicaps.stale_pods = world_.dice.percent(60);
  world_.note("FAULT: stale object: {}, stale pods: {}", operator_.handicaps.stale_object,
              operator_.handicaps.stale_pods);
}

}  // namespace etcdop::sim
