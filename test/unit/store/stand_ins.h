#pragma once

#include <memory>

#include "store/config.h"

namespace etcdop::store {

// GCS's JSON API or OSS's S3 API on loopback, in memory, written from their documentation: neither has a server that
// can be run locally. Listings come in small pages. In OSS, objects under "archived/" cannot be read.
class StandIn {
 public:
  explicit StandIn(Provider provider);
  ~StandIn();

  [[nodiscard]] Config config(const std::string& bucket, bool right_key = true) const;

 private:
  struct Server;
  Provider provider_;
  std::unique_ptr<Server> server_;
};

// An HTTP proxy on loopback, which refuses every request.
class Proxy {
 public:
  Proxy();
  ~Proxy();

  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::string last_request() const;

 private:
  struct Server;
  std::unique_ptr<Server> server_;
};

}  // namespace etcdop::store
