#include "controller/http_server.h"

#include <httplib.h>

#include <thread>

#include "base/file.h"
#include "base/text.h"

namespace etcdop::controller {
namespace {

struct RunningServer : HttpServer {
  httplib::Server http;
  std::jthread thread;

  ~RunningServer() override { http.stop(); }
};

// As in Go, 0.0.0.0 stands for every address of both families.
bool bind(httplib::Server& http, std::string host, int port) {
  if (host.empty() || host == "0.0.0.0") {
    if (http.bind_to_port("::", port)) return true;
    http.stop();  // lets it bind again
    host = "0.0.0.0";
  }
  return http.bind_to_port(host.starts_with('[') ? host.substr(1, host.size() - 2) : host, port);
}

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(const std::string& address, const Metrics& metrics,
                                                      std::function<bool()> ready) {
  const std::size_t colon = address.rfind(':');
  const auto port = colon == std::string::npos ? std::nullopt : parse_integer(address.substr(colon + 1));
  if (!port || *port < 0 || *port > 65535)
    return fail(Code::Invalid, "\"" + address + "\" is not of the form host:port");

  auto server = std::make_unique<RunningServer>();
  httplib::Server& http = server->http;
  http.new_task_queue = [] { return new httplib::ThreadPool(2, 8); };
  http.set_keep_alive_max_count(1);
  http.set_keep_alive_timeout(1);
  http.set_payload_max_length(0);
  // The library's default, SO_REUSEPORT, would let a second process share the port.
  http.set_socket_options([](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  using httplib::Request, httplib::Response;
  http.Get("/metrics", [&metrics](const Request& /*request*/, Response& response) {
    response.set_content(metrics.text(), "text/plain; version=0.0.4");
  });
  http.Get("/healthz",
           [](const Request& /*request*/, Response& response) { response.set_content("ok\n", "text/plain"); });
  http.Get("/readyz", [ready = std::move(ready)](const Request& /*request*/, Response& response) {
    const bool is_ready = ready();
    response.status = is_ready ? 200 : 500;
    response.set_content(is_ready ? "ok\n" : "not the leader, or the CRD is missing\n", "text/plain");
  });
  if (!bind(http, address.substr(0, colon), static_cast<int>(*port)))
    return fail(system_error("cannot listen on " + address));
  server->thread = std::jthread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
  return server;
}

}  // namespace etcdop::controller
