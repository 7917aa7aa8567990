#include "launcher/http.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#include <httplib.h>

#include <thread>

#include "base/file.h"

namespace etcdop::launcher {
namespace {

struct RunningServer : Server {
  httplib::Server http;
  std::jthread thread;

  ~RunningServer() { http.stop(); }
};

}  // namespace

std::optional<Reply> ask_etcd(const std::string& listen_url, const std::string& pem_file, const std::string& path) {
  const bool secure = listen_url.starts_with("https:");
  const std::string origin =
      (secure ? "https://127.0.0.1" : "http://127.0.0.1") + listen_url.substr(listen_url.rfind(':'));
  httplib::Client client(origin, secure ? pem_file : "", secure ? pem_file : "");
  if (!client.is_valid()) return std::nullopt;
  client.enable_server_certificate_verification(false);
  client.set_connection_timeout(1);
  client.set_read_timeout(5);
  const httplib::Result result = client.Get(path);
  if (!result) return std::nullopt;
  return Reply{result->status, result->body, result->get_header_value("X-Etcd-Cluster-ID")};
}

Result<std::shared_ptr<Server>> Server::start(int port, const Routes& routes) {
  auto server = std::make_shared<RunningServer>();
  httplib::Server& http = server->http;
  http.new_task_queue = [] { return new httplib::ThreadPool(2, 8); };
  http.set_keep_alive_max_count(1);
  http.set_keep_alive_timeout(1);
  http.set_read_timeout(1);
  http.set_payload_max_length(0);
  // The library's default, SO_REUSEPORT, would let a second process share the port.
  http.set_socket_options([](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  for (const auto& [path, answer] : routes) {
    http.Get(path, [answer](const httplib::Request& /*request*/, httplib::Response& response) {
      const Reply reply = answer();
      response.status = reply.status;
      response.set_content(reply.body, "application/json");
    });
  }
  // Both families where the pod has IPv6.
  if (!http.bind_to_port("::", port)) {
    http.stop();  // lets it bind again
    if (!http.bind_to_port("0.0.0.0", port)) return fail(system_error("cannot listen on port " + std::to_string(port)));
  }
  server->thread = std::jthread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
  return server;
}

}  // namespace etcdop::launcher
