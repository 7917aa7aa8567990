#include "fleet/stand_in_members.h"

#include "api/cluster.h"
#include "api/releases.h"
#include "base/json.h"
#include "base/text.h"
#include "etcd/etcd.pb.h"

namespace etcdop::bench {
namespace {

namespace wire = etcd::wire;

constexpr Duration kLauncherNoticesWithin = 8s;

}  // namespace

bool StandInMembers::run(const std::string& address, const Pod& pod) {
  const auto& start_token = pod.config.start_token;
  const std::scoped_lock lock(mutex_);
  pods_[address] = pod;
  addresses_[api::host_of_url(pod.peer_url)] = address;
  if (start_token && start_token->nonce == pod.uid) initial_members_[pod.peer_url] = start_token->initial_cluster;
  return initial_members_.contains(pod.peer_url);
}

void StandInMembers::stop(const std::string& address) {
  const std::scoped_lock lock(mutex_);
  pods_.erase(address);
}

void StandInMembers::cut_off(const std::string& cluster) {
  const std::scoped_lock lock(mutex_);
  cut_off_.insert(cluster);
}

void StandInMembers::strike(const std::string& cluster, Fault fault) {
  const std::scoped_lock lock(mutex_);
  faults_[cluster] = {fault, wall_time()};
}

void StandInMembers::mend_all() {
  const std::scoped_lock lock(mutex_);
  faults_.clear();
}

// The member that hangs is the last, which never leads.
std::optional<std::pair<StandInMembers::Fault, Time>> StandInMembers::fault_of(const Pod& pod) const {
  const auto found = faults_.find(pod.cluster);
  if (found == faults_.end()) return std::nullopt;
  const bool is_hit = found->second.first == Fault::Alarm || initial_members_.at(pod.peer_url).ends_with(pod.peer_url);
  return is_hit ? std::optional(found->second) : std::nullopt;
}

std::optional<StandInMembers::Pod> StandInMembers::pod_at(const std::string& address) const {
  const std::scoped_lock lock(mutex_);
  return pods_.contains(address) ? std::optional(pods_.at(address)) : std::nullopt;
}

bool StandInMembers::answers(const std::string& address) const {
  const std::scoped_lock lock(mutex_);
  const auto pod = pods_.find(address);
  return pod == pods_.end() || !cut_off_.contains(pod->second.cluster);
}

std::string StandInMembers::http_answer(const std::string& address, const std::string& path) const {
  if (path == "/version")
    return to_text({{"etcdserver", api::default_version().text()},
                    {"etcdcluster", api::first_of(api::default_version().minor).text()}});
  const std::scoped_lock lock(mutex_);
  if (!pods_.contains(address)) return "";
  const Pod& pod = pods_.at(address);
  if (path == "/metrics") return "\netcd_server_quota_backend_bytes " + std::to_string(pod.config.space.quota) + "\n";
  const bool running = initial_members_.contains(pod.peer_url);
  const auto fault = fault_of(pod);
  return protocol::encode(protocol::LauncherStatus{
      .pod_uid = pod.uid,
      .state = running ? protocol::LauncherStatus::State::Running : protocol::LauncherStatus::State::Empty,
      .nonce = running ? "" : pod.uid,
      .image = pod.command.image,
      .version = pod.command.version,
      .steady = running,
      .answering = running,
      .serving = running,
      .unhealthy = fault && wall_time() - fault->second >= kLauncherNoticesWithin,
      .tls_in_use = pod.config.tls.approved,
      .start_id = pod.config.tls.start_id,
      .config_hash = pod.config_hash,
      .quota = pod.config.space.quota});
}

StandInMembers::Reply StandInMembers::grpc_answer(const std::string& host, const std::string& method, bool has_token) {
  const std::scoped_lock lock(mutex_);
  const auto found = pods_.find(addresses_.contains(host) ? addresses_.at(host) : host);
  if (found == pods_.end() || !initial_members_.contains(found->second.peer_url)) return {.error = "server stopped"};
  const Pod& pod = found->second;
  const auto fault = fault_of(pod);
  if (cut_off_.contains(pod.cluster) || (fault && fault->first == Fault::HungMember)) return {.stays_open = true};
  const bool has_auth = with_auth_.contains(pod.cluster);
  if (method == "Authenticate") {
    wire::AuthenticateResponse login;
    login.set_token("token");
    return has_auth ? Reply{login.SerializeAsString()} : Reply{.error = "etcdserver: authentication is not enabled"};
  }
  if (has_auth && !has_token) return {.error = "etcdserver: user name is empty"};
  if (method == "AuthEnable") with_auth_.insert(pod.cluster);
  return serve(pod, method);
}

StandInMembers::Reply StandInMembers::serve(const Pod& pod, const std::string& method) {
  if (method == "Snapshot") {
    wire::SnapshotResponse snapshot;
    snapshot.set_blob(snapshot_);
    return {snapshot.SerializeAsString()};
  }
  if (method == "Alarm") {
    wire::AlarmResponse alarms;
    if (fault_of(pod)) alarms.add_alarms()->set_kind(1);
    return {alarms.SerializeAsString()};
  }
  wire::MemberListResponse list;
  wire::Header& header = *list.mutable_header();
  header.set_cluster_id(stable_hash(pod.cluster));
  header.set_member_id(stable_hash(pod.peer_url));
  header.set_revision(1);
  // The other answers can do with the header that each starts with.
  if (method != "MemberList" && method != "Status") return {list.SerializeAsString(), "", method == "Watch"};

  for (const std::string& initial_member : split(initial_members_.at(pod.peer_url), ',')) {
    const std::vector<std::string> name_and_url = split(initial_member, '=');
    wire::Member& member = *list.add_members();
    member.set_id(stable_hash(name_and_url[1]));
    member.set_name(name_and_url[0]);
    member.add_peer_urls(name_and_url[1]);
  }
  if (method == "MemberList") {
    visited_.insert(pod.cluster);
    return {list.SerializeAsString()};
  }
  wire::StatusResponse status;
  *status.mutable_header() = header;
  status.set_version(pod.command.version.text());
  status.set_leader(list.members(0).id());
  status.set_raft_index(1);
  status.set_db_size(fault_of(pod) ? pod.config.space.quota : 1 << 20);
  status.set_db_size_in_use(status.db_size());
  if (fault_of(pod)) status.add_errors("alarm:NOSPACE");
  return {status.SerializeAsString()};
}

std::size_t StandInMembers::visited() const {
  const std::scoped_lock lock(mutex_);
  return visited_.size();
}

void StandInMembers::forget_visits() {
  const std::scoped_lock lock(mutex_);
  visited_.clear();
}

}  // namespace etcdop::bench
