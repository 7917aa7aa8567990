#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "kube/config.h"

namespace etcdop::kube {

struct Credentials {
  std::string token;
  std::string certificate;
  std::string key;
  Time expires = Time::max();

  bool operator==(const Credentials&) const = default;
};

// Follows a token file as it rotates, and runs an exec plugin when its last answer has run out. Thread-safe.
class CredentialSource {
 public:
  // `config` must outlive this.
  explicit CredentialSource(const Config& config) : config_(config) {}

  Result<Credentials> current(Time now);
  // The server refused these: ask the plugin again.
  void reject(const Credentials& credentials);

 private:
  const Config& config_;
  std::mutex mutex_;
  std::optional<Credentials> cached_;
};

}  // namespace etcdop::kube
