#include <cstdlib>
#include <format>

#include "base/json.h"
#include "base/text.h"
#include "etcd/client.h"
#include "web/session.h"

// What etcd tells only over plain HTTP.
namespace etcdop::etcd {
namespace {

Result<std::string> fetch(const Target& target, const std::string& path, Duration timeout) {
  const std::string address = host_and_port(target.address, target.port);
  const Tls tls = target.tls.value_or(Tls{});
  const web::Request request{.url = (target.tls ? "https://" : "http://") + address + path,
                             .proxy = "",
                             .ca = tls.ca,
                             .certificate = tls.certificate,
                             .key = tls.key,
                             .tls_server_name = tls.server_name,
                             .timeout = timeout,
                             .longest_body = 4 << 20};
  const std::string what = "GET " + path + " on " + address;
  auto response = web::Session().perform(request);
  // As over gRPC, a certificate that is refused only makes the member unavailable.
  if (failed_with(response, Code::Invalid)) response.error().code = Code::Unavailable;
  auto [status, body, retry_after] = TRY(during(what, std::move(response)));
  if (status == 200) return std::move(body);
  return fail(status == 404   ? Code::NotFound
              : status == 401 ? Code::Unauthenticated
                              : Code::Unavailable,
              std::format("{}: status {}", what, status));
}

// Prometheus' text format has only floating-point numbers, such as 2.147483648e+09.
std::int64_t gauge_in(const std::string& metrics, const std::string& name) {
  const std::size_t line = metrics.find("\n" + name + " ");
  if (line == std::string::npos) return 0;
  const double value = std::strtod(&metrics[line + name.size() + 2], nullptr);
  return value > 0 && value < 1e18 ? static_cast<std::int64_t>(value) : 0;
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

Result<bool> Client::has_v2_keys() const {
  const auto body = fetch(target_, "/v2/keys/", timeout_);
  if (failed_with(body, Code::NotFound)) return false;
  // A login for v2 has been set up, or there are too many keys to list.
  if (failed_with(body, Code::Unauthenticated) || failed_with(body, Code::Unsupported)) return true;
  return !at(parse_json(TRY(body)).value_or(Json()), {"node", "nodes"}).empty();
}

}  // namespace etcdop::etcd
