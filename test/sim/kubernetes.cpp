#include "sim/kubernetes.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "sim/launcher.h"
#include "sim/legacy.h"
#include "sim/safety.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

constexpr Duration kNodeGrace = 40s;
constexpr Duration kTolerationOfLostNode = 300s;

bool keeps_apart(const Pod& pod) { return pod.from.pod.json.contains("antiAffinity"); }

// The emptiest node that will do, or why there is none.
Result<std::string> choose_node(World& world, const Pod& pod, const Pvc* pvc) {
  if (pod.from.pod.json.contains(kNoSuchNode)) return fail(Code::NotReady, "no node matches the selector");
  if (pod.has_pvc && (pvc == nullptr || pvc->terminating)) return fail(Code::NotReady, "its PVC is missing");
  Result<std::string> best = fail(Code::NotReady, "no node is available");
  int fewest = INT32_MAX;
  for (const auto& [name, node] : world.nodes) {
    if (node.cordoned || node.state != Node::State::Up) continue;
    if (pvc != nullptr && !pvc->node.empty() && pvc->node != name) continue;
    int neighbours = 0;
    bool repelled = false;
    for (const Pod& other : world.pods) {
      if (!other.in_api || other.finished || other.node != name) continue;
      ++neighbours;
      repelled = repelled || keeps_apart(pod) || keeps_apart(other);
    }
    if (repelled && !best) best = fail(Code::NotReady, "no node matches the pod anti-affinity rules");
    if (!repelled && neighbours < fewest) {
      fewest = neighbours;
      best = name;
    }
  }
  return best;
}

void schedule(World& world, Pod& pod) {
  Pvc* pvc = pod.has_pvc ? world.pvc(pod.name) : nullptr;
  const auto node = choose_node(world, pod, pvc);
  const bool tied = pvc != nullptr && !pvc->node.empty();
  if (!tied || (world.nodes.contains(pvc->node) && world.nodes.at(pvc->node).state == Node::State::Up))
    pod.stranded_since.reset();
  else if (!pod.stranded_since)
    pod.stranded_since = world.now;
  if ((!node && pod.problem == node.error().message) || !world.due()) return;
  pod.unschedulable = !node;
  pod.problem = node ? "" : node.error().message;
  world.note("pod {} is scheduled: {}", pod.name, node.value_or(pod.problem));
  if (!node) return;
  pod.node = *node;
  pod.disk = pvc != nullptr ? pvc->disk : std::make_shared<Disk>();
  if (pvc == nullptr) return;
  pvc->bound = true;
  if (pvc->storage_class == kLocalClass) pvc->node = *node;
}

void start_container(World& world, Pod& pod) {
  const bool missing = pod.command.image.contains(kMissingImage);
  if ((missing && !pod.problem.empty()) || !world.due()) return;
  if (pod.ip.empty()) pod.ip = "ip-" + pod.uid;
  pod.problem = missing ? "ErrImagePull" : "";
  if (missing) return;
  pod.running_since = world.now;
  pod.launcher = Launcher{.command = pod.command, .config = pod.config};
  pod.launcher->launcher_status = {
      .pod_uid = pod.uid, .image = pod.command.image, .version = pod.command.version, .config_hash = pod.config_hash};
  if (pod.config.inherited) inherit(*pod.disk);
  // It answers only once it has looked at the volume.
  look_at_volume(world, pod);
}

void stop_container(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  if (!launcher.terminated) {
    if (!world.due()) return;
    launcher.terminated = world.now;
    if (!pod.terminating) pod.grace_ends = world.now + 30s;
  }
  if (is_holding(world, launcher) && world.now < pod.grace_ends && pod.in_api) return;
  world.note("the container of {} stops", pod.name);
  world.busy = true;
  pod.launcher.reset();
}

// The kubelet can miss a change, and then makes up for it within a minute.
void project_config(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  const bool overdue = launcher.launcher_status.config_hash != pod.config_hash && world.now - pod.config.sent >= 60s;
  if ((!pod.config_changed && !overdue) || !world.due()) return;
  pod.config_changed = false;
  if (!overdue && world.pace < 100 && world.dice.percent(5)) {
    world.note("FAULT: the kubelet misses the launcher config of {}", pod.name);
    return;
  }
  launcher.config = pod.config;
  launcher.launcher_status.config_hash = pod.config_hash;
}

void run_kubelet(World& world, Pod& pod) {
  pod.stranded_since.reset();
  if (pod.legacy) return run_legacy_kubelet(world, pod);
  const bool mounted = refresh_mounts(world, pod);
  if (pod.launcher && !pod.terminating) project_config(world, pod);
  if (pod.launcher && (pod.terminating || pod.launcher->terminated || pod.launcher->command.image != pod.command.image))
    stop_container(world, pod);
  else if (mounted && !pod.launcher && !pod.terminating && !pod.finished)
    start_container(world, pod);
  const bool stuck = pod.proxy_is_stuck || pod.from.pod.json.contains(kStuckSidecar);
  const bool ready = pod.launcher && pod.launcher->launcher_status.serving && !stuck;
  const std::string_view kept_unready_by = stuck ? "a sidecar" : "";
  if ((pod.ready != ready || pod.kept_unready_by != kept_unready_by) && world.due()) {
    pod.ready = ready;
    pod.kept_unready_by = kept_unready_by;
    world.note("pod {} is {}", pod.name, ready ? "Ready" : stuck ? "kept unready by a sidecar" : "not Ready");
  }
}

void step_pod(World& world, Pod& pod) {
  if (pod.evicted && !pod.terminating && world.due()) delete_pod(world, pod);
  if (pod.node.empty()) {
    if (!pod.terminating) schedule(world, pod);
    return;
  }
  if (world.reachable(pod)) {
    run_kubelet(world, pod);
  } else if (const auto node = world.nodes.find(pod.node); node != world.nodes.end()) {
    const Duration down = world.now - node->second.down_since;
    if (down >= kNodeGrace && pod.ready && world.due()) {
      pod.ready = false;
      pod.stranded_since = world.now;
    }
    if (down >= kTolerationOfLostNode && !pod.terminating && world.due()) {
      delete_pod(world, pod);
      if (!pod.stranded_since) pod.stranded_since = world.now;
    }
  }
}

bool is_gone(World& world, const Pod& pod) {
  const bool node_deleted = !pod.node.empty() && !world.nodes.contains(pod.node);
  const bool confirmed = pod.terminating && (pod.node.empty() || !pod.in_api || world.reachable(pod));
  if (pod.launcher || !(node_deleted || confirmed) || !world.due()) return false;
  world.note("pod {} is gone", pod.name);
  return true;
}

// A PVC is protected for as long as a scheduled pod uses it.
bool is_gone(World& world, const Pvc& pvc) {
  if (!pvc.terminating) return false;
  const Pod* user = world.pod(pvc.name);
  if ((user != nullptr && !user->node.empty()) || !world.due()) return false;
  world.note("PVC {} is gone", pvc.name);
  return true;
}

void step_preflight(World& world, plan::PreflightPod& preflight) {
  if (preflight.passed || !preflight.problem.empty() || !world.due()) return;
  preflight.passed =
      !preflight.command.image.contains(kMissingImage) && !preflight.command.image.contains(kCrashingImage);
  if (!preflight.passed) preflight.problem = "it does not start";
}

void step_pdb(World& world, Pdb& pdb) {
  const auto is_pending = [&](const std::string& name) {
    const Pod* pod = world.pod(name);
    return pod != nullptr && pod->evicted && !pod->terminating;
  };
  auto healthy = world.pods |
                 std::views::filter([](const Pod& pod) { return pod.ready && !pod.terminating && !pod.evicted; }) |
                 std::views::transform(&Pod::name);
  const int allowed = std::max(static_cast<int>(std::ranges::distance(healthy)) - pdb.min_available, 0);
  const bool current = pdb.in_force && std::ranges::equal(pdb.healthy, healthy) && pdb.allowed == allowed &&
                       std::ranges::all_of(pdb.disrupted_pods, is_pending);
  if (current || !world.due()) return;
  pdb.in_force = true;
  pdb.healthy.assign(healthy.begin(), healthy.end());
  pdb.desired = pdb.min_available;
  pdb.allowed = allowed;
  std::erase_if(pdb.disrupted_pods, std::not_fn(is_pending));
}

void collect_garbage(World& world) {
  const auto is_due = [&](const std::string& owner) {
    return !owner.empty() && (!world.object || world.object->uid != owner) && world.due();
  };
  for (Pod& pod : world.pods) {
    if (pod.terminating || !is_due(pod.owner_uid)) continue;
    world.mishap();
    delete_pod(world, pod);
  }
  for (Pvc& pvc : world.pvcs) pvc.terminating = pvc.terminating || is_due(pvc.owner_uid);
  std::erase_if(world.services, [&](const Service& service) { return is_due(service.owner_uid); });
  std::erase_if(world.secrets, [&](const auto& entry) { return is_due(entry.second.owner_uid); });
  if (world.authority && is_due(world.authority->owner_uid)) world.authority.reset();
  if (world.pdb && is_due(world.pdb->owner_uid)) world.pdb.reset();
}

}  // namespace

void step_kubernetes(World& world) {
  collect_garbage(world);
  for (Pod& pod : world.pods) step_pod(world, pod);
  world.pods.remove_if([&](const Pod& pod) { return is_gone(world, pod); });
  world.pvcs.remove_if([&](const Pvc& pvc) { return is_gone(world, pvc); });
  if (world.preflight) step_preflight(world, *world.preflight);
  if (world.pdb) step_pdb(world, *world.pdb);
}

void delete_pod(World& world, Pod& pod) {
  if (std::exchange(pod.terminating, true)) return;
  pod.grace_ends = world.now + (pod.has_pvc ? 30s : 120s);
}

bool evict(World& world, Pod& pod) {
  if (!pod.in_api || pod.terminating || pod.evicted) return false;
  const bool pending = pod.ip.empty() || pod.finished;
  auto& pdb = world.pdb;
  // The default policy, IfHealthyBudget, lets a pod that is not Ready go without using up the PDB.
  const bool free =
      !pdb || pending ||
      (!pod.ready && (pdb->evicts_unready || (pdb->desired > 0 && std::ssize(pdb->healthy) >= pdb->desired)));
  if (!free && (!pdb->in_force || pdb->allowed == 0)) return false;
  world.note("FAULT: pod {} is evicted", pod.name);
  check_eviction(world, pod);
  pod.evicted = true;
  if (free) {
    delete_pod(world, pod);
  } else {
    --pdb->allowed;
    pdb->disrupted_pods.push_back(pod.name);
  }
  return true;
}

}  // namespace etcdop::sim
