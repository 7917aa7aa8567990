#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// X.509 as plain data. All text is PEM. No error quotes a key.
namespace etcdop::pki {

struct Certificate {
  std::string common_name;
  std::vector<std::string> dns_names;
  std::vector<std::string> ip_addresses;
  // Both are true when the certificate lists no extended key usage.
  bool for_servers = false;
  bool for_clients = false;
  bool is_ca = false;
  Time not_before;
  Time not_after;
  std::string fingerprint;  // SHA-256, in hex
  std::string pem;          // this certificate alone, with plain line ends

  bool operator==(const Certificate&) const = default;
};

struct KeyPair {
  std::string certificate;
  std::string key;
};

struct LeafRequest {
  std::string common_name;  // may be empty; etcd's auth takes it for a user's name
  std::vector<std::string> dns_names;
  std::vector<std::string> ip_addresses;
  bool for_servers = false;
  bool for_clients = false;
  Time not_before;
  Time not_after;
  bool rsa = false;
};

// Every certificate in `pem`, of which there must be one. CRLF, blank lines, indentation and other blocks are fine.
Result<std::vector<Certificate>> parse_certificates(std::string_view pem);

// Both make a new key: ECDSA P-256, or RSA of 2048 bits.
Result<KeyPair> make_ca(const std::string& common_name, Time not_before, Time not_after, bool rsa = false);
Result<KeyPair> issue(const KeyPair& ca, const LeafRequest& request);

// Whether the key belongs to the first certificate.
Result<> check_key(const KeyPair& pair);
// Whether the first certificate of `chain` leads, by way of the others, to one in `ca_bundle`, all valid at `now`.
Result<> verify_chain(std::string_view chain, std::string_view ca_bundle, Time now);
// By the rules of Go, and so of etcd: only SANs count, and a wildcard stands for exactly the first label.
bool matches_host(const Certificate& certificate, std::string_view host);

bool is_ip_address(const std::string& text);

}  // namespace etcdop::pki
