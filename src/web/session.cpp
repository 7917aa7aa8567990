#include "web/session.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <format>
#include <memory>

#include "base/system_cas.h"
#include "base/text.h"

namespace etcdop::web {
namespace {

using Clock = std::chrono::steady_clock;
using StringList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

constexpr long kConnectTimeoutMs = 10'000;

StringList make_list(const std::vector<std::string>& strings) {
  curl_slist* list = nullptr;
  for (const auto& each : strings) list = curl_slist_append(list, each.c_str());
  return {list, curl_slist_free_all};
}

// One request under way.
class Transfer {
 public:
  Transfer(CURLM* multi, const Request& request) : multi_(multi), request_(request) {
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    // With a connection for each call, a broken one takes no others with it.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, kConnectTimeoutMs);
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_WRITEFUNCTION, append);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_HTTPHEADER, headers_.get());
    if (request.proxy) set(CURLOPT_PROXY, request.proxy->c_str());
    if (request.method != "GET") {
      set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
      set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
      set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    }
    set_up_tls();
    curl_multi_add_handle(multi_, curl_);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    curl_multi_remove_handle(multi_, curl_);
    curl_easy_cleanup(curl_);
  }

  Result<Response> run() {
    const std::stop_callback wake(request_.stop, [this] { curl_multi_wakeup(multi_); });
    auto deadline = Clock::now() + request_.timeout;
    while (true) {
      if (request_.stop.stop_requested()) return fail(Code::Unavailable, "stopped");
      int running = 0;
      const std::size_t size_before = response_.body.size();
      if (const CURLMcode code = curl_multi_perform(multi_, &running); code != CURLM_OK)
        return fail(Code::Unavailable, curl_multi_strerror(code));
      curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &response_.status);
      if (is_streaming() && response_.body.size() > size_before) {
        RETURN_IF_ERROR(hand_over_lines());
        deadline = Clock::now() + request_.timeout;
      }
      if (running == 0) return finish();
      const auto left = std::chrono::ceil<Duration>(deadline - Clock::now());
      if (left <= 0ms) return fail(Code::Unavailable, "no answer in time");
      curl_multi_poll(multi_, nullptr, 0, static_cast<int>(std::min<Duration>(left, 1min).count()), nullptr);
    }
  }

 private:
  void set(CURLoption option, auto value) { curl_easy_setopt(curl_, option, value); }

  void set_pem(CURLoption option, std::string_view pem) {
    curl_blob blob{.data = const_cast<char*>(pem.data()), .len = pem.size(), .flags = CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }

  void set_up_tls() {
    // Or the system's CAs would be trusted as well.
    if (!request_.ca.empty()) set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    static const std::string system_cas = system_ca_file();
    if (request_.ca.empty() && !system_cas.empty()) set(CURLOPT_CAINFO, system_cas.c_str());
    set_pem(CURLOPT_CAINFO_BLOB, request_.ca);
    set_pem(CURLOPT_SSLCERT_BLOB, request_.certificate);
    set_pem(CURLOPT_SSLKEY_BLOB, request_.key);
    if (request_.skip_tls_verify) {
      set(CURLOPT_SSL_VERIFYPEER, 0L);
      set(CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (request_.tls_server_name.empty()) return;
    // libcurl verifies the URL's host, so the name goes there, and the real host into a route.
    const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
    const auto part = [&](CURLUPart which) {
      char* text = nullptr;
      curl_url_get(url.get(), which, &text, 0);
      std::string copy = text != nullptr ? text : "";
      curl_free(text);
      return copy;
    };
    curl_url_set(url.get(), CURLUPART_URL, request_.url.c_str(), 0);
    route_ = make_list({std::format("::{}:", part(CURLUPART_HOST))});
    curl_url_set(url.get(), CURLUPART_HOST, request_.tls_server_name.c_str(), 0);
    set(CURLOPT_URL, part(CURLUPART_URL).c_str());
    set(CURLOPT_CONNECT_TO, route_.get());
  }

  static std::size_t append(char* bytes, std::size_t /*one*/, std::size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    if (transfer.response_.body.size() + count > transfer.request_.longest_body) return 0;
    transfer.response_.body.append(bytes, count);
    return count;
  }

  [[nodiscard]] bool is_streaming() const { return request_.receive && response_.status == 200; }

  Result<> hand_over_lines() {
    const std::string_view body = response_.body;
    std::size_t start = 0;
    for (std::size_t end = 0; (end = body.find('\n', start)) != std::string_view::npos; start = end + 1)
      RETURN_IF_ERROR(request_.receive(body.substr(start, end - start)));
    response_.body.erase(0, start);
    return {};
  }

  Result<Response> finish() {
    int queued = 0;
    const CURLMsg* message = curl_multi_info_read(multi_, &queued);
    invariant(message != nullptr, "a finished transfer has a result");
    const CURLcode code = message->data.result;
    if (code == CURLE_WRITE_ERROR) return fail(Code::Unsupported, "the answer is too long");
    if (code != CURLE_OK) {
      const bool misconfigured = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
                                 code == CURLE_SSL_CACERT_BADFILE || code == CURLE_URL_MALFORMAT ||
                                 code == CURLE_UNSUPPORTED_PROTOCOL;
      return fail(misconfigured ? Code::Invalid : Code::Unavailable,
                  reason_[0] != '\0' ? reason_.data() : curl_easy_strerror(code));
    }
    if (is_streaming() && !response_.body.empty()) RETURN_IF_ERROR(request_.receive(response_.body));
    curl_header* header = nullptr;
    if (curl_easy_header(curl_, "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK) {
      const auto seconds = parse_integer(header->value).value_or(1);
      response_.retry_after = std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, 3600));
    }
    return std::move(response_);
  }

  CURLM* multi_;
  const Request& request_;
  CURL* curl_ = curl_easy_init();
  StringList headers_ = make_list(request_.headers);
  StringList route_ = make_list({});
  std::array<char, CURL_ERROR_SIZE> reason_{};
  Response response_;
};

CURLM* make_multi() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  invariant(started == CURLE_OK, "libcurl starts");
  return curl_multi_init();
}

}  // namespace

Session::Session() : multi_(make_multi()) {}

Session::~Session() { curl_multi_cleanup(multi_); }

Result<Response> Session::perform(const Request& request) { return Transfer(multi_, request).run(); }

}  // namespace etcdop::web
