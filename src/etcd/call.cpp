#include "etcd/call.h"

#include <format>

#include "base/text.h"
#include "etcd/errors.h"

namespace etcdop::etcd {
namespace {

// A change to any user or role, ours included, can outdate a token between the login and its use.
constexpr int kMostLogins = 2;

}  // namespace

Call::Call(const Client& client)
    : connection_(client.connections_->get(client.target_)), deadline_(Deadline::clock::now() + client.timeout_) {}

Result<> Call::tell(std::string method, std::string request) {
  return run({.method = std::move(method), .request = std::move(request), .receive = ignore});
}

Result<> Call::run(Exchange exchange) {
  exchange.deadline = deadline_;
  bool delivered = false;
  exchange.receive = [&delivered, receive = std::move(exchange.receive)](const std::string& response) {
    Result<> result = receive(response);
    delivered = delivered || result;
    return result;
  };
  for (int logins = 0;; ++logins) {
    Result<> result = attempt(exchange, connection_->token());
    if (result || delivered || !connection_->target().login || !calls_for_login(result.error())) return result;
    if (logins >= (result.error().code == Code::Unauthenticated ? kMostLogins : 1)) return result;
    RETURN_IF_ERROR(log_in());
  }
}

Result<> Call::run_anonymously(Exchange exchange) {
  exchange.deadline = deadline_;
  return attempt(exchange, "");
}

Result<> Call::log_in() {
  const auto& login = connection_->target().login;
  if (!login) return fail(Code::Unauthenticated, "etcd's auth is on, and we have no login");
  connection_->set_token("");
  const auto token = authenticate(*login);
  if (token) connection_->set_token(*token);
  if (token || says_auth_is_off(token.error())) return {};
  return fail(token.error().during("logging in as " + login->user));
}

Result<> Call::attempt(const Exchange& exchange, const std::string& token) {
  const Result<> result = connection_->exchange(exchange, token);
  if (result) return {};
  const Target& target = connection_->target();
  const std::string method = exchange.method.substr(exchange.method.find('/') + 1);
  return fail(result.error().during(std::format("{} on {}", method, host_and_port(target.address, target.port))));
}

}  // namespace etcdop::etcd
