#include <curl/curl.h>

#include <array>
#include <cstdlib>
#include <format>

#include "base/json.h"
#include "base/text.h"
#include "etcd/client.h"

// What etcd tells only over plain HTTP.
namespace etcdop::etcd {
namespace {

constexpr std::size_t kLongestBody = 4 << 20;

std::size_t append(char* bytes, std::size_t /*one*/, std::size_t count, void* body) {
  auto& text = *static_cast<std::string*>(body);
  if (text.size() + count > kLongestBody) return 0;
  text.append(bytes, count);
  return count;
}

void set_pem(CURL* curl, CURLoption option, std::string pem) {
  curl_blob blob{.data = pem.data(), .len = pem.size(), .flags = CURL_BLOB_COPY};
  if (!pem.empty()) curl_easy_setopt(curl, option, &blob);
}

Result<std::string> fetch(const Target& target, const std::string& path, Duration timeout) {
  const std::string host = target.tls && !target.tls->server_name.empty() ? target.tls->server_name : target.address;
  const std::string url =
      std::format("{}://{}{}", target.tls ? "https" : "http", host_and_port(host, target.port), path);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> route(
      curl_slist_append(nullptr, ("::" + host_and_port(target.address, target.port)).c_str()), curl_slist_free_all);
  std::string body;
  std::array<char, CURL_ERROR_SIZE> reason{};

  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_CONNECT_TO, route.get());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::max<long>(timeout.count(), 1));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  if (const auto& tls = target.tls) {
    if (!tls->ca.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
    set_pem(curl, CURLOPT_CAINFO_BLOB, tls->ca);
    set_pem(curl, CURLOPT_SSLCERT_BLOB, tls->certificate);
    set_pem(curl, CURLOPT_SSLKEY_BLOB, tls->key);
  }
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    const Code meaning = status == 404 ? Code::NotFound : status == 401 ? Code::Unauthenticated : Code::Unavailable;
    if (code == CURLE_WRITE_ERROR) return fail(Code::Invalid, "the answer is too long");
    return fail(meaning, reason[0] != '\0' ? reason.data() : curl_easy_strerror(code));
  }
  return body;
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
  const std::string context = "GET /version on " + host_and_port(target_.address, target_.port);
  const auto body = TRY(during(context, fetch(target_, "/version", timeout_)));
  const Json json = parse_json(body).value_or(Json());
  Versions versions{.server = string_at(json, {"etcdserver"}), .cluster = string_at(json, {"etcdcluster"})};
  if (versions.server.empty()) return fail(Code::Unavailable, context + ": the answer is not etcd's");
  if (versions.cluster == "not_decided") versions.cluster.clear();
  return versions;
}

Result<Gauges> Client::gauges() const {
  const auto body = TRY(
      during("GET /metrics on " + host_and_port(target_.address, target_.port), fetch(target_, "/metrics", timeout_)));
  return Gauges{gauge_in(body, "etcd_server_quota_backend_bytes"),
                gauge_in(body, "etcd_debugging_mvcc_compact_revision"),
                gauge_in(body, "etcd_debugging_snap_save_total_duration_seconds_count")};
}

Result<bool> Client::has_v2_keys() const {
  const auto body = fetch(target_, "/v2/keys/", timeout_);
  if (failed_with(body, Code::NotFound)) return false;
  // A login for v2 has been set up, or there are too many keys to list.
  if (failed_with(body, Code::Unauthenticated) || failed_with(body, Code::Invalid)) return true;
  if (!body) return fail(body.error().during("GET /v2/keys/ on " + host_and_port(target_.address, target_.port)));
  return !at(parse_json(*body).value_or(Json()), {"node", "nodes"}).empty();
}

}  // namespace etcdop::etcd
