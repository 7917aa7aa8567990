#include "fleet/stand_in_members.h"

#include "api/releases.h"
#include "base/json.h"
#include "base/text.h"
#include "etcd/etcd.pb.h"

namespace etcdop::bench {

bool StandInMembers::run(const std::string& address, const Pod& pod) {
  const auto start_token =
      protocol::decode_launcher_config(pod.config).value_or(protocol::LauncherConfig{}).start_token;
  const std::scoped_lock lock(mutex_);
  pods_[address] = pod;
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

bool StandInMembers::answers(const std::string& address) const {
  const std::scoped_lock lock(mutex_);
  const auto pod = pods_.find(address);
  return pod == pods_.end() || !cut_off_.contains(pod->second.cluster);
}

std::string StandInMembers::http_answer(const std::string& address, const std::string& path) const {
  if (path == "/version")
    return to_text({{"etcdserver", api::default_version().text()},
                    {"etcdcluster", api::first_of(api::default_version().minor).text()}});
  if (path == "/metrics") return "\netcd_server_quota_backend_bytes 2147483648\n";
  const std::scoped_lock lock(mutex_);
  if (!pods_.contains(address)) return "";
  const Pod& pod = pods_.at(address);
  const bool running = initial_members_.contains(pod.peer_url);
  return protocol::encode(protocol::LauncherStatus{
      .pod_uid = pod.uid,
      .state = running ? protocol::LauncherStatus::State::Running : protocol::LauncherStatus::State::Empty,
      .nonce = running ? "" : pod.uid,
      .image = pod.command.image,
      .version = pod.command.version,
      .steady = running,
      .answering = running,
      .serving = running,
      .config_hash = stable_hash(pod.config)});
}

std::optional<std::string> StandInMembers::grpc_answer(const std::string& address, const std::string& method) {
  namespace wire = etcd::wire;
  const std::scoped_lock lock(mutex_);
  if (!pods_.contains(address) || !initial_members_.contains(pods_.at(address).peer_url)) return std::nullopt;
  const Pod& pod = pods_.at(address);
  wire::MemberListResponse list;
  wire::Header& header = *list.mutable_header();
  header.set_cluster_id(stable_hash(pod.cluster));
  header.set_member_id(stable_hash(pod.peer_url));
  header.set_revision(1);
  // The other answers can do with the header that each starts with.
  if (method.ends_with("/Range") || method.ends_with("/HashKV")) return list.SerializeAsString();

  for (const std::string& initial_member : split(initial_members_.at(pod.peer_url), ',')) {
    const std::vector<std::string> name_and_url = split(initial_member, '=');
    wire::Member& member = *list.add_members();
    member.set_id(stable_hash(name_and_url[1]));
    member.set_name(name_and_url[0]);
    member.add_peer_urls(name_and_url[1]);
  }
  if (method.ends_with("/MemberList")) {
    visited_.insert(pod.cluster);
    return list.SerializeAsString();
  }
  if (!method.ends_with("/Status")) return std::nullopt;
  wire::StatusResponse status;
  *status.mutable_header() = header;
  status.set_version(pod.command.version.text());
  status.set_leader(list.members(0).id());
  status.set_db_size(1 << 20);
  status.set_db_size_in_use(1 << 20);
  return status.SerializeAsString();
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
