#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kube/client.h"
#include "pki/certificate.h"

namespace etcdop::kube {

// Polls for up to a minute.
bool eventually(const std::function<bool()>& condition);

struct Received {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::string body;
  std::string content_type;
  std::string authorization;
  int client_port = 0;
};

struct Reply {
  int status = 200;
  std::string body = "{}";
  std::string retry_after;
  bool then_hang = false;  // sends the body, and never ends the response
};

// An HTTP server on loopback that records each request, and answers with what `handler` returns.
class FakeServer {
 public:
  using Handler = std::function<Reply(const Received&)>;

  // With `tls` and `client_ca` it demands a client certificate from that CA.
  explicit FakeServer(Handler handler, const pki::KeyPair* tls = nullptr, const std::string& client_ca = "");
  ~FakeServer();

  [[nodiscard]] int port() const;
  [[nodiscard]] Config config() const;
  [[nodiscard]] Client client() const { return Client(config()).with_timeout(1min); }
  [[nodiscard]] std::vector<Received> requests() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Gives the replies in turn, and the last one for ever.
FakeServer::Handler in_turn(std::vector<Reply> replies);

// A failure as the API server words it.
Reply refusal(int status, const std::string& reason, const std::string& message = "refused");

}  // namespace etcdop::kube
