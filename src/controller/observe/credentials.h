#pragma once

#include <string>

#include "controller/observe/secret.h"
#include "pki/certificate.h"
#include "plan/model/secrets.h"

// Checks the TLS Secrets that members mount, before any member is given them.
namespace etcdop::controller {

// A TLS Secret's content, under the legacy operator's key names or cert-manager's.
struct TlsFiles {
  pki::KeyPair pair;
  std::string ca;
  std::string ca_source;  // for messages
};
// `extra_ca` is the bundle from a ConfigMap, with which the Secret needs none of its own.
Result<TlsFiles> tls_files_in(const Secret& secret, plan::TlsRole role, const std::string& extra_ca);

// `verifier` holds the CAs of the side that will check this certificate, and `host` is a member's.
plan::Credential check_credential(plan::TlsRole role, const std::string& secret, const Result<TlsFiles>& files,
                                  const Result<TlsFiles>& verifier, const std::string& host, Time now);

}  // namespace etcdop::controller
