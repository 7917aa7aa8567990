#include "plan/model/quota.h"

#include <format>

namespace etcdop::plan {
namespace {

constexpr std::int64_t kMi = 1 << 20;
constexpr std::int64_t kLeastQuota = 16 * kMi;
constexpr std::int64_t kEtcdsOwnQuota = 2048 * kMi;
constexpr std::int64_t kLargestQuota = 8192 * kMi;
constexpr std::int64_t kWalFile = 64 * kMi;
constexpr std::int64_t kLargestEntry = 2 * kMi;  // by default etcd takes requests of 1.5 MiB
constexpr std::int64_t kEtcdsOwnSnapshotCount = 10'000;
constexpr std::int64_t kLogsAndLauncher = 128 * kMi;  // they count as ephemeral storage too

// No value if nothing limits it.
std::optional<std::int64_t> volume_size(const MemberView& member, const api::Limits& limits) {
  const api::PodPolicy& policy = member.built_from->pod;
  if (policy.pvc) return member.pvc != nullptr && member.pvc->capacity != 0 ? member.pvc->capacity : policy.pvc->bytes;
  std::optional<std::int64_t> size;
  const auto limit_to = [&](std::int64_t bytes) { size = std::min(size.value_or(bytes), bytes); };
  if (limits.empty_dir != 0) limit_to(limits.empty_dir);
  if (policy.in_memory && limits.memory != 0) limit_to(limits.memory / 3 * 2);  // the rest is for etcd itself
  if (!policy.in_memory && limits.ephemeral_storage != 0) limit_to(limits.ephemeral_storage - kLogsAndLauncher);
  return size;
}

}  // namespace

// volume >= log + 2 * quota, since defragmenting or catching up from a snapshot writes a second database.
// log >= 2 files + snapshot_count * largest entry, since etcd keeps a spare file, and lets go of entries only at a
// raft snapshot.
protocol::SpaceConfig fitted_space(const View& view, const MemberView& member) {
  if (!view.state->defaults.fitted_quota || !member.restarts_in_place) return {};
  const api::PodPolicy& policy = member.built_from->pod;
  const api::Limits& limits = member.pod != nullptr ? member.pod->limits : policy.limits;
  protocol::SpaceConfig space{.quota = kEtcdsOwnQuota};
  if (const auto volume = volume_size(member, limits)) {
    const std::int64_t log = std::max(*volume / 4, 3 * kWalFile);
    space = {.quota = (*volume - log) / 2,
             .snapshot_count = std::min((log - (2 * kWalFile)) / kLargestEntry, kEtcdsOwnSnapshotCount),
             .most_wal_files = log / kWalFile / 2};
  }
  // etcd keeps an index of every revision in memory, which for small values is as large as the database.
  if (limits.memory != 0) space.quota = std::min(space.quota, limits.memory / 2);
  space.quota = policy.env_names.contains(api::kQuotaVariable)
                    ? 0
                    : std::clamp(space.quota / kMi * kMi, kLeastQuota, kLargestQuota);
  return space;
}

std::string volume_too_small(const View& view, const MemberView& member) {
  constexpr std::int64_t kLeast = (3 * kWalFile) + (2 * kLeastQuota);
  if (!view.state->defaults.fitted_quota || member.durable() || member.may_have_run() || member.pod == nullptr)
    return "";
  const std::int64_t size = volume_size(member, member.pod->limits).value_or(kLeast);
  if (size >= kLeast) return "";
  return std::format("its pod's limits leave {}Mi for its data, and etcd needs {}Mi",
                     std::max<std::int64_t>(size / kMi, 0), kLeast / kMi);
}

std::string how_to_raise_quota(const View& view) {
  if (view.spec.pod.env_names.contains(api::kQuotaVariable))
    return "raise spec.etcd.quota, or ETCD_QUOTA_BACKEND_BYTES in spec.pod.etcdEnv";
  const api::Limits& limits =
      view.members.front().pod != nullptr ? view.members.front().pod->limits : view.spec.pod.limits;
  if (!view.state->defaults.fitted_quota || (!view.spec.pod.pvc && limits == api::Limits{}))
    return "set spec.etcd.quota";
  return how_to_raise_volume(view.spec.pod) +
         (limits.memory != 0 && !view.spec.pod.in_memory ? ", and spec.pod.resources.limits.memory with it" : "");
}

std::string how_to_raise_volume(const api::PodPolicy& policy) {
  if (policy.pvc) return "raise spec.pod.persistentVolumeClaimSpec.resources.requests.storage";
  if (policy.in_memory) return "raise spec.pod.inMemory.sizeLimit, and any memory limit with it";
  return policy.limits.empty_dir != 0 ? "raise spec.pod.emptyDir.sizeLimit"
                                      : "raise spec.pod.resources.limits.ephemeral-storage";
}

}  // namespace etcdop::plan
