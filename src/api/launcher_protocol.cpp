#include "api/launcher_protocol.h"

#include "api/format.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

constexpr std::array<std::string_view, 3> kGrantKinds{"bootstrap", "join", "restore"};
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

Json to_json(const Seed& seed) {
  Json json{{"sha256", seed.sha256}, {"revisionBump", seed.revision_bump}};
  if (seed.first_revision != 0) json["firstRevision"] = seed.first_revision;
  if (seed.minor != 0) json["etcdMinor"] = seed.minor;
  return json;
}

Seed read_seed(const Json& json) {
  return {string_at(json, {"sha256"}), integer_at(json, {"revisionBump"}), integer_at(json, {"firstRevision"}),
          static_cast<int>(integer_at(json, {"etcdMinor"}))};
}

std::string encode(const Program& program) {
  return encode_format({{"image", program.image}, {"etcdVersion", program.version.text()}, {"flags", program.flags}});
}

Result<Program> decode_program(std::string_view text) {
  return decode_format(text, "the program annotation").transform([](const Json& json) {
    return Program{string_at(json, {"image"}), version_at(json), strings_at(json, "flags")};
  });
}

std::string encode(const Orders& orders) {
  Json json{{"seedCluster", orders.seed_cluster},
            {"addresses", orders.addresses},
            {"hold", orders.hold},
            {"peerTrust", orders.tls.peer_trust},
            {"clientTrust", orders.tls.client_trust},
            {"approvedTLS", orders.tls.approved},
            {"startID", orders.tls.start_id}};
  if (orders.cluster_id != 0) json["clusterID"] = to_hex(orders.cluster_id);
  if (orders.inherited) json["inherited"] = true;
  if (const auto& [fingerprint, token] = orders.handover; !token.empty())
    json["handover"] = {{"fingerprint", fingerprint}, {"token", token}};
  if (orders.sent != Time{}) json["sent"] = format_time(orders.sent);
  if (!orders.addresses.empty()) json["addressesUntil"] = format_time(orders.addresses_until);
  if (const auto& grant = orders.grant) {
    json["grant"] = {{"kind", kGrantKinds.at(std::to_underlying(grant->kind))},
                     {"nonce", grant->nonce},
                     {"initialCluster", grant->initial_cluster}};
  }
  if (orders.seed) json["seed"] = to_json(*orders.seed);
  return encode_format(std::move(json));
}

Result<Orders> decode_orders(std::string_view text) {
  return decode_format(text, "the orders annotation").transform([](const Json& json) {
    Orders orders{.seed_cluster = string_at(json, {"seedCluster"}),
                  .cluster_id = parse_hex(string_at(json, {"clusterID"})).value_or(0),
                  .addresses = string_map_at(json, {"addresses"}),
                  .addresses_until = parse_time(string_at(json, {"addressesUntil"})).value_or(Time{}),
                  .hold = bool_at(json, {"hold"}),
                  .handover = {string_at(json, {"handover", "fingerprint"}), string_at(json, {"handover", "token"})},
                  .tls = {strings_at(json, "peerTrust"), strings_at(json, "clientTrust"),
                          string_at(json, {"approvedTLS"}), string_at(json, {"startID"})},
                  .sent = parse_time(string_at(json, {"sent"})).value_or(Time{})};
    orders.inherited = bool_at(json, {"inherited"});
    if (const std::string kind = string_at(json, {"grant", "kind"}); std::ranges::contains(kGrantKinds, kind)) {
      orders.grant = {enum_named(kGrantKinds, kind, Grant::Kind::Join), string_at(json, {"grant", "nonce"}),
                      string_at(json, {"grant", "initialCluster"})};
    }
    if (json.contains("seed")) orders.seed = read_seed(at(json, {"seed"}));
    return orders;
  });
}

std::string encode(const Report& report) {
  return encode_format({{"podUID", report.pod_uid},
                        {"state", kStates.at(std::to_underlying(report.state))},
                        {"problem", report.problem},
                        {"nonce", report.nonce},
                        {"returnedNonce", report.returned_nonce},
                        {"image", report.image},
                        {"etcdVersion", report.version.text()},
                        {"steady", report.steady},
                        {"answering", report.answering},
                        {"serving", report.serving},
                        {"defragmenting", report.defragmenting},
                        {"unresolvedHost", report.unresolved_host},
                        {"voters", report.voters},
                        {"seedSHA256", report.seed_sha256},
                        {"tlsInUse", report.tls_in_use},
                        {"startID", report.start_id},
                        {"ordersHash", to_hex(report.orders_hash)}});
}

Result<Report> decode_report(std::string_view text) {
  return decode_format(text, "the launcher's report").transform([](const Json& json) {
    return Report{.pod_uid = string_at(json, {"podUID"}),
                  .state = enum_named(kStates, string_at(json, {"state"}), Report::State::Unusable),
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
                  .seed_sha256 = string_at(json, {"seedSHA256"}),
                  .tls_in_use = string_at(json, {"tlsInUse"}),
                  .start_id = string_at(json, {"startID"}),
                  .orders_hash = parse_hex(string_at(json, {"ordersHash"})).value_or(0)};
  });
}

}  // namespace etcdop::api
