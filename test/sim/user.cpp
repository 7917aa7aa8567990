#include "sim/user.h"

#include <algorithm>

#include "sim/legacy.h"
#include "sim/tls.h"
#include "sim/truth.h"

namespace etcdop::sim {
namespace {

const std::string& message_of(const World& world, Type type) {
  static const std::string none;
  const api::Condition* condition = api::find_condition(world.object->status.conditions, type);
  return condition != nullptr ? condition->message : none;
}

// For when no EtcdRestore is under way that would send it. `check_restored` sees to it that none ends too soon.
bool awaits_ended_restore(const World& world) {
  return message_of(world, Type::Progressing).contains("the snapshot from EtcdRestore ");
}

bool all_members_run(World& world, const Cluster& cluster) {
  return std::ranges::all_of(cluster.peers,
                             [&](const Peer& peer) { return world.in_touch(cluster, peer.id) != nullptr; });
}

}  // namespace

Reason reason_of(const World& world, Type type) {
  const api::Condition* condition = api::find_condition(world.object->status.conditions, type);
  return condition != nullptr ? condition->reason : Reason::Error;
}

bool User::approve(const std::string& what) {
  if (std::exchange(world_.object->approval, what) == what) return false;
  world_.note("USER: approves {}", what);
  ++world_.object->version;
  return true;
}

bool User::approve_edit() {
  if (!world_.object || reason_of(world_, Type::Valid) != Reason::AwaitingApproval) return false;
  const std::string& question = message_of(world_, Type::Valid);
  return approve(question.substr(question.rfind('=') + 1));
}

bool User::raise_version() {
  const bool asked = reason_of(world_, Type::Valid) == Reason::UnsafeVersionChange ||
                     message_of(world_, Type::Progressing).contains("a spec.version of at least");
  if (!asked || wish_.version.minor >= 7) return false;
  const Cluster* cluster = world_.current_cluster();
  wish_.version = {std::max(cluster != nullptr ? cluster->minor : 0, wish_.version.minor + 1), 40};
  apply(world_, wish_);
  return true;
}

// The members may be down for a reason that only the new version removes.
bool User::insist_on_version() {
  if (reason_of(world_, Type::Upgrading) != Reason::AwaitingMembers) return false;
  const Cluster* cluster = world_.current_cluster();
  if (cluster != nullptr && cluster->leader != 0 && all_members_run(world_, *cluster)) return false;
  const std::string& question = message_of(world_, Type::Upgrading);
  return approve(question.substr(question.rfind('=') + 1));
}

// A pod whose PVC is being deleted is kept running, and its data can be moved only with the others awake.
bool User::end_hibernation(Duration waited) {
  if (!wish_.hibernate || waited <= 10min) return false;
  if (!is_restoring(world_) && reason_of(world_, Type::Available) != Reason::Adopting && !is_beyond_repair(world_) &&
      std::ranges::none_of(world_.pvcs, &Pvc::terminating))
    return false;
  wish_.hibernate = false;
  apply(world_, wish_);
  return true;
}

bool User::put_tls_back() {
  if (wish_.tls != Wish::Tls::Off || !world_.object->status.reason.contains("put back the spec.TLS")) return false;
  wish_.tls = world_.secrets.contains(kStaticSecrets[0]) ? Wish::Tls::Static : Wish::Tls::Auto;
  apply(world_, wish_);
  return true;
}

bool User::let_standby_replace() {
  const std::string& question = message_of(world_, Type::Progressing);
  const std::size_t consent = question.find("=follow-");
  return consent != std::string::npos &&
         approve(question.substr(consent + 1, question.find(' ', consent) - consent - 1));
}

bool User::promote_for_restore() {
  if (!wish_.standby || !is_restoring(world_)) return false;
  wish_.standby = false;
  apply(world_, wish_);
  return true;
}

bool User::choose_data() {
  const std::string& question = message_of(world_, Type::Progressing);
  if (is_restoring(world_)) return false;
  if (question.contains("To use the PVCs")) return approve(question.substr(question.rfind('=') + 1));
  if ((world_.object->state && world_.object->state->incident) || !question.contains("needs a choice")) return false;
  if (std::exchange(wish_.hibernate, false)) apply(world_, wish_);
  request_restore(world_);
  return true;
}

bool User::restore() {
  if (is_restoring(world_)) {
    const api::Condition* succeeded = api::find_condition(world_.restore->status.conditions, Type::Succeeded);
    const auto backup = world_.store.objects.find(world_.restore->uid);
    if (succeeded == nullptr || succeeded->reason != Reason::Corrupt || backup == world_.store.objects.end() ||
        !backup->second.damaged)
      return false;
  } else if (reason_of(world_, Type::Recovering) != Reason::AwaitingConsent && !awaits_ended_restore(world_) &&
             (world_.object->status.phase != api::ClusterPhase::Failed || !is_beyond_repair(world_))) {
    return false;
  }
  if (std::exchange(wish_.hibernate, false)) apply(world_, wish_);
  request_restore(world_);
  return true;
}

std::optional<Excuse> User::act(Duration waited) {
  using enum Excuse;
  if (approve_adoption(world_)) return UserApprovesAdoption;
  if (let_standby_replace()) return UserLetsStandbyReplace;
  if (promote_for_restore()) return UserPromotes;
  if (waited > 1min && choose_data()) return UserChoosesData;
  if (raise_version()) return UserRaisesVersion;
  if (waited > 20min && insist_on_version()) return UserInsistsOnVersion;
  if (end_hibernation(waited)) return UserEndsHibernation;
  if (put_tls_back()) return UserPutsTlsBack;
  const bool asked = reason_of(world_, Type::Recovering) == Reason::AwaitingConsent;
  if (asked && world_.object->status.incident && world_.luck.percent(70) &&
      approve(world_.object->status.incident->approve))
    return UserApprovesRecovery;
  return restore() ? std::optional(UserRestores) : std::nullopt;
}

bool User::follow_status(Duration waited) {
  const std::optional<Excuse> excuse = act(waited);
  if (excuse) world_.excuse(*excuse);
  return excuse.has_value();
}

}  // namespace etcdop::sim
