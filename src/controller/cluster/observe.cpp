#include "controller/cluster/observe.h"

#include <ranges>
#include <thread>

#include "kube/pod_http.h"
#include "plan/adoption/original.h"
#include "plan/view.h"

namespace etcdop::controller {
namespace {

// A pod that Kubernetes calls Ready gets longer, so that a busy node is not taken for a dead one.
constexpr Duration kPatienceWithReady = 2s;
constexpr Duration kPatienceWithUnready = 750ms;

std::optional<plan::EtcdAnswer> ask_etcd(const etcd::Client& client, bool for_cluster_version, etcd::Status& whole) {
  const auto status = client.status();
  if (!status) return std::nullopt;
  whole = *status;
  plan::EtcdAnswer answer{status->cluster_id, status->member_id, status->leader};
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
  if (for_cluster_version && answer.linearizable) {
    const auto version = api::parse_version(client.versions().value_or(etcd::Versions{}).cluster);
    answer.cluster_minor = version ? version->minor : 0;
  }
  return answer;
}

// It has no launcher to say whether its etcd answers, or whose its address is by now.
void ask_original(const etcd::Pool& pool, const Access& access, const plan::Record& record, plan::Pod& pod,
                  etcd::Status& status) {
  const Duration patience =
      access.route(pod, api::kClientPort).delay + (pod.ready ? kPatienceWithReady : kPatienceWithUnready);
  pod.etcd = ask_etcd(pool.client(access.target_for(pod), patience), pod.program.version.minor != record.cluster_minor,
                      status);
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
  pod.etcd = ask_etcd(pool.client(access.target_for(pod), route.delay + kPatienceWithReady),
                      pod.program.version.minor != observed.record->cluster_minor, status);
}

}  // namespace

std::vector<etcd::Status> ask_members(const etcd::Pool& pool, const Access& access, plan::Observed& observed) {
  std::vector<etcd::Status> statuses(observed.pods.size());
  std::vector<std::jthread> threads;
  for (auto [pod, status] : std::views::zip(observed.pods, statuses)) {
    // Asking a former member would keep it holding on to its data.
    const bool leaving =
        pod.terminating && (!observed.record || plan::named(observed.record->members, pod.name) == nullptr);
    if (pod.ip.empty() || pod.finished || leaving) continue;
    threads.emplace_back(ask_member, std::cref(pool), std::cref(access), std::cref(observed), std::ref(pod),
                         std::ref(status));
  }
  threads.clear();
  return statuses;
}

}  // namespace etcdop::controller
