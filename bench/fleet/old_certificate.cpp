#include "fleet/old_certificate.h"

#include "base/json.h"
#include "e2e/harness/object.h"
#include "e2e/harness/wait.h"
#include "pki/certificate.h"
#include "pki/encoding.h"

namespace etcdop::bench {

void backdate_client_certificate(const kube::Client& kube, const std::string& ns, const std::string& cluster,
                                 Duration age, Duration validity) {
  constexpr char kMark[] = "etcd.database.coreos.com/issued";
  const e2e::Object authority(e2e::must(kube.get(kube::kSecrets, ns, cluster + "-auto-ca")));
  const e2e::Object secret(e2e::must(kube.get(kube::kSecrets, ns, cluster + "-client-tls")));
  const Time issued = wall_time() - age;
  const pki::KeyPair pair =
      e2e::must(pki::issue({authority.secret("client.crt"), authority.secret("client.key")},
                           {.for_clients = true, .not_before = issued, .not_after = issued + validity}));
  Json mark = Json::parse(secret.annotation(kMark));
  mark["content"] = pki::sha256_hex(pair.certificate + pair.key + secret.secret("ca.crt")).substr(0, 16);
  e2e::must(kube.patch(kube::kSecrets, ns, secret.name(),
                       {{"metadata", {{"annotations", {{kMark, to_text(mark)}}}}},
                        {"stringData", {{"tls.crt", pair.certificate}, {"tls.key", pair.key}}}}));
}

}  // namespace etcdop::bench
