#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "kube/client.h"
#include "kube/credentials.h"
#include "web/session.h"

namespace etcdop::kube {

// Single requests to the API server, with its address, our credentials and a kept connection. Thread-safe.
class Transport {
 public:
  explicit Transport(Config config) : config_(std::move(config)), credentials_(config_) {}

  [[nodiscard]] const Config& config() const { return config_; }

  // A 401 is tried once more if there are newer credentials. See web::Request for `receive`.
  Result<web::Response> perform(const Request& request, Duration timeout, const std::stop_token& stop,
                                const web::LineReceiver& receive = {});

 private:
  Result<web::Response> perform_as(const Credentials& credentials, web::Request request);

  const Config config_;
  CredentialSource credentials_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<web::Session>> idle_;
};

// The error in a Status object, or in whatever else came with an HTTP `status`.
Error api_error(long status, std::string_view body);

}  // namespace etcdop::kube
