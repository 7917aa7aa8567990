#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/result.h"

// The launcher's few uses of HTTP, so that the library is compiled once.
namespace etcdop::launcher {

struct Reply {
  int status = 200;
  std::string body;
  std::string cluster_id;  // from etcd's X-Etcd-Cluster-ID header
};

// Asks the etcd in this pod, on the port of `listen_url`. Under https it shows `pem_file` and verifies nothing: the
// server is its own child, on loopback.
std::optional<Reply> ask_etcd(const std::string& listen_url, const std::string& pem_file, const std::string& path);

// Answers GETs on threads of its own, until it is destroyed.
class Server {
 public:
  using Routes = std::map<std::string, std::function<Reply()>>;
  static Result<std::shared_ptr<Server>> start(int port, const Routes& routes);
};

}  // namespace etcdop::launcher
