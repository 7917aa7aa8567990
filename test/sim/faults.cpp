#include "sim/faults.h"

#include <algorithm>
#include <array>

#include "sim/kubernetes.h"
#include "sim/mishaps.h"
#include "sim/standby.h"
#include "sim/tls.h"

namespace etcdop::sim {

Faults::Faults(World& world, Operator& controller, Wish& wish) : world_(world), operator_(controller), wish_(wish) {
  static constexpr auto kKinds = std::to_array<Kind>({
      {&Faults::resize, 40},         {&Faults::change_version, 25},
      {&Faults::change_pod, 30},     {&Faults::change_storage, 15},
      {&Faults::toggle_flaw, 25},    {&Faults::toggle_hibernation, 10},
      {&Faults::toggle_pause, 5},    {&Faults::reapply, 10},
      {&Faults::lose_state, 6},      {&Faults::restore, 8},
      {&Faults::toggle_drain, 40},   {&Faults::delete_pods, 20},
      {&Faults::end_pod, 6},         {&Faults::kill_container, 12},
      {&Faults::toggle_node, 20},    {&Faults::lose_node, 8},
      {&Faults::spoil_volume, 15},   {&Faults::delete_pvc, 8},
      {&Faults::toggle_crashes, 30}, {&Faults::toggle_timeouts, 30},
      {&Faults::toggle_outage, 12},  {&Faults::toggle_stale_cache, 20},
      {&Faults::change_tls, 10},     {&Faults::change_certificates, 50},
  });
  while (kinds_.empty()) {
    for (const Kind& kind : kKinds)
      if (world.dice.percent(kind.percent)) kinds_.push_back(kind.inject);
  }
  for (const auto kind : {&Faults::destroy_majority, &Faults::unplug_majority, &Faults::toggle_store,
                          &Faults::spoil_object, &Faults::toggle_worker_deaths, &Faults::share_store,
                          &Faults::lose_backup, &Faults::misdate_backup, &Faults::toggle_proxies}) {
    if (world.luck.percent(6)) kinds_.push_back(kind);
  }
  if (world.luck.percent(3)) kinds_.insert(kinds_.end(), {&Faults::restore, &Faults::apply_old_copy});
}

void Faults::add_those_of_lineage() {
  for (const auto kind : {&Faults::destroy_majority, &Faults::reapply, &Faults::restore_latest, &Faults::apply_old_copy,
                          &Faults::lose_backup, &Faults::misdate_backup}) {
    if (world_.luck.percent(50)) kinds_.push_back(kind);
  }
}

void Faults::add_those_of_standby() {
  for (const auto kind : {&Faults::toggle_standby, &Faults::toggle_source, &Faults::break_source_log,
                          &Faults::change_source, &Faults::write_past_the_fence, &Faults::apply_old_copy}) {
    if (world_.luck.percent(35)) kinds_.push_back(kind);
  }
}

void Faults::inject_one() {
  if (!exported_ && world_.object && world_.object->state && world_.object->state->cluster_id != 0)
    exported_ = world_.object->state;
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
  for (Pod& pod : world_.pods) pod.proxy_is_stuck = false;
  operator_.handicaps = {};
  world_.store.down = false;
  if (world_.source) world_.source->down = false;
  world_.store.worker_death_percent = 0;
  wish_.flaw = Wish::Flaw::None;
  wish_.paused = false;
  wish_.keeps_copies_briefly = false;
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

// What users do.

void Faults::resize() {
  wish_.size = world_.dice.between(1, static_cast<int>(world_.nodes.size()));
  edit();
}

void Faults::change_version() {
  const api::Version version = random_version(world_.dice);
  if (world_.source && !api::has(version, api::Feature::Standby)) return;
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
  wish_.omits_storage = false;
  wish_.delete_volumes = other.delete_volumes;
  edit();
}

void Faults::change_tls() {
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

void Faults::toggle_standby() {
  // The user has asked for the outage that follows.
  world_.mishap();
  wish_.standby = !wish_.standby;
  edit();
}

void Faults::reapply() {
  if (!world_.object) {
    edit();
    return;
  }
  delete_cluster(world_, /*leaving_orphans=*/world_.dice.percent(25));
  if (world_.dice.percent(60)) edit();
}

void Faults::lose_state() {
  if (world_.object) drop_annotations(world_);
}

// From before a restore, a recovery or a promotion that has come to serve.
void Faults::apply_old_copy() {
  if (!exported_ || !world_.object || !world_.object->state) return;
  const plan::ClusterState& state = *world_.object->state;
  const bool is_older =
      state.epoch > exported_->epoch || (state.token == exported_->token && exported_->standby && !state.standby);
  if (state.owner_uid == exported_->owner_uid && is_older && state.cluster_id != 0)
    sim::apply_old_copy(world_, *exported_);
}

// Of a backup that may be missing, damaged, or from an etcd that is too new.
void Faults::restore() {
  if (!world_.object || is_restoring(world_)) return;
  request_restore(world_);
  const auto backup = world_.store.objects.find(world_.restore->uid);
  backup->second.damaged = world_.luck.percent(15);
  if (world_.luck.percent(15)) backup->second.minor = world_.luck.between(4, 7);
  if (world_.luck.percent(10)) world_.store.objects.erase(backup);
}

void Faults::restore_latest() {
  if (!world_.object || is_restoring(world_)) return;
  world_.restore = {.uid = world_.new_uid(), .of_latest = true};
  world_.note("USER: restores the latest of the EtcdBackup");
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
  if (world_.dice.percent(15))
    for (Pod& pod : world_.pods) remove_pod(world_, pod, by_force);
  else if (Pod* pod = random_pod())
    remove_pod(world_, *pod, by_force);
}

void Faults::end_pod() {
  if (Pod* pod = random_pod(); pod != nullptr && world_.reachable(*pod)) sim::end_pod(world_, *pod);
}

void Faults::kill_container() {
  if (Pod* pod = random_pod()) sim::kill_container(world_, *pod);
}

// In every pod, as when a mesh's control plane is down, or in one.
void Faults::toggle_proxies() {
  const bool stuck = world_.luck.percent(70);
  const Pod* only = world_.luck.percent(50) ? random_pod() : nullptr;
  world_.note("FAULT: the proxy of {} is {}", only != nullptr ? only->name : "each pod",
              stuck ? "stuck" : "well again");
  for (Pod& pod : world_.pods)
    if (only == nullptr || &pod == only) pod.proxy_is_stuck = stuck;
}

void Faults::toggle_node() {
  using enum Node::State;
  const auto& [name, node] = world_.dice.pick(world_.nodes);
  set_node(world_, name, node.state != Up ? Up : world_.dice.percent(50) ? Off : Unplugged);
}

void Faults::lose_node() { replace_node(world_, world_.dice.pick(world_.nodes).first); }

void Faults::spoil_volume() {
  Pod* pod = random_pod();
  if (pod == nullptr) return;
  const bool has_data = pod->disk->cluster != nullptr;
  const Spoil how = has_data && world_.dice.percent(40)                   ? Spoil::Damage
                    : has_data && pod->has_pvc && world_.dice.percent(20) ? Spoil::Swap
                                                                          : Spoil::Wipe;
  sim::spoil_volume(world_, *pod, how);
}

void Faults::delete_pvc() {
  if (!world_.pvcs.empty()) sim::delete_pvc(world_, world_.dice.pick(world_.pvcs));
}

void Faults::destroy_majority() {
  const int pods = static_cast<int>(world_.pods.size());
  int victims = world_.luck.between(std::min(majority_of(pods), pods), pods);
  for (Pod& pod : world_.pods) {
    if (!pod.in_api || victims-- <= 0) continue;
    remove_pod(world_, pod);
    if (Pvc* pvc = world_.pvc(pod.name)) sim::delete_pvc(world_, *pvc);
  }
}

void Faults::unplug_majority() {
  int victims = majority_of(static_cast<int>(world_.pods.size()));
  for (const Pod& pod : world_.pods)
    if (world_.nodes.contains(pod.node) && victims-- > 0 && world_.reachable(pod))
      set_node(world_, pod.node, Node::State::Unplugged);
}

void Faults::toggle_store() {
  world_.store.down = !world_.store.down;
  world_.note("FAULT: the store is {}", world_.store.down ? "down" : "up again");
}

void Faults::spoil_object() {
  if (world_.store.objects.empty()) return;
  auto& [key, snapshot] = world_.luck.pick(world_.store.objects);
  world_.note("FAULT: object {} is damaged", key);
  snapshot.damaged = true;
}

void Faults::lose_backup() {
  std::vector<BackedUp>& states = world_.store.series->states;
  if (states.empty()) return;
  const std::string key = world_.luck.pick(states).entry.key;
  world_.note("FAULT: {} is lost", key);
  std::erase_if(states, [&](const BackedUp& one) { return one.entry.key == key; });
}

void Faults::misdate_backup() {
  if (world_.store.series->states.empty()) return;
  backup::Entry& entry = world_.luck.pick(world_.store.series->states).entry;
  world_.note("FAULT: {} was dated by a wrong clock", entry.key);
  entry.time += 24h * world_.luck.between(-400, 400);
}

void Faults::share_store() { add_stranger(world_); }

// What happens to a standby's source.

void Faults::toggle_source() {
  world_.source->down = !world_.source->down;
  world_.source->writes = world_.luck.percent(50);
  world_.note("FAULT: the source is {}", world_.source->down ? "down" : "up again");
}

void Faults::break_source_log() {
  world_.note("FAULT: the source's log has a gap");
  world_.mishap();
  world_.source->log_from = ++world_.source->revision;
}

void Faults::change_source() {
  world_.mishap();
  replace_source(world_, /*by_restore=*/world_.luck.percent(70));
}

void Faults::write_past_the_fence() {
  Cluster* cluster = world_.current_cluster();
  if (cluster == nullptr || !cluster->is_standby()) return;
  world_.note("FAULT: someone writes to the standby with the operator's password");
  world_.mishap();
  cluster->standby->has_diverged = true;
}

// What happens to the operator.

void Faults::toggle_crashes() { operator_.handicaps.crash_percent = world_.dice.percent(70) ? 20 : 0; }

void Faults::toggle_worker_deaths() { world_.store.worker_death_percent = world_.luck.percent(70) ? 30 : 0; }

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
