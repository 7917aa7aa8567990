#include "launcher/certificates.h"

#include "base/file.h"
#include "base/text.h"
#include "pki/certificate.h"
#include "pki/encoding.h"

namespace etcdop::launcher {
namespace {

Result<std::string> read_either(const std::filesystem::path& secret, const std::string& prefix, const char* suffix) {
  auto text = read_file(secret / (prefix + suffix));
  if (!text) text = read_file(secret / (std::string("tls") + suffix));
  // The server's Secret may stand in for the peers'.
  return text || prefix != "peer" ? text : read_file(secret / (std::string("server") + suffix));
}

std::string hash_of(const std::string& pem) { return pki::sha256_hex(pem).substr(0, protocol::kApprovedDigits); }

}  // namespace

Certificates::Certificates(const Setup& setup) : folder_(setup.in_pod(protocol::kTlsInUseFolder)) {
  if (!setup.flag("peer-cert-file").empty())
    roles_.push_back({setup.in_pod(protocol::kPeerSecretFolder), "peer", folder_ / "peer.pem"});
  if (!setup.flag("cert-file").empty()) {
    roles_.push_back({setup.in_pod(protocol::kServerSecretFolder), "server", folder_ / "server.pem"});
    roles_.push_back({setup.in_pod(protocol::kOperatorSecretFolder), "etcd-client", folder_ / "client.pem"});
  }
  read_copies();
}

void Certificates::read_copies() {
  in_use_.clear();
  expiry_ = Time::max();
  std::string all;
  for (const Role& role : roles_) {
    const std::string pem = read_file(role.copy).value_or("");
    const auto certificates = pki::parse_certificates(pem);
    if (!certificates) return;
    expiry_ = std::min(expiry_, certificates->front().not_after);
    all += hash_of(pem);
  }
  in_use_ = all;
}

Result<> Certificates::follow(const protocol::TlsConfig& config, Time now) {
  if (roles_.empty()) return {};
  // With the operator away, renewed certificates are better than expired ones.
  const bool any_will_do = in_use_.empty() || now + 10s >= expiry_;
  if (!any_will_do && (config.approved == in_use_ || config.approved.empty())) return {};

  std::vector<std::string> mounted;
  std::string hash;
  for (const Role& role : roles_) {
    const auto certificate = read_either(role.secret, role.prefix, ".crt");
    const auto key = read_either(role.secret, role.prefix, ".key");
    RETURN_IF_ERROR(certificate);
    RETURN_IF_ERROR(key);
    RETURN_IF_ERROR(pki::check_key({*certificate, *key}));
    hash += hash_of(mounted.emplace_back(protocol::pem_file(*certificate, *key)));
  }

  if (hash == in_use_ || (!any_will_do && hash != config.approved)) return {};
  for (std::size_t i = 0; i < roles_.size(); ++i) RETURN_IF_ERROR(replace_file(roles_[i].copy, mounted[i], 0600));
  if (!in_use_.empty()) say("took up new certificates");
  read_copies();
  return {};
}

Result<> Certificates::write_trust(const protocol::TlsConfig& config) const {
  if (roles_.empty()) return {};
  RETURN_IF_ERROR(replace_file(folder_ / "peer-ca.crt", join(config.peer_trust, "")));
  return replace_file(folder_ / "server-ca.crt", join(config.client_trust, ""));
}

}  // namespace etcdop::launcher
