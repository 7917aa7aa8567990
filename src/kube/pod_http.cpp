#include "kube/client.h"

#include <format>

#include "base/text.h"
#include "web/session.h"

namespace etcdop::kube {

Result<std::string> http_get(std::string_view address, int port, std::string_view path, Duration timeout) {
  const std::string url = std::format("http://{}{}", host_and_port(address, port), path);
  auto response = TRY(during(
      "GET " + url, web::Session().perform({.url = url, .proxy = "", .timeout = timeout, .longest_body = 1 << 20})));
  if (response.status == 200) return std::move(response.body);
  return fail(response.status == 404 ? Code::NotFound : Code::Unavailable,
              std::format("GET {}: status {}", url, response.status));
}

}  // namespace etcdop::kube
