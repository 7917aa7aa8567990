#include "plan/tls/cert_manager.h"

#include "base/json.h"
#include "base/text.h"
#include "plan/model/names.h"
#include "plan/model/tls_secrets.h"
#include "plan/tls/host_names.h"

namespace etcdop::plan {
namespace {

constexpr Duration kTimeToIssue = 30s;

// None has a common name, which etcd's auth would take for a user's.
Json certificate_spec(const View& view, const std::string& name) {
  const api::CertManagerTls& tls = *view.spec.tls.cert_manager;
  Json spec{{"secretName", name},
            {"issuerRef", tls.issuer},
            {"privateKey", {{"rotationPolicy", "Always"}}},
            {"usages", {"digital signature", "key encipherment", "client auth"}}};
  if (tls.validity) spec["duration"] = std::to_string(*tls.validity / 1s) + "s";
  if (const api::Metadata& common = view.spec.common; common != api::Metadata{})
    spec["secretTemplate"] = {{"labels", common.labels}, {"annotations", common.annotations}};
  if (name != named_secrets(view.observed.name, view.spec).server_secret) {
    // cert-manager wants a name of some kind.
    spec["dnsNames"].push_back(name + "." + view.observed.namespace_name + ".svc");
    return spec;
  }
  spec["usages"].push_back("server auth");
  for (const std::string& host : server_names(view, tls.extra_names)) {
    const bool is_address = host.contains(':') || host.find_first_not_of("0123456789.") == std::string::npos;
    spec[is_address ? "ipAddresses" : "dnsNames"].push_back(host);
  }
  return spec;
}

}  // namespace

std::vector<std::string> certificate_names(const std::string& cluster, const api::ClusterSpec& spec) {
  if (!spec.tls.cert_manager) return {};
  const api::StaticTls secrets = named_secrets(cluster, spec);
  return {secrets.server_secret, secrets.operator_secret, managed_client_secret_name(cluster)};
}

void sync_certificates(const View& view, std::vector<Step>& steps) {
  for (const std::string& name : certificate_names(view.observed.name, view.spec)) {
    const ManagedCertificate* present = named(view.observed.certificates, name);
    if (present == nullptr || present->owner != Owner::Us) continue;
    std::string spec = to_text(certificate_spec(view, name));
    if (present->spec_hash != to_hex(stable_hash(spec)))
      steps.push_back({ApplyCertificate{name, std::move(spec), !present->uid.empty()}, "applying Certificate " + name});
  }
}

std::optional<Condition> awaited_from_cert_manager(const View& view, const std::string& secret) {
  const ManagedCertificate* certificate = named(view.observed.certificates, secret);
  if (certificate == nullptr) return std::nullopt;
  const std::string waiting = "waiting for cert-manager to write Secret " + secret;
  if (certificate->uid.empty() || view.now - certificate->created < kTimeToIssue)
    return Condition{Type::CertificatesValid, false, Reason::Creating, waiting};
  const std::string cause = certificate->problem.empty() ? "it has not taken up its Certificate" : certificate->problem;
  return Condition{Type::CertificatesValid, false, Reason::NotIssued, waiting + ": " + cause};
}

}  // namespace etcdop::plan
