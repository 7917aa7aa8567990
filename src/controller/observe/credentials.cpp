#include "controller/observe/credentials.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "pki/encoding.h"
#include "protocol/launcher.h"

namespace etcdop::controller {
namespace {

using plan::TlsRole;

constexpr std::array kKeyPrefixes{"peer", "server", "etcd-client"};

Result<> check_purpose(TlsRole role, const pki::Certificate& certificate, const std::string& host) {
  if (role != TlsRole::Operator && !certificate.for_servers)
    return fail(Code::Invalid, "the certificate lacks the usage serverAuth");
  if (role != TlsRole::Server && !certificate.for_clients)
    return fail(Code::Invalid, "the certificate lacks the usage clientAuth");
  if (role == TlsRole::Operator || pki::matches_host(certificate, host)) return {};
  const std::string has = certificate.dns_names.empty() ? "none" : join(certificate.dns_names, ", ");
  return fail(Code::Invalid,
              "the certificate lacks the name *" + host.substr(host.find('.')) + " (it has " + has + ")");
}

Result<> check(const TlsFiles& files, const Result<TlsFiles>& verifier, const std::string& host, Time now,
               plan::Credential& credential) {
  const auto cas = TRY(during("the CA bundle", pki::parse_certificates(files.ca)));
  for (const pki::Certificate& ca : cas) credential.cas.push_back(ca.pem);
  const auto chain = TRY(pki::parse_certificates(files.pair.certificate));
  const pki::Certificate& leaf = chain.front();
  credential.issued = leaf.not_before;
  credential.expiry = leaf.not_after;
  RETURN_IF_ERROR(pki::check_key(files.pair));
  RETURN_IF_ERROR(check_purpose(credential.role, leaf, host));
  if (now >= leaf.not_after) return fail(Code::Invalid, "the certificate expired at " + format_time(leaf.not_after));
  if (now < leaf.not_before)
    return fail(Code::Invalid, "the certificate is not valid before " + format_time(leaf.not_before));
  // A Secret that cannot be read is reported in its own right.
  const auto anchors = verifier.and_then([](const TlsFiles& other) { return pki::parse_certificates(other.ca); });
  if (!anchors) return {};
  RETURN_IF_ERROR(during("the certificate does not lead to a CA in " + verifier->ca_source,
                         pki::verify_chain(files.pair.certificate, verifier->ca, now)));
  const auto issuer = std::ranges::find_if(*anchors, [&](const pki::Certificate& ca) {
    return pki::verify_chain(files.pair.certificate, ca.pem, now).has_value();
  });
  for (const pki::Certificate& ca : *anchors) {
    if (issuer != anchors->end() && &ca != &*issuer) continue;
    credential.needs.push_back(ca.pem);
    credential.expiry = std::min(credential.expiry, ca.not_after);
  }
  return {};
}

}  // namespace

Result<TlsFiles> tls_files_in(const Secret& secret, TlsRole role, const std::string& extra_ca) {
  // The server's Secret may stand in for the peers'.
  const bool stands_in = role == TlsRole::Peer && secret.data.contains("server.crt") &&
                         !secret.data.contains("peer.crt") && !secret.data.contains("tls.crt");
  const std::string prefix = kKeyPrefixes.at(std::to_underlying(stands_in ? TlsRole::Server : role));
  std::vector<std::string> missing;
  const auto either = [&](const std::string& legacy, const std::string& standard, bool required) {
    std::string value = secret.value(secret.data.contains(legacy) ? legacy : standard);
    if (required && trim(value).empty()) missing.push_back(legacy + " (or " + standard + ")");
    return protocol::pem_file(value, "");
  };
  TlsFiles files{{either(prefix + ".crt", "tls.crt", true), either(prefix + ".key", "tls.key", true)},
                 either(prefix + "-ca.crt", "ca.crt", extra_ca.empty()) + protocol::pem_file(extra_ca, ""),
                 "Secret " + secret.name + (extra_ca.empty() ? "" : " or the ConfigMap")};
  if (missing.empty()) return files;
  return fail(Code::Invalid, "Secret " + secret.name + " lacks the key " + join(missing, " and "));
}

plan::Credential check_credential(TlsRole role, const std::string& secret, const Result<TlsFiles>& files,
                                  const Result<TlsFiles>& verifier, const std::string& host, Time now) {
  plan::Credential credential{.role = role, .secret = secret};
  if (!files) {
    credential.missing = files.error().code == Code::NotFound || files.error().code == Code::NotReady;
    credential.problem = files.error().message;
    return credential;
  }
  credential.hash = pki::sha256_hex(protocol::pem_file(files->pair.certificate, files->pair.key))
                        .substr(0, protocol::kApprovedDigits);
  const auto checked = check(*files, verifier, host, now, credential);
  if (!checked) credential.problem = checked.error().during("Secret " + secret).message;
  return credential;
}

}  // namespace etcdop::controller
