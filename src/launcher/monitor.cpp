#include "launcher/monitor.h"

#include <algorithm>

#include "api/cluster.h"
#include "api/releases.h"
#include "base/gauge.h"
#include "base/json.h"
#include "base/text.h"
#include "launcher/hosts.h"
#include "pki/certificate.h"

namespace etcdop::launcher {
namespace {

constexpr Duration kCheckWhileServing = 2s;
constexpr Duration kHealthInterval = 5s;
constexpr std::chrono::seconds kHealthTimeout = 3s;
// Later than DNS can still be caching that the name did not exist.
constexpr Duration kDnsCheckInterval = 35s;

}  // namespace

Monitor::Monitor(const Setup& setup)
    : setup_(setup),
      etcd_thread_([this](const std::stop_token& stop) { watch_etcd(stop); }),
      health_thread_([this](const std::stop_token& stop) { watch_health(stop); }),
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
  auto reply = ask_peer_port(5s);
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

bool Monitor::is_listed_with_client_urls() const {
  const auto reply = ask_peer_port(1s);
  return reply && std::ranges::any_of(parse_json(reply->body).value_or(Json()), [&](const Json& member) {
           return string_at(member, {"name"}) == setup_.flag("name") && !at(member, {"clientURLs"}).empty();
         });
}

std::optional<http::Reply> Monitor::ask_peer_port(std::chrono::seconds timeout) const {
  return http::get_from_loopback(setup_.flag("listen-peer-urls"), setup_.flag("peer-cert-file"), "/members", timeout);
}

std::optional<http::Reply> Monitor::ask_etcd(const std::string& path, std::chrono::seconds timeout) const {
  return http::get_from_loopback(setup_.flag("listen-client-urls"),
                                 setup_.in_pod(protocol::kTlsInUseFolder) / "client.pem", path, timeout);
}

void Monitor::watch_etcd(const std::stop_token& stop) {
  bool voter = false;  // a voter never becomes a learner again
  int misses = 0;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return run_ % 2 == 1; }) && !stop.stop_requested()) {
    const int run = run_;
    std::uint64_t cluster_id = findings_.cluster_id;
    lock.unlock();
    const auto metrics = ask_etcd("/metrics", 5s);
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
      findings_ = {.answering = answering,
                   .voter_with_leader = serving,
                   .cluster_id = cluster_id,
                   .unresolved_host = findings_.unresolved_host,
                   .fails_health = serving && findings_.fails_health};
      findings_.defragmenting = answering && metrics->body.contains("\netcd_disk_defrag_inflight 1");
      if (answering) findings_.db_size_in_use = gauge_in(metrics->body, "etcd_mvcc_db_total_size_in_use_in_bytes");
      if (voters && !serving) findings_.voters = *voters;
    }
    misses = serving || run != run_ ? 0 : misses + 1;
    const Duration pause = serving ? kCheckWhileServing : std::clamp<Duration>(misses * 2ms, 40ms, 1s);
    if (changed_.wait_for(lock, stop, pause, [&] { return run != run_; })) misses = 0;
  }
}

bool Monitor::asks_health() const { return api::has(setup_.command.version, api::Feature::HealthByRead); }

// An alarm, or a disk that hangs, leaves the metrics as they were.
void Monitor::watch_health(const std::stop_token& stop) {
  while (asks_health() && pause_for(kHealthInterval, stop)) {
    if (!findings().voter_with_leader) continue;
    const auto health = ask_etcd("/health", kHealthTimeout);
    const std::scoped_lock lock(mutex_);
    findings_.fails_health = !health || health->status != 200;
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
