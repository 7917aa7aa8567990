#include "launcher/monitor.h"

#include <algorithm>

#include "api/cluster.h"
#include "api/releases.h"
#include "base/json.h"
#include "base/text.h"
#include "http/http.h"
#include "launcher/hosts.h"
#include "pki/certificate.h"

namespace etcdop::launcher {
namespace {

constexpr Duration kCheckWhileServing = 2s;
// Later than DNS can still be caching that the name did not exist.
constexpr Duration kDnsCheckInterval = 35s;

}  // namespace

Monitor::Monitor(const Setup& setup)
    : setup_(setup),
      etcd_thread_([this](const std::stop_token& stop) { watch_etcd(stop); }),
      dns_thread_([this](const std::stop_token& stop) { watch_dns(stop); }) {}

void Monitor::etcd_started() {
  const std::scoped_lock lock(mutex_);
  ++run_;
  changed_.notify_all();
}

void Monitor::etcd_stopped() {
  const std::scoped_lock lock(mutex_);
  ++run_;
  findings_.answering = findings_.voter_with_leader = findings_.defragmenting = false;
}

Monitor::Findings Monitor::findings() const {
  const std::scoped_lock lock(mutex_);
  return findings_;
}

// From the peer port, which answers without a quorum too. The learner metric is wrong in a member that joined from a
// snapshot.
std::optional<std::vector<std::string>> Monitor::list_voters(std::uint64_t& cluster_id) const {
  auto reply = http::get_from_loopback(setup_.flag("listen-peer-urls"), setup_.flag("peer-cert-file"), "/members");
  if (!reply) return std::nullopt;
  cluster_id = parse_hex(reply->headers["x-etcd-cluster-id"]).value_or(0);
  std::vector<std::string> names;
  for (const Json& member : parse_json(reply->body).value_or(Json())) {
    // A member has no name until it has started, but its address begins with it.
    const Json& urls = at(member, {"peerURLs"});
    const std::string host = urls.empty() ? "" : api::host_of_url(string_at(urls.front(), {}));
    const std::string name = string_at(member, {"name"});
    if (!bool_at(member, {"isLearner"})) names.push_back(name.empty() ? host.substr(0, host.find('.')) : name);
  }
  return names;
}

void Monitor::watch_etcd(const std::stop_token& stop) {
  const std::string client_pem = setup_.in_pod(protocol::kTlsInUseFolder) / "client.pem";
  bool voter = false;  // a voter never becomes a learner again
  int misses = 0;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return run_ % 2 == 1; }) && !stop.stop_requested()) {
    const int run = run_;
    std::uint64_t cluster_id = findings_.cluster_id;
    lock.unlock();
    const auto metrics = http::get_from_loopback(setup_.flag("listen-client-urls"), client_pem, "/metrics");
    const bool answering = metrics && metrics->status == 200;
    const bool has_leader = answering && metrics->body.contains("\netcd_server_has_leader 1");
    const auto voters = has_leader && voter ? std::nullopt : list_voters(cluster_id);
    // Before 3.4 every member votes, and the peer port may refuse a caller on loopback.
    if (answering && !voter)
      voter = voters ? std::ranges::contains(*voters, setup_.flag("name"))
                     : !api::has(setup_.command.version, api::Feature::Learners);
    const bool serving = has_leader && voter;
    lock.lock();
    if (run == run_) {
      findings_ = {answering, serving, cluster_id, findings_.unresolved_host};
      findings_.defragmenting = answering && metrics->body.contains("\netcd_disk_defrag_inflight 1");
      if (voters && !serving) findings_.voters = *voters;
    }
    misses = serving || run != run_ ? 0 : misses + 1;
    const Duration pause = serving ? kCheckWhileServing : std::clamp<Duration>(misses * 10ms, 50ms, 1s);
    if (changed_.wait_for(lock, stop, pause, [&] { return run != run_; })) misses = 0;
  }
}

// Addresses from the operator hide a name that never resolves, until the day that the operator is away.
void Monitor::watch_dns(const std::stop_token& stop) {
  const std::string host = api::host_of_url(setup_.flag("initial-advertise-peer-urls"));
  if (pki::is_ip_address(host)) return;
  for (bool resolves = false; !resolves && pause_for(kDnsCheckInterval, stop);) {
    resolves = resolves_in_dns(host);
    const std::scoped_lock lock(mutex_);
    findings_.unresolved_host = resolves ? "" : host;
  }
}

}  // namespace etcdop::launcher
