#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/metadata.h"
#include "api/reader.h"

namespace etcdop::api {

// `spec.TLS.static`: the user's own certificates.
struct StaticTls {
  std::string peer_secret;
  std::string server_secret;
  std::string operator_secret;
  std::string ca_config_map;
  std::string ca_key;

  bool operator==(const StaticTls&) const = default;
};

struct ClientCertificate {
  std::string secret;
  std::string common_name;

  bool operator==(const ClientCertificate&) const = default;
};

// `spec.TLS.auto`: certificates that the operator issues.
struct AutoTls {
  std::vector<std::string> extra_names;
  std::vector<ClientCertificate> clients;
  Duration validity = 90 * 24h;
  Duration ca_validity = 3650 * 24h;
  bool manual_ca_rotation = false;
  bool rsa = false;

  bool operator==(const AutoTls&) const = default;
};

// `spec.TLS.certManager`: certificates for the client port, which the operator asks cert-manager for.
struct CertManagerTls {
  StringMap issuer;  // its issuerRef
  std::vector<std::string> extra_names;
  std::optional<Duration> validity;
  std::string ca_config_map;
  std::string ca_key;

  bool operator==(const CertManagerTls&) const = default;
};

// `spec.TLS`. At most one of the first three is in use.
struct TlsPolicy {
  StaticTls given;
  std::optional<AutoTls> automatic;
  std::optional<CertManagerTls> cert_manager;
  bool without_client_certificates = false;

  bool operator==(const TlsPolicy&) const = default;
  [[nodiscard]] bool for_clients() const { return automatic || cert_manager || !given.server_secret.empty(); }
};

TlsPolicy read_tls_policy(Reader tls);

// For every kind that has them. The first gives the ConfigMap's name, or none, and its key.
std::pair<std::string, std::string> read_ca_config_map(Reader& parent);
std::string read_root_secret(Reader auth);

}  // namespace etcdop::api
