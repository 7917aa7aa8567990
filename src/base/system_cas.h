#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>

namespace etcdop {

// The file of CAs that this machine trusts, or "". libcurl's own default is a path on the machine that built it.
inline std::string system_ca_file() {
  for (const char* path : {static_cast<const char*>(std::getenv("SSL_CERT_FILE")), "/etc/ssl/certs/ca-certificates.crt",
                           "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (path != nullptr && access(path, R_OK) == 0) return path;
  }
  return "";
}

}  // namespace etcdop
