#include "kube/client.h"

#include <format>

#include "base/text.h"
#include "web/session.h"

namespace etcdop::kube {
namespace {

Result<std::string> call_pod(std::string_view address, int port, std::string_view path, web::Request request) {
  request.url = std::format("http://{}{}", host_and_port(address, port), path);
  request.proxy = "";
  request.longest_body = 1 << 20;
  const std::string what = request.method + " " + request.url;
  auto response = TRY(during(what, web::Session().perform(request)));
  if (response.status == 200) return std::move(response.body);
  return fail(response.status == 404 ? Code::NotFound : Code::Unavailable,
              std::format("{}: status {}", what, response.status));
}

}  // namespace

Result<std::string> http_get(std::string_view address, int port, std::string_view path, Duration timeout) {
  return call_pod(address, port, path, {.timeout = timeout});
}

Result<std::string> http_post(std::string_view address, int port, std::string_view path, std::string_view body,
                              Duration timeout) {
  return call_pod(
      address, port, path,
      {.method = "POST", .headers = {"Content-Type: text/plain", "Expect:"}, .body = body, .timeout = timeout});
}

}  // namespace etcdop::kube
