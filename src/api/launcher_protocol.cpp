#include "api/launcher_protocol.h"

#include "api/format.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

constexpr std::array<std::string_view, 3> kStartTokenKinds{"bootstrap", "join", "restore"};
constexpr std::array<std::string_view, 6> kStates{"empty", "running", "crashing", "damaged", "foreign", "unusable"};

Version version_at(const Json& json) { return version_in(string_at(json, {"etcdVersion"})); }

}  // namespace

std::string pem_file(std::string_view certificate, std::string_view key) {
  std::string file;
  for (std::string_view text : {certificate, key}) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // the byte order mark of some editors
    for (const std::string& line : split(text, '\n')) {
      if (!trim(line).empty()) file.append(trim(line)).append("\n");
    }
  }
  return file;
}

Json to_json(const RestoreSnapshot& restore_snapshot) {
  Json json{{"sha256", restore_snapshot.sha256}, {"revisionBump", restore_snapshot.revision_bump}};
  if (restore_snapshot.first_revision != 0) json["firstRevision"] = restore_snapshot.first_revision;
  if (restore_snapshot.minor != 0) json["etcdMinor"] = restore_snapshot.minor;
  return json;
}

RestoreSnapshot read_restore_snapshot(const Json& json) {
  return {string_at(json, {"sha256"}), integer_at(json, {"revisionBump"}), integer_at(json, {"firstRevision"}),
          static_cast<int>(integer_at(json, {"etcdMinor"}))};
}

std::string encode(const EtcdCommand& command) {
  return encode_format({{"image", command.image}, {"etcdVersion", command.version.text()}, {"flags", command.flags}});
}

Result<EtcdCommand> decode_etcd_command(std::string_view text) {
  return decode_format(text, "the program annotation").transform([](const Json& json) {
    return EtcdCommand{string_at(json, {"image"}), version_at(json), strings_at(json, "flags")};
  });
}

std::string encode(const LauncherConfig& config) {
  Json json{{"seedCluster", config.restore_members},
            {"addresses", config.addresses},
            {"hold", config.hold},
            {"peerTrust", config.tls.peer_trust},
            {"clientTrust", config.tls.client_trust},
            {"approvedTLS", config.tls.approved},
            {"startID", config.tls.start_id}};
  if (config.cluster_id != 0) json["clusterID"] = to_hex(config.cluster_id);
  if (config.inherited) json["inherited"] = true;
  if (const auto& [fingerprint, token] = config.handover; !token.empty())
    json["handover"] = {{"fingerprint", fingerprint}, {"token", token}};
  if (config.sent != Time{}) json["sent"] = format_time(config.sent);
  if (!config.addresses.empty()) json["addressesUntil"] = format_time(config.addresses_until);
  if (const auto& start_token = config.start_token) {
    json["grant"] = {{"kind", kStartTokenKinds.at(std::to_underlying(start_token->kind))},
                     {"nonce", start_token->nonce},
                     {"initialCluster", start_token->initial_cluster}};
  }
  if (config.restore_snapshot) json["seed"] = to_json(*config.restore_snapshot);
  return encode_format(std::move(json));
}

Result<LauncherConfig> decode_launcher_config(std::string_view text) {
  return decode_format(text, "the launcher config").transform([](const Json& json) {
    LauncherConfig config{
        .restore_members = string_at(json, {"seedCluster"}),
        .cluster_id = parse_hex(string_at(json, {"clusterID"})).value_or(0),
        .addresses = string_map_at(json, {"addresses"}),
        .addresses_until = parse_time(string_at(json, {"addressesUntil"})).value_or(Time{}),
        .hold = bool_at(json, {"hold"}),
        .handover = {string_at(json, {"handover", "fingerprint"}), string_at(json, {"handover", "token"})},
        .tls = {strings_at(json, "peerTrust"), strings_at(json, "clientTrust"), string_at(json, {"approvedTLS"}),
                string_at(json, {"startID"})},
        .sent = parse_time(string_at(json, {"sent"})).value_or(Time{})};
    config.inherited = bool_at(json, {"inherited"});
    if (const std::string kind = string_at(json, {"grant", "kind"}); std::ranges::contains(kStartTokenKinds, kind)) {
      config.start_token = {enum_named(kStartTokenKinds, kind, StartToken::Kind::Join),
                            string_at(json, {"grant", "nonce"}), string_at(json, {"grant", "initialCluster"})};
    }
    if (json.contains("seed")) config.restore_snapshot = read_restore_snapshot(at(json, {"seed"}));
    return config;
  });
}

std::string encode(const LauncherStatus& status) {
  return encode_format({{"podUID", status.pod_uid},
                        {"state", kStates.at(std::to_underlying(status.state))},
                        {"problem", status.problem},
                        {"nonce", status.nonce},
                        {"returnedNonce", status.returned_nonce},
                        {"image", status.image},
                        {"etcdVersion", status.version.text()},
                        {"steady", status.steady},
                        {"answering", status.answering},
                        {"serving", status.serving},
                        {"defragmenting", status.defragmenting},
                        {"unresolvedHost", status.unresolved_host},
                        {"voters", status.voters},
                        {"seedSHA256", status.unpacked_sha256},
                        {"tlsInUse", status.tls_in_use},
                        {"startID", status.start_id},
                        {"ordersHash", to_hex(status.config_hash)}});
}

Result<LauncherStatus> decode_launcher_status(std::string_view text) {
  return decode_format(text, "the launcher's report").transform([](const Json& json) {
    return LauncherStatus{.pod_uid = string_at(json, {"podUID"}),
                          .state = enum_named(kStates, string_at(json, {"state"}), LauncherStatus::State::Unusable),
                          .problem = string_at(json, {"problem"}),
                          .nonce = string_at(json, {"nonce"}),
                          .returned_nonce = string_at(json, {"returnedNonce"}),
                          .image = string_at(json, {"image"}),
                          .version = version_at(json),
                          .steady = bool_at(json, {"steady"}),
                          .answering = bool_at(json, {"answering"}),
                          .serving = bool_at(json, {"serving"}),
                          .defragmenting = bool_at(json, {"defragmenting"}),
                          .unresolved_host = string_at(json, {"unresolvedHost"}),
                          .voters = strings_at(json, "voters"),
                          .unpacked_sha256 = string_at(json, {"seedSHA256"}),
                          .tls_in_use = string_at(json, {"tlsInUse"}),
                          .start_id = string_at(json, {"startID"}),
                          .config_hash = parse_hex(string_at(json, {"ordersHash"})).value_or(0)};
  });
}

}  // namespace etcdop::api
