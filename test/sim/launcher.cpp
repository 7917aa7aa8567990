#include "sim/launcher.h"

#include <algorithm>

#include "sim/etcd.h"
#include "sim/safety.h"
#include "sim/standby.h"
#include "sim/tls.h"

namespace etcdop::sim {
namespace {

using State = protocol::LauncherStatus::State;

constexpr Duration kSteadyAfter = 5s;
constexpr Duration kHoldWithoutOperator = 30s;
constexpr Duration kPauseAfterFailedStart = 5s;

void set_state(World& world, Pod& pod, State state, const std::string& problem = "") {
  protocol::LauncherStatus& launcher_status = pod.launcher->launcher_status;
  if (launcher_status.state == state && launcher_status.problem == problem) return;
  if (!problem.empty()) world.note("launcher {}: {}", pod.name, problem);
  launcher_status.state = state;
  launcher_status.problem = problem;
  world.busy = true;
}

bool follows_as_standby(const protocol::LauncherConfig& config) { return config.standby && config.standby->follows(); }

void stop_etcd(Launcher& launcher) {
  launcher.etcd_runs = launcher.published = false;
  launcher.launcher_status.steady = launcher.launcher_status.answering = launcher.launcher_status.serving = false;
}

void start_etcd(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  world.note("etcd {} starts in {}", launcher.command.version.text(), pod.name);
  check_start(world, pod);
  load_certificates(pod);
  launcher.launcher_status.standby = follows_as_standby(launcher.config);
  launcher.etcd_runs = true;
  launcher.started = world.now;
  world.busy = true;
  set_state(world, pod, State::Running);
}

bool always_crashes(const Pod& pod) {
  return pod.launcher->command.image.contains(kCrashingImage) || pod.from.pod.env_names.contains(kCrashingVariable);
}

// Why etcd exits on this data, if it does.
const char* reason_to_exit(World& world, const Pod& pod) {
  const Disk& disk = *pod.disk;
  if (always_crashes(pod)) return "etcd exits at once";
  if (disk.damaged) return "invalid database";
  if (pod.launcher->command.version.minor < disk.cluster->minor) return "cluster cannot be downgraded";
  if (pod.launcher->command.version.minor < disk.storage_minor) return "the storage version is too new";
  const bool was_told = disk.cluster->peer(disk.member_id) == nullptr && world.reachable(pod);
  return was_told ? "the member has been permanently removed from the cluster" : nullptr;
}

void use_start_token(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  const protocol::StartToken& start_token = *launcher.config.start_token;
  const auto started = always_crashes(pod) ? fail(Code::Invalid, "etcd exits at once")
                       : start_token.kind == protocol::StartToken::Kind::Join
                           ? join_cluster(world, pod, start_token)
                           : bootstrap_cluster(world, pod, start_token);
  std::string used = std::exchange(launcher.launcher_status.nonce, "");
  if (started) {
    look_at_volume(world, pod);
    return;
  }
  launcher.launcher_status.returned_nonce = std::move(used);
  launcher.next_start = world.now + kPauseAfterFailedStart;
  set_state(world, pod, State::Empty, started.error().message);
}

void await_start_token(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  const protocol::LauncherConfig& config = launcher.config;
  protocol::LauncherStatus& launcher_status = launcher.launcher_status;
  const std::string wanted = config.restore_snapshot ? config.restore_snapshot->sha256 + config.restore_members : "";
  const std::string unpacked =
      config.restore_snapshot && launcher.unpacked_for == wanted ? config.restore_snapshot->sha256 : "";
  if (std::exchange(launcher_status.unpacked_sha256, unpacked) != unpacked) world.busy = true;
  const bool restoring = config.start_token && config.start_token->kind == protocol::StartToken::Kind::Restore;
  if ((restoring && unpacked.empty()) || (config.standby && !follows_as_standby(config))) return;
  if (config.start_token && !launcher_status.nonce.empty() && config.start_token->nonce == launcher_status.nonce &&
      world.due())
    use_start_token(world, pod);
}

// Says whether etcd may start.
bool follow_standby(World& world, Pod& pod) {
  const std::optional<protocol::StandbyConfig>& standby = pod.launcher->config.standby;
  protocol::LauncherStatus& launcher_status = pod.launcher->launcher_status;
  launcher_status.standby = standby.has_value();
  const auto stopped_at =
      standby && standby->stop && !pod.disk->damaged ? std::optional(stop_point_of(*pod.disk)) : std::nullopt;
  if (std::exchange(launcher_status.stopped_at, stopped_at) != stopped_at) world.busy = true;
  if (stopped_at) {
    set_state(world, pod, State::Running);
    return false;
  }
  if (follows_as_standby(pod.launcher->config) || (!standby && !pod.disk->is_of_standby)) return true;
  if (!pod.disk->damaged && standby && standby->promotion && promote_disk(world, *pod.disk, *standby->promotion))
    return true;
  set_state(world, pod, State::Damaged, "it has missed the promotion");
  return false;
}

void tend_etcd(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  protocol::LauncherStatus& launcher_status = launcher.launcher_status;
  if (reason_to_exit(world, pod) != nullptr || is_told_to_restart(launcher_status, launcher.config) ||
      (launcher_status.standby && !follows_as_standby(launcher.config))) {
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
  launcher_status.answering = launcher.published && (!in_use || admits_client(world, pod, in_use->back()));
  const bool serving = launcher_status.answering && has_leader && !peer->learner;
  if (launcher_status.serving != serving && world.due()) launcher_status.serving = serving;
  launcher_status.steady = world.now - launcher.started >= kSteadyAfter;
  launcher_status.voters.clear();
  if (!launcher_status.steady || serving) return;
  for (const Peer& known : pod.disk->peers)
    if (!known.learner) launcher_status.voters.push_back(known.name);
}

}  // namespace

void look_at_volume(World& world, Pod& pod) {
  Launcher& launcher = *pod.launcher;
  launcher.has_lock = launcher.has_lock || std::ranges::none_of(world.pods, [&](const Pod& other) {
                        return other.disk == pod.disk && other.launcher && other.launcher->has_lock;
                      });
  take_up_certificates(world, pod);
  launcher.launcher_status.start_id = launcher.config.tls.start_id;
  launcher.launcher_status.quota = launcher.config.space.quota;
  if (!launcher.has_lock) {
    set_state(world, pod, State::Unusable, "another pod is still using the volume");
  } else if (pod.disk->foreign) {
    set_state(world, pod, State::Foreign, "its volume holds another member's data");
  } else if (pod.disk->cluster == nullptr) {
    if (launcher.launcher_status.nonce.empty()) {
      launcher.launcher_status.nonce = world.new_uid();
      world.busy = true;
    }
    set_state(world, pod, State::Empty,
              launcher.launcher_status.returned_nonce.empty() ? "" : launcher.launcher_status.problem);
  } else if (protocol::is_of_other_namespace(pod.peer_url(), world.namespace_name)) {
    set_state(world, pod, State::Unusable, "its volume is a copy from another namespace");
  } else if (const int minor = pod.disk->cluster->minor, own = launcher.command.version.minor;
             launcher.config.inherited && launcher.config.cluster_id == 0 && !pod.disk->damaged &&
             (own < minor || own > minor + 1)) {
    launcher.launcher_status.data_minor = minor;
    set_state(world, pod, State::Unusable, "its data is of another minor");
  } else if (!follow_standby(world, pod)) {
    return;
  } else if (const char* reason = reason_to_exit(world, pod)) {
    launcher.launcher_status.data_minor = pod.disk->damaged ? 0 : minor;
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
    if (pod.launcher->launcher_status.state == State::Empty) await_start_token(world, pod);
  }
}

bool is_holding(const World& world, const Launcher& launcher) {
  return launcher.terminated && launcher.config.hold && launcher.launcher_status.answering &&
         world.now - std::max(launcher.last_asked, *launcher.terminated) < kHoldWithoutOperator;
}

}  // namespace etcdop::sim
