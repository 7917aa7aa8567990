#pragma once

#include <memory>
#include <string>

#include "etcd/client.h"
#include "etcd/connection.h"
#include "etcd/etcd.pb.h"

namespace etcdop::etcd {

// The requests made for one call of a Client, which share its deadline.
//
// Logging in needs a quorum and a password hash, and many requests need neither. So a request goes out with the
// token at hand, if any, and we log in only when etcd refuses it.
class Call {
 public:
  explicit Call(const Client& client);

  template <typename Response>
  Result<Response> ask(std::string method, std::string request = "") {
    Response response;
    RETURN_IF_ERROR(run(unary(std::move(method), std::move(request), response)));
    return response;
  }

  // For requests whose response tells nothing.
  Result<> tell(std::string method, std::string request = "");

  // Each fills in the deadline, and names the method and the member in errors.
  Result<> run(Exchange exchange);
  Result<> run_anonymously(Exchange exchange);

  // Returns the token.
  Result<std::string> authenticate(const Login& login);
  // Stores a new token, or none if auth is off.
  Result<> log_in();

  template <typename Message>
  static Result<> decode(const std::string& bytes, Message& message) {
    if (!message.ParseFromString(bytes)) return fail(Code::Unavailable, "the answer is not etcd's");
    return {};
  }

  static Result<> ignore(const std::string& /*response*/) { return {}; }

 private:
  template <typename Response>
  static Exchange unary(std::string method, std::string request, Response& response) {
    Exchange exchange;
    exchange.method = std::move(method);
    exchange.request = std::move(request);
    exchange.receive = [&response](const auto& bytes) { return decode(bytes, response); };
    return exchange;
  }

  Result<> attempt(const Exchange& exchange, const std::string& token);

  std::shared_ptr<Connection> connection_;
  Deadline deadline_;
};

KeyValue item_of(const wire::KeyValue& item);
void encode_operations(const std::vector<Operation>& operations, wire::TxnRequest& request);

}  // namespace etcdop::etcd
