#pragma once

#include <string>
#include <vector>

#include "launcher/setup.h"

namespace etcdop::launcher {

// etcd reads its certificates from a copy in memory, not from the mounted Secrets. So a Secret that is edited badly,
// or signed by a CA that the peers do not trust yet, does not reach a running member until the operator approves it.
class Certificates {
 public:
  explicit Certificates(const Setup& setup);

  // Takes up the mounted certificates if they are approved, or if there is no usable copy.
  Result<> follow(const protocol::TlsConfig& config, Time now);
  // Writes the CA bundles, just before etcd starts.
  [[nodiscard]] Result<> write_trust(const protocol::TlsConfig& config) const;
  // As protocol::TlsConfig::approved. Empty without TLS.
  [[nodiscard]] const std::string& in_use() const { return in_use_; }

 private:
  struct Role {
    std::filesystem::path secret;
    std::string prefix;  // of the legacy operator's key names
    std::filesystem::path copy;
  };

  void read_copies();

  std::filesystem::path folder_;
  std::vector<Role> roles_;
  std::string in_use_;
  Time expiry_;
};

}  // namespace etcdop::launcher
