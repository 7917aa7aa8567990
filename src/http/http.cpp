#include "http/http.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#include <httplib.h>

#include <thread>

#include "base/file.h"
#include "base/text.h"

namespace etcdop::http {
namespace {

struct RunningServer : Server {
  httplib::Server server;
  std::jthread thread;

  ~RunningServer() override { server.stop(); }
};

bool bind(httplib::Server& server, std::string host, int port) {
  // The library's default, SO_REUSEPORT, would let a second process share the port.
  server.set_socket_options([](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  if (host.empty() || host == "0.0.0.0") {
    if (server.bind_to_port("::", port)) return true;
    server.stop();  // lets it bind again
    host = "0.0.0.0";
  }
  return server.bind_to_port(host.starts_with('[') ? host.substr(1, host.size() - 2) : host, port);
}

void fill(httplib::Response& response, const Reply& reply) {
  response.status = reply.status;
  response.set_content(reply.body, "text/plain; charset=utf-8");
}

}  // namespace

Result<std::unique_ptr<Server>> Server::start(const std::string& address, const Routes& routes,
                                              const PostRoutes& posts) {
  const std::size_t colon = address.rfind(':');
  const auto port = colon == std::string::npos ? std::nullopt : parse_integer(address.substr(colon + 1));
  if (!port || *port < 0 || *port > 65535)
    return fail(Code::Invalid, "\"" + address + "\" is not of the form host:port");

  auto running = std::make_unique<RunningServer>();
  httplib::Server& server = running->server;
  server.new_task_queue = [] { return new httplib::ThreadPool(2, 8); };
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(1);
  server.set_read_timeout(1);
  server.set_payload_max_length(posts.empty() ? 0 : 256 << 10);
  for (const auto& [path, answer] : routes)
    server.Get(path, [answer](const httplib::Request&, httplib::Response& response) { fill(response, answer()); });
  for (const auto& [path, answer] : posts) {
    server.Post(path, [answer](const httplib::Request& request, httplib::Response& response) {
      fill(response, answer(request.body));
    });
  }
  if (!bind(server, address.substr(0, colon), static_cast<int>(*port)))
    return fail(system_error("cannot listen on " + address));
  running->thread = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
  return running;
}

std::optional<Reply> get_from_loopback(const std::string& listen_url, const std::string& pem_file,
                                       const std::string& path, std::chrono::seconds timeout) {
  const bool secure = listen_url.starts_with("https:");
  const std::string origin =
      (secure ? "https://127.0.0.1" : "http://127.0.0.1") + listen_url.substr(listen_url.rfind(':'));
  httplib::Client client(origin, secure ? pem_file : "", secure ? pem_file : "");
  if (!client.is_valid()) return std::nullopt;
  client.enable_server_certificate_verification(false);
  client.set_connection_timeout(1);
  client.set_read_timeout(timeout);
  const httplib::Result result = client.Get(path);
  if (!result) return std::nullopt;
  Reply reply{result->status, result->body};
  for (const auto& [name, value] : result->headers) reply.headers[lower_case(name)] = value;
  return reply;
}

}  // namespace etcdop::http
