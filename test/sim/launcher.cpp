#include "sim/launcher.h"

#include <algorithm>

#include "sim/etcd.h"
#include "sim/safety.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

using State = api::Report::State;

constexpr Duration kSteadyAfter = 5s;
constexpr Duration kHoldWithoutOperator = 30s;
constexpr Duration kPauseAfterFailedGrant = 5s;

void set_state(World& world, Pod& pod, State state, const std::string& problem = "") {
  api::Report& report = pod.launcher->report;
  if (report.state == state && report.problem == problem) return;
  if (!problem.empty()) world.note("launcher {}: {}", pod.name, problem);
  report.state = state;
  report.problem = problem;
  world.busy = true;
}

void stop_etcd(Launcher& launcher) {
  launcher.etcd_runs = launcher.published = false;
  launcher.report.steady = launcher.report.answering = launcher.report.serving = false;
}

void start_etcd(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  world.note("etcd {} starts in {}", launcher.program.version.text(), pod.name);
  check_start(world, pod);
  load_certificates(pod);
  launcher.etcd_runs = true;
  launcher.started = world.now;
  world.busy = true;
  set_state(world, pod, State::Running);
}

bool always_crashes(const Pod& pod) {
  return pod.launcher->program.image.contains(kCrashingImage) || pod.from.pod.env_names.contains(kCrashingVariable);
}

// Why etcd exits on this data, if it does.
const char* reason_to_exit(World& world, const Pod& pod) {
  const Disk& disk = *pod.disk;
  if (always_crashes(pod)) return "etcd exits at once";
  if (disk.damaged) return "invalid database";
  if (pod.launcher->program.version.minor < disk.cluster->minor) return "cluster cannot be downgraded";
  if (pod.launcher->program.version.minor < disk.storage_minor) return "the storage version is too new";
  const bool was_told = disk.cluster->peer(disk.member_id) == nullptr && world.reachable(pod);
  return was_told ? "the member has been removed" : nullptr;
}

void use_grant(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  const api::Grant& grant = *launcher.orders.grant;
  const auto started = always_crashes(pod)                    ? fail(Code::Invalid, "etcd exits at once")
                       : grant.kind == api::Grant::Kind::Join ? join_cluster(world, pod, grant)
                                                              : found_cluster(world, pod, grant);
  std::string used = std::exchange(launcher.report.nonce, "");
  if (started) {
    look_at_volume(world, pod);
    return;
  }
  launcher.report.returned_nonce = std::move(used);
  launcher.next_start = world.now + kPauseAfterFailedGrant;
  set_state(world, pod, State::Empty, started.error().message);
}

void await_grant(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  const api::Orders& orders = launcher.orders;
  api::Report& report = launcher.report;
  // An EtcdRestore delivers its snapshot without the planner.
  const std::string wanted = orders.seed ? orders.seed->sha256 + orders.seed_cluster : "";
  if (orders.seed && orders.seed->sha256 == kRestoredSnapshot && launcher.unpacked_for != wanted && world.due())
    launcher.unpacked_for = wanted;
  const std::string unpacked = orders.seed && launcher.unpacked_for == wanted ? orders.seed->sha256 : "";
  if (std::exchange(report.seed_sha256, unpacked) != unpacked) world.busy = true;
  if (orders.seed && unpacked.empty()) return;
  if (orders.grant && !report.nonce.empty() && orders.grant->nonce == report.nonce && world.due())
    use_grant(world, pod);
}

void tend_etcd(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  api::Report& report = launcher.report;
  if (reason_to_exit(world, pod) != nullptr || report.start_id != launcher.orders.tls.start_id) {
    if (!world.due()) return;
    stop_etcd(launcher);
    return;
  }
  const Cluster& cluster = *pod.disk->cluster;
  const Peer* peer = cluster.peer(pod.disk->member_id);
  const bool has_leader = peer != nullptr && cluster.leader != 0 && world.in_touch(cluster, peer->id) == &pod;
  if (has_leader && !launcher.published && world.due()) {
    launcher.published = true;
    catch_up(*pod.disk);
  }
  // The launcher is a client of its own etcd, with the operator's certificate.
  const auto& in_use = pod.certificates.in_use;
  report.answering = launcher.published && (!in_use || admits_client(world, pod, in_use->back()));
  const bool serving = report.answering && has_leader && !peer->learner;
  if (report.serving != serving && world.due()) report.serving = serving;
  report.steady = world.now - launcher.started >= kSteadyAfter;
  report.voters.clear();
  if (!report.steady || serving) return;
  for (const Peer& known : pod.disk->peers) {
    if (!known.learner) report.voters.push_back(known.name);
  }
}

}  // namespace

void look_at_volume(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  launcher.has_lock = launcher.has_lock || std::ranges::none_of(world.pods, [&](const Pod& other) {
                        return other.disk == pod.disk && other.launcher && other.launcher->has_lock;
                      });
  take_up_certificates(world, pod);
  launcher.report.start_id = launcher.orders.tls.start_id;
  if (!launcher.has_lock) {
    set_state(world, pod, State::Unusable, "another pod is still using the volume");
  } else if (pod.disk->foreign) {
    set_state(world, pod, State::Foreign, "its volume holds another member's data");
  } else if (pod.disk->cluster == nullptr) {
    if (launcher.report.nonce.empty()) {
      launcher.report.nonce = world.new_uid();
      world.busy = true;
    }
    set_state(world, pod, State::Empty, launcher.report.returned_nonce.empty() ? "" : launcher.report.problem);
  } else if (const char* reason = reason_to_exit(world, pod)) {
    set_state(world, pod, pod.disk->damaged && !always_crashes(pod) ? State::Damaged : State::Crashing, reason);
  } else {
    start_etcd(world, pod);
  }
}

void step_launcher(World& world, Pod& pod) {
  if (!pod.launcher) return;
  if (pod.launcher->etcd_runs) {
    take_up_certificates(world, pod);
    tend_etcd(world, pod);
  } else if (!pod.launcher->terminated && world.now >= pod.launcher->next_start) {
    look_at_volume(world, pod);
    if (pod.launcher->report.state == State::Empty) await_grant(world, pod);
  }
}

bool is_holding(const World& world, const Launcher& launcher) {
  return launcher.terminated && launcher.orders.hold && launcher.report.answering &&
         world.now - std::max(launcher.last_asked, *launcher.terminated) < kHoldWithoutOperator;
}

}  // namespace etcdop::sim
