#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/result.h"
#include "controller/metrics.h"

namespace etcdop::controller {

// Serves /metrics, /healthz and /readyz until it is destroyed.
class HttpServer {
 public:
  virtual ~HttpServer() = default;
  // `address` is "host:port" or ":port".
  static Result<std::unique_ptr<HttpServer>> start(const std::string& address, const Metrics& metrics,
                                                   std::function<bool()> ready);
};

}  // namespace etcdop::controller
