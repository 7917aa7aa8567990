#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// Requests over HTTP and HTTPS, by libcurl. The launcher is linked statically, and has the lesser http/http.h.
namespace etcdop::web {

using LineReceiver = std::function<Result<>(std::string_view line)>;

struct Request {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  std::optional<std::string> proxy;  // empty means none; unset means the environment's

  std::string_view ca;
  std::string_view certificate;
  std::string_view key;
  std::string tls_server_name;
  bool skip_tls_verify = false;

  Duration timeout = {};
  std::size_t longest_body = std::size_t{256} << 20;
  // If set, it gets the lines of a 200 response as they come, and `timeout` limits only the silences between them.
  LineReceiver receive;
  std::stop_token stop;
};

struct Response {
  long status = 0;
  std::string body;
  std::optional<Duration> retry_after;
};

// One libcurl connection, kept open between requests. For one thread at a time.
class Session {
 public:
  Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Any status is a success here. A certificate that is unusable or not trusted is Invalid, and an answer
  // past `longest_body` is Unsupported.
  Result<Response> perform(const Request& request);

 private:
  void* multi_;  // CURLM, which owns the connection and can be woken from another thread
};

}  // namespace etcdop::web
