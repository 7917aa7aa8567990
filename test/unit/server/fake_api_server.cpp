#include "unit/server/fake_api_server.h"

#include <httplib.h>

#include <format>
#include <mutex>
#include <thread>

namespace etcdop::kube {

bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = std::chrono::steady_clock::now() + 1min; std::chrono::steady_clock::now() < deadline;) {
    if (condition()) return true;
    std::this_thread::sleep_for(5ms);
  }
  return false;
}

struct FakeServer::State {
  std::unique_ptr<httplib::Server> server;
  std::string scheme = "http";
  int port = 0;
  std::mutex mutex;
  std::vector<Received> requests;
  std::jthread thread;
};

FakeServer::FakeServer(Handler handler, const pki::KeyPair* tls, const std::string& client_ca)
    : state_(std::make_unique<State>()) {
  if (tls != nullptr) {
    state_->scheme = "https";
    state_->server = std::make_unique<httplib::SSLServer>(httplib::SSLServer::PemMemory{
        tls->certificate.data(), tls->certificate.size(), tls->key.data(), tls->key.size(),
        client_ca.empty() ? nullptr : client_ca.data(), client_ca.size(), nullptr});
  } else {
    state_->server = std::make_unique<httplib::Server>();
  }
  const auto serve = [this, handler = std::move(handler)](const httplib::Request& request,
                                                          httplib::Response& response) {
    const std::scoped_lock lock(state_->mutex);
    const Reply reply =
        handler(state_->requests.emplace_back(Received{.method = request.method,
                                                       .path = request.path,
                                                       .query = {request.params.begin(), request.params.end()},
                                                       .body = request.body,
                                                       .content_type = request.get_header_value("Content-Type"),
                                                       .authorization = request.get_header_value("Authorization"),
                                                       .client_port = request.remote_port}));
    response.status = reply.status;
    if (!reply.retry_after.empty()) response.set_header("Retry-After", reply.retry_after);
    if (!reply.then_hang) {
      response.set_content(reply.body, "application/json");
      return;
    }
    // In small pieces, so that lines are split between reads.
    response.set_chunked_content_provider(
        "application/json", [body = reply.body](std::size_t sent, httplib::DataSink& sink) {
          if (sent < body.size()) return sink.write(body.data() + sent, std::min<std::size_t>(body.size() - sent, 40));
          std::this_thread::sleep_for(5ms);
          return sink.is_writable();
        });
  };
  httplib::Server& server = *state_->server;
  server.Get(".*", serve).Post(".*", serve).Put(".*", serve).Patch(".*", serve).Delete(".*", serve);
  server.set_keep_alive_timeout(60).set_tcp_nodelay(true);
  state_->port = server.bind_to_any_port("127.0.0.1");
  state_->thread = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

FakeServer::~FakeServer() {
  state_->server->stop();
  state_->thread.join();
}

int FakeServer::port() const { return state_->port; }

Config FakeServer::config() const {
  return {.server = std::format("{}://127.0.0.1:{}", state_->scheme, port()), .ignore_proxy_environment = true};
}

std::vector<Received> FakeServer::requests() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->requests;
}

FakeServer::Handler in_turn(std::vector<Reply> replies) {
  return [replies = std::move(replies), next = std::make_shared<std::size_t>()](const Received&) {
    return replies[std::min((*next)++, replies.size() - 1)];
  };
}

Reply refusal(int status, const std::string& reason, const std::string& message) {
  return {status,
          std::format(R"({{"kind":"Status","code":{},"reason":"{}","message":"{}"}})", status, reason, message)};
}

}  // namespace etcdop::kube
