#include "controller/cluster/observe.h"

#include <future>
#include <ranges>

#include "kube/pod_http.h"
#include "plan/adoption/original.h"
#include "plan/view.h"

namespace etcdop::controller {
namespace {

// A pod that Kubernetes calls Ready gets longer, so that a busy node is not taken for a dead one.
constexpr Duration kPatienceWithReady = 2s;
constexpr Duration kPatienceWithUnready = 750ms;

Result<plan::EtcdAnswer> answer_of(const etcd::Client& client, bool for_cluster_version, etcd::Status& whole) {
  const auto status = client.status();
  RETURN_IF_ERROR(status);
  whole = *status;
  plan::EtcdAnswer answer{status->cluster_id, status->member_id, status->leader};
  answer.storage_minor = api::version_in(status->storage_version).minor;
  answer.downgrade_to = api::version_in(status->downgrade_target).minor;
  answer.revision = status->revision;
  if (status->is_learner) return answer;
  const auto health = status->leader == 0 ? fail(Code::NotReady, "no leader") : client.health();
  // Under the CORRUPT alarm some releases refuse reads, but only once the quorum has answered.
  answer.linearizable = health || failed_with(health, Code::Corrupt);
  answer.auth_enabled = health && health->auth_enabled;
  if (const auto membership = client.members()) {
    for (const etcd::Member& member : membership->members) {
      answer.members.push_back({member.id, member.peer_urls.empty() ? "" : member.peer_urls[0], member.is_learner});
    }
  }
  if (for_cluster_version && answer.linearizable)
    answer.cluster_minor = api::version_in(client.versions().value_or(etcd::Versions{}).cluster).minor;
  return answer;
}

void ask_etcd(const etcd::Client& client, const plan::Record& record, plan::Pod& pod, etcd::Status& status) {
  auto answer = answer_of(client, pod.program.version.minor != record.cluster_minor, status);
  pod.refusal = answer ? std::nullopt : std::optional(answer.error().code);
  pod.etcd = answer ? std::optional(std::move(*answer)) : std::nullopt;
}

// It has no launcher to say whether its etcd answers, or whose its address is by now.
void ask_original(const etcd::Pool& pool, const Access& access, const plan::Record& record, plan::Pod& pod,
                  etcd::Status& status) {
  const Duration patience =
      access.route(pod, api::kClientPort).delay + (pod.ready ? kPatienceWithReady : kPatienceWithUnready);
  ask_etcd(pool.client(access.target_for(pod), patience), record, pod, status);
  const plan::Member* member = plan::named(record.members, pod.name);
  if (pod.etcd && member != nullptr && member->id != 0 && pod.etcd->member_id != member->id) pod.etcd.reset();
  pod.report = plan::stand_in_report(pod);
}

void ask_member(const etcd::Pool& pool, const Access& access, const plan::Observed& observed, plan::Pod& pod,
                etcd::Status& status) {
  if (pod.original) {
    if (observed.record) ask_original(pool, access, *observed.record, pod, status);
    return;
  }
  const Route route = access.route(pod, api::kLauncherPort);
  const Duration patience = route.delay + (pod.ready ? kPatienceWithReady : kPatienceWithUnready);
  auto report = kube::http_get(route.address, route.port, api::kReportPath, patience).and_then(api::decode_report);
  // Another pod may have this address by now.
  if (!report || report->pod_uid != pod.uid) return;
  pod.report = std::move(*report);
  // A starting etcd accepts connections and then says nothing, which would hold up the pass.
  if (!pod.report->answering || !observed.record) return;
  ask_etcd(pool.client(access.target_for(pod), route.delay + kPatienceWithReady), *observed.record, pod, status);
}

void ask_each(const etcd::Pool& pool, const Access& access, plan::Observed& observed,
              std::vector<etcd::Status>& statuses, const std::function<bool(const plan::Pod&)>& wanted) {
  std::vector<std::future<void>> answers;
  for (auto [pod, status] : std::views::zip(observed.pods, statuses)) {
    if (wanted(pod))
      answers.push_back(std::async(std::launch::async, ask_member, std::cref(pool), std::cref(access),
                                   std::cref(observed), std::ref(pod), std::ref(status)));
  }
  for (std::future<void>& answer : answers) answer.get();
}

}  // namespace

std::vector<etcd::Status> ask_members(const etcd::Pool& pool, Access& access, plan::Observed& observed) {
  std::vector<etcd::Status> statuses(observed.pods.size());
  ask_each(pool, access, observed, statuses, [&](const plan::Pod& pod) {
    // Asking a former member would keep it holding on to its data.
    const bool leaving =
        pod.terminating && (!observed.record || plan::named(observed.record->members, pod.name) == nullptr);
    return !pod.ip.empty() && !pod.finished && !leaving;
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
  const Duration patience = access.route(*voter, api::kClientPort).delay + kPatienceWithReady;
  const etcd::Client through = pool.client(access.target_for(*voter), patience);
  ask_each(pool, access, observed, statuses, [&](const plan::Pod& pod) {
    return pod.refusal == Code::Unsupported && pool.client(access.target_for(pod)).log_in_through(through);
  });
  return statuses;
}

}  // namespace etcdop::controller
