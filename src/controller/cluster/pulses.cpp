#include "controller/cluster/pulses.h"

#include "api/names.h"
#include "kube/client.h"

namespace etcdop::controller {
namespace {

// A launcher takes up to 8 s to see that etcd hangs, and a reconcile up to 5 s to confirm it. The sum is under 30 s.
constexpr Duration kPulseInterval = 15s;
constexpr Duration kPulseTimeout = 1s;
constexpr std::size_t kMostPulsesAtOnce = 16;

bool is_well(const protocol::LauncherStatus& status) { return status.serving && status.unhealthy != true; }

}  // namespace

bool Pulses::cover(const plan::Observed& observed) {
  return std::ranges::all_of(observed.pods, [](const plan::Pod& pod) {
    return pod.launcher_status && pod.launcher_status->unhealthy.has_value();
  });
}

Pulses::Pulses(std::function<void(const Key&)> wake, std::string own_namespace)
    : wake_(std::move(wake)),
      queue_(
          std::bind_front(&Pulses::check, this), [this](const Key& cluster, const Error&) { wake_(cluster); },
          kMostPulsesAtOnce, std::move(own_namespace)) {}

void Pulses::take(const Key& cluster, const plan::Observed& observed, Duration rest) {
  if (rest <= kPulseInterval) return forget(cluster);
  std::vector<Launcher> launchers;
  for (const plan::Pod& pod : observed.pods) {
    if (!pod.launcher_status || pod.legacy) continue;
    Launcher& launcher = launchers.emplace_back(pod.ip, pod.uid, is_well(*pod.launcher_status));
    const plan::Database* database = pod.etcd ? observed.databases.database(pod.etcd->member_id) : nullptr;
    if (database != nullptr && database->quota > database->used())
      launcher.most_in_use = database->used() + ((database->quota - database->used()) / 4);
  }
  const std::scoped_lock lock(mutex_);
  launchers_[cluster] = std::move(launchers);
  queue_.wake(cluster, kPulseInterval);
}

void Pulses::forget(const Key& cluster) {
  const std::scoped_lock lock(mutex_);
  launchers_.erase(cluster);
}

std::optional<Duration> Pulses::check(const Key& cluster) {
  std::unique_lock lock(mutex_);
  if (!launchers_.contains(cluster)) return std::nullopt;
  const std::vector<Launcher> launchers = launchers_.at(cluster);
  lock.unlock();
  const auto is_still_well = [](const Launcher& launcher) {
    if (!launcher.was_well) return false;
    const auto status = kube::http_get(launcher.address, api::kLauncherPort, protocol::kStatusPath, kPulseTimeout)
                            .and_then(protocol::decode_launcher_status);
    return status && status->pod_uid == launcher.pod_uid && is_well(*status) &&
           status->db_size_in_use <= launcher.most_in_use;
  };
  if (!std::ranges::all_of(launchers, is_still_well)) wake_(cluster);
  return kPulseInterval;
}

}  // namespace etcdop::controller
