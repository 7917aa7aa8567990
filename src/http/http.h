#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/result.h"

// The little HTTP that the operator and the launcher serve and ask for, so that the library is compiled once.
namespace etcdop::http {

struct Reply {
  int status = 200;
  std::string body;
  std::map<std::string, std::string> headers;  // of an answer that was received; names are in lower case
};

// Answers in plain text, on threads of its own, until it is destroyed.
class Server {
 public:
  using Routes = std::map<std::string, std::function<Reply()>>;
  using PostRoutes = std::map<std::string, std::function<Reply(const std::string& body)>>;  // of up to 256 KiB

  virtual ~Server() = default;
  // `address` is "host:port". As in Go, no host or 0.0.0.0 means every address of both families.
  static Result<std::unique_ptr<Server>> start(const std::string& address, const Routes& routes,
                                               const PostRoutes& posts = {});
};

// A GET to 127.0.0.1, with the scheme and port of `listen_url`. Under https it shows the certificate in `pem_file` and
// verifies none: the server is the caller's own child.
std::optional<Reply> get_from_loopback(const std::string& listen_url, const std::string& pem_file,
                                       const std::string& path, std::chrono::seconds timeout = std::chrono::seconds(5));

}  // namespace etcdop::http
