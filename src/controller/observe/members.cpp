#include "controller/observe/access.h"

#include <future>
#include <ranges>

#include "kube/client.h"
#include "plan/legacy/members.h"
#include "plan/model/versions.h"

namespace etcdop::controller {
namespace {

// A pod that Kubernetes calls Ready gets longer, so that a busy node is not taken for a dead one.
constexpr Duration kReadyTimeout = 2s;
constexpr Duration kUnreadyTimeout = 750ms;

Result<plan::EtcdAnswer> answer_of(const etcd::Client& client, bool for_cluster_version, etcd::Status& whole) {
  const auto status = TRY(client.status());
  whole = status;
  plan::EtcdAnswer answer{status.cluster_id, status.member_id, status.leader};
  answer.storage_minor = api::version_in(status.storage_version).minor;
  answer.downgrade_to = api::version_in(status.downgrade_target).minor;
  answer.revision = status.revision;
  if (status.is_learner) return answer;
  const auto health = status.leader == 0 ? fail(Code::NotReady, "no leader") : client.health();
  // Under the CORRUPT alarm some releases refuse reads, but only once the quorum has answered.
  answer.linearizable = health || failed_with(health, Code::Corrupt);
  answer.auth_enabled = health && health->auth_enabled;
  if (const auto membership = client.members())
    for (const etcd::Member& member : membership->members)
      answer.members.push_back({member.id, member.peer_urls.empty() ? "" : member.peer_urls[0], member.is_learner});
  if (for_cluster_version && answer.linearizable)
    answer.cluster_minor = api::version_in(client.versions().value_or(etcd::Versions{}).cluster).minor;
  return answer;
}

void ask_etcd(const etcd::Client& client, const plan::ClusterState& state, plan::Pod& pod, etcd::Status& status) {
  auto answer = answer_of(client, plan::needs_cluster_version(state, pod), status);
  // A member that has just started may have said its revision before it had applied its log.
  if (state.comparison && answer && answer->linearizable)
    answer = answer_of(client, plan::needs_cluster_version(state, pod), status);
  pod.refusal = answer ? std::nullopt : std::optional(answer.error().code);
  pod.etcd = answer ? std::optional(std::move(*answer)) : std::nullopt;
}

// It has no launcher to say whether its etcd answers, or whose its address is by now.
void ask_legacy_member(const etcd::Pool& pool, const Access& access, const plan::ClusterState& state, plan::Pod& pod,
                       etcd::Status& status) {
  const Duration timeout = access.route(pod, api::kClientPort).delay + (pod.ready ? kReadyTimeout : kUnreadyTimeout);
  ask_etcd(pool.client(access.target_for(pod), timeout), state, pod, status);
  const plan::Member* member = plan::named(state.members, pod.name);
  if (pod.etcd && member != nullptr && member->id != 0 && pod.etcd->member_id != member->id) pod.etcd.reset();
  pod.launcher_status = plan::stand_in_status(pod);
}

void ask_member(const etcd::Pool& pool, const Access& access, const plan::Observed& observed, plan::Pod& pod,
                etcd::Status& status) {
  if (pod.legacy) {
    if (observed.state) ask_legacy_member(pool, access, *observed.state, pod, status);
    return;
  }
  const Route route = access.route(pod, api::kLauncherPort);
  const Duration timeout = route.delay + (pod.ready ? kReadyTimeout : kUnreadyTimeout);
  const Time asked = wall_time();
  auto launcher_status = kube::http_get(route.address, route.port, protocol::kStatusPath, timeout)
                             .and_then(protocol::decode_launcher_status);
  // Another pod may have this address by now.
  if (!launcher_status || launcher_status->pod_uid != pod.uid) return;
  if (const auto& time = launcher_status->time)
    pod.clock_offset = *time - std::clamp(*time, asked, std::max(asked, wall_time()));
  pod.launcher_status = std::move(*launcher_status);
  // A starting etcd accepts connections and then says nothing, which would hold up the reconcile.
  if (!pod.launcher_status->answering || !observed.state) return;
  ask_etcd(pool.client(access.target_for(pod), route.delay + kReadyTimeout), *observed.state, pod, status);
}

void ask_each(const etcd::Pool& pool, const Access& access, plan::Observed& observed,
              std::vector<etcd::Status>& statuses, const std::function<bool(const plan::Pod&)>& wanted) {
  std::vector<std::future<void>> answers;
  for (auto [pod, status] : std::views::zip(observed.pods, statuses))
    if (wanted(pod))
      answers.push_back(std::async(std::launch::async, ask_member, std::cref(pool), std::cref(access),
                                   std::cref(observed), std::ref(pod), std::ref(status)));
  for (std::future<void>& answer : answers) answer.get();
}

}  // namespace

std::vector<etcd::Status> ask_members(const etcd::Pool& pool, Access& access, plan::Observed& observed) {
  std::vector<etcd::Status> statuses(observed.pods.size());
  ask_each(pool, access, observed, statuses, [&](const plan::Pod& pod) {
    // Asking a former member would keep it holding on to its data.
    return !pod.ip.empty() && !pod.finished && (!pod.terminating || observed.has_member(pod.name));
  });

  // With auth on, current releases say nothing without a login. So the password may have to be found first.
  const std::string first_tried = access.password();
  access.try_login(pool, observed, wall_time());
  if (access.password() != first_tried)
    ask_each(pool, access, observed, statuses,
             [](const plan::Pod& pod) { return pod.refusal == Code::Unauthenticated; });

  // And a learner needs a token from a voter.
  const auto voter =
      std::ranges::find_if(observed.pods, [](const plan::Pod& pod) { return pod.etcd && pod.etcd->linearizable; });
  if (voter == observed.pods.end()) return statuses;
  const Duration timeout = access.route(*voter, api::kClientPort).delay + kReadyTimeout;
  const etcd::Client through = pool.client(access.target_for(*voter), timeout);
  ask_each(pool, access, observed, statuses, [&](const plan::Pod& pod) {
    return pod.refusal == Code::Unsupported && pool.client(access.target_for(pod)).log_in_through(through);
  });
  return statuses;
}

}  // namespace etcdop::controller
