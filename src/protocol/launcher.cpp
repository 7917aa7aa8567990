#include "protocol/launcher.h"

#include "api/format.h"
#include "base/codec.h"

namespace etcdop::protocol {
namespace {

constexpr std::array<std::string_view, 3> kStartTokenKinds{"bootstrap", "join", "restore"};
constexpr std::array<std::string_view, 6> kStates{"empty", "running", "crashing", "damaged", "foreign", "unusable"};

}  // namespace

std::string pem_file(std::string_view certificate, std::string_view key) {
  std::string file;
  for (std::string_view text : {certificate, key}) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // the byte order mark of some editors
    for (const std::string& line : split(text, '\n'))
      if (!trim(line).empty()) file.append(trim(line)).append("\n");
  }
  return file;
}

void fields(auto& io, EtcdCommand& command) {
  io("image", command.image)("etcdVersion", command.version)("flags", command.flags);
}

void fields(auto& io, StartToken& token) {
  named_field(io, "kind", token.kind, kStartTokenKinds, StartToken::Kind::Join);
  io("nonce", token.nonce)("initialCluster", token.initial_cluster);
}

void fields(auto& io, HandoverConfig& handover) { io("fingerprint", handover.fingerprint)("token", handover.token); }

void fields(auto& io, LauncherConfig& config) {
  io("grant", config.start_token)("seed", config.restore_snapshot)("seedCluster", config.restore_members);
  io("clusterID", config.cluster_id)("addresses", config.addresses)("addressesUntil", config.addresses_until);
  io("hold", config.hold)("handover", config.handover)("sent", config.sent)("inherited", config.inherited);
  io("peerTrust", config.tls.peer_trust)("clientTrust", config.tls.client_trust);
  io("approvedTLS", config.tls.approved)("startID", config.tls.start_id);
  io("quota", config.space.quota)("snapshotCount", config.space.snapshot_count);
  io("mostWALFiles", config.space.most_wal_files)("restartForQuota", config.restart_for_quota);
  io("standby", config.standby);
}

void fields(auto& io, LauncherStatus& status) {
  named_field(io, "state", status.state, kStates, LauncherStatus::State::Unusable);
  io("podUID", status.pod_uid)("problem", status.problem)("image", status.image)("etcdVersion", status.version);
  io("nonce", status.nonce)("returnedNonce", status.returned_nonce)("seedSHA256", status.unpacked_sha256);
  io("steady", status.steady)("answering", status.answering)("serving", status.serving)("voters", status.voters);
  io("defragmenting", status.defragmenting)("unresolvedHost", status.unresolved_host)("dataMinor", status.data_minor);
  io("tlsInUse", status.tls_in_use)("startID", status.start_id)("ordersHash", status.config_hash);
  io("quota", status.quota)("unused", status.unused)("peerError", status.peer_error);
  io("outOfMemoryAt", status.out_of_memory_at)("time", status.time);
  io("stoppedAt", status.stopped_at)("standby", status.standby)("unhealthy", status.unhealthy);
  io("dbSizeInUse", status.db_size_in_use);
}

std::string encode(const EtcdCommand& command) { return api::encode_format(pack(command)); }
std::string encode(const LauncherConfig& config) { return api::encode_format(pack(config)); }
std::string encode(const LauncherStatus& status) { return api::encode_format(pack(status)); }

Result<EtcdCommand> decode_etcd_command(std::string_view text) {
  return api::decode_format(text, "the etcd command").transform(unpacked<EtcdCommand>);
}

Result<LauncherConfig> decode_launcher_config(std::string_view text) {
  return api::decode_format(text, "the launcher config").transform([](const Json& json) {
    auto config = unpacked<LauncherConfig>(json);
    // A later operator may have a kind that must not be taken for one of these.
    if (!std::ranges::contains(kStartTokenKinds, string_at(json, {"grant", "kind"}))) config.start_token.reset();
    return config;
  });
}

Result<LauncherStatus> decode_launcher_status(std::string_view text) {
  return api::decode_format(text, "the launcher status").transform(unpacked<LauncherStatus>);
}

// The host is "<member>.<cluster>.<namespace>.svc", and perhaps a domain.
bool is_of_other_namespace(std::string_view peer_url, std::string_view namespace_name) {
  const std::vector<std::string> parts = split(peer_url.substr(0, peer_url.rfind(':')), '.');
  return !namespace_name.empty() && parts.size() > 3 && parts[3] == "svc" && parts[2] != namespace_name;
}

}  // namespace etcdop::protocol
