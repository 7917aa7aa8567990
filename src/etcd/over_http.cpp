#include <format>

#include "base/gauge.h"
#include "base/json.h"
#include "base/text.h"
#include "etcd/call.h"
#include "web/session.h"

// What etcd offers only over plain HTTP.
namespace etcdop::etcd {
namespace {

// Takes the method, the headers and the body from `request`.
Result<std::string> fetch(const Target& target, const std::string& path, Duration timeout, web::Request request = {}) {
  const std::string address = host_and_port(target.address, target.port);
  const Tls tls = target.tls.value_or(Tls{});
  request.url = (target.tls ? "https://" : "http://") + address + path;
  request.proxy = "";
  request.ca = tls.ca;
  request.certificate = tls.certificate;
  request.key = tls.key;
  request.tls_server_name = tls.server_name;
  request.timeout = timeout;
  request.longest_body = 4 << 20;
  const std::string what = request.method + " " + path + " on " + address;
  auto response = web::Session().perform(request);
  // As over gRPC, a certificate that is refused only makes the member unavailable.
  if (failed_with(response, Code::Invalid)) response.error().code = Code::Unavailable;
  auto [status, body, retry_after] = TRY(during(what, std::move(response)));
  if (status == 200 || status == 204) return std::move(body);
  return fail(status == 404   ? Code::NotFound
              : status == 401 ? Code::Unauthenticated
                              : Code::Unavailable,
              std::format("{}: status {}", what, status));
}

}  // namespace

Result<Versions> Client::versions() const {
  const Json json = parse_json(TRY(fetch(target_, "/version", timeout_))).value_or(Json());
  Versions versions{.server = string_at(json, {"etcdserver"}), .cluster = string_at(json, {"etcdcluster"})};
  if (versions.server.empty()) return fail(Code::Unavailable, "GET /version: the answer is not etcd's");
  if (versions.cluster == "not_decided") versions.cluster.clear();
  return versions;
}

Result<Gauges> Client::gauges() const {
  const auto body = TRY(fetch(target_, "/metrics", timeout_));
  return Gauges{gauge_in(body, "etcd_server_quota_backend_bytes"),
                gauge_in(body, "etcd_debugging_mvcc_compact_revision"),
                gauge_in(body, "etcd_debugging_snap_save_total_duration_seconds_count"),
                gauge_in(body, "etcd_debugging_auth_revision")};
}

Result<> Client::propose(int peer_port, const std::vector<std::vector<Operation>>& transactions) const {
  constexpr int kProposal = 2;
  const Status member = TRY(status());
  wire::RaftMessage message;
  message.set_type(kProposal);
  message.set_to(member.member_id);
  message.set_from(member.member_id);
  for (const std::vector<Operation>& operations : transactions) {
    wire::RaftRequest request;
    request.mutable_header()->set_username("root");
    request.mutable_header()->set_auth_revision(INT64_MAX);  // etcd refuses one that is older than its own
    encode_operations(operations, *request.mutable_txn());
    message.add_entries()->set_data(request.SerializeAsString());
  }
  const std::string body = message.SerializeAsString();
  return without_value(fetch(
      {target_.address, peer_port, target_.tls}, "/raft", timeout_,
      {.method = "POST",
       .headers = {std::format("X-Etcd-Cluster-ID: {:x}", member.cluster_id), "X-Server-Version: " + member.version,
                   "X-Min-Cluster-Version: 3.0.0", "Content-Type: application/protobuf", "Expect:"},
       .body = body}));
}

Result<bool> Client::has_v2_keys() const {
  const auto body = fetch(target_, "/v2/keys/", timeout_);
  if (failed_with(body, Code::NotFound)) return false;
  // A login for v2 has been set up, or there are too many keys to list.
  if (failed_with(body, Code::Unauthenticated) || failed_with(body, Code::Unsupported)) return true;
  return !at(parse_json(TRY(body)).value_or(Json()), {"node", "nodes"}).empty();
}

}  // namespace etcdop::etcd
