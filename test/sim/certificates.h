#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "plan/model/secrets.h"

// A CA is only a name here, and one serves peers and clients alike.
namespace etcdop::sim {

struct Certificate {
  std::string id;
  std::string ca;
  Time expiry = Time::max();
  Time issued;
  bool unapproved = false;  // a launcher took it for want of any other
};

// By plan::TlsRole.
using Certificates = std::array<Certificate, 3>;

struct Secret {
  Certificate certificate;
  std::vector<std::string> bundle;
  std::optional<plan::Leaf> leaf;  // if the operator issued it
  std::string owner_uid;
};

struct AuthoritySecret : plan::Authority {
  std::string signer;
  std::string previous;
  Time next_issued;
  std::string owner_uid;
};

// What a pod has of its Secrets.
struct PodCertificates {
  std::optional<Certificates> mounted;
  Time refreshed;
  std::optional<Certificates> in_use;  // the launcher's copy

  // What the running etcd has loaded.
  Certificates shown;
  std::vector<std::string> peer_trust;
  std::vector<std::string> client_trust;
};

}  // namespace etcdop::sim
