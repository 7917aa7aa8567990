#include "api/tls_policy.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

// Renewal starts with a third of the time left, and must reach the pods in that time.
constexpr Duration kLeastValidity = 1min;

bool is_address_or_host(const std::string& name) {
  in6_addr address{};
  return inet_pton(AF_INET6, name.c_str(), &address) == 1 ||
         is_dns_name(name.starts_with("*.") ? name.substr(2) : name);
}

StaticTls read_static(Reader given) {
  StaticTls tls{.operator_secret = given.name("operatorSecret")};
  Reader member = given.object("member");
  tls.peer_secret = member.name("peerSecret");
  tls.server_secret = member.name("serverSecret");
  if (tls.server_secret.empty() && !tls.operator_secret.empty())
    member.refuse("serverSecret", "is required beside operatorSecret: the two turn on client TLS together");
  else if (!tls.server_secret.empty() && tls.operator_secret.empty())
    given.refuse("operatorSecret", "is required beside member.serverSecret: the two turn on client TLS together");
  if (!given.raw("caConfigMap").is_null()) std::tie(tls.ca_config_map, tls.ca_key) = read_ca_config_map(given);
  return tls;
}

std::vector<ClientCertificate> read_clients(Reader& automatic) {
  std::vector<ClientCertificate> clients;
  for (const Json& element : automatic.list("clients")) {
    Reader client(element, automatic.path_of("clients[" + std::to_string(clients.size()) + "]"), automatic.findings());
    ClientCertificate wanted{client.name("secretName"), client.string("commonName")};
    if (wanted.secret.empty()) client.refuse("secretName", "is required");
    if (std::ranges::contains(clients, wanted.secret, &ClientCertificate::secret))
      client.refuse("secretName", "is used by another client");
    if (wanted.common_name.size() > 64) client.refuse("commonName", "may have at most 64 characters");
    clients.push_back(std::move(wanted));
  }
  return clients;
}

std::vector<std::string> read_extra_names(Reader& parent) {
  std::vector<std::string> names;
  for (const std::string& name : parent.strings("extraSANs")) {
    names.push_back(lower_case(name));
    if (!is_address_or_host(names.back()))
      parent.refuse("extraSANs", "\"" + name + "\" is neither a host name nor an IP address");
  }
  return names;
}

std::optional<CertManagerTls> read_cert_manager(Reader manager) {
  if (!manager.present()) return std::nullopt;
  CertManagerTls tls{.extra_names = read_extra_names(manager)};
  Reader issuer = manager.object("issuerRef");
  tls.issuer = {{"name", issuer.name("name")}, {"kind", issuer.string("kind")}, {"group", issuer.string("group")}};
  std::erase_if(tls.issuer, [](const auto& field) { return field.second.empty(); });
  if (!tls.issuer.contains("name")) issuer.refuse("name", "is required: an Issuer of cert-manager");
  tls.validity = manager.duration("validity");
  if (tls.validity && *tls.validity < 1h) manager.refuse("validity", "must be at least 1h, as cert-manager demands");
  if (!manager.raw("caConfigMap").is_null()) std::tie(tls.ca_config_map, tls.ca_key) = read_ca_config_map(manager);
  return tls;
}

std::optional<AutoTls> read_automatic(Reader automatic) {
  if (!automatic.present()) return std::nullopt;
  AutoTls tls{.extra_names = read_extra_names(automatic), .clients = read_clients(automatic)};
  tls.rsa = automatic.choice("keyAlgorithm", {"ECDSA", "RSA"}) == "RSA";
  tls.manual_ca_rotation = automatic.choice("caRotation", {"Automatic", "Manual"}) == "Manual";
  tls.ca_validity = automatic.duration("caValidity").value_or(tls.ca_validity);
  tls.validity = automatic.duration("validity").value_or(std::min(tls.validity, tls.ca_validity));
  if (tls.ca_validity < 2 * kLeastValidity) automatic.refuse("caValidity", "must be at least 2m");
  if (tls.validity < kLeastValidity) automatic.refuse("validity", "must be at least 1m");
  if (tls.validity > tls.ca_validity) automatic.refuse("validity", "cannot be longer than caValidity");
  return tls;
}

}  // namespace

TlsPolicy read_tls_policy(Reader tls) {
  TlsPolicy policy{read_static(tls.object("static")), read_automatic(tls.object("auto")),
                   read_cert_manager(tls.object("certManager"))};
  if (policy.cert_manager && (policy.automatic || policy.given != StaticTls{}))
    tls.refuse("certManager", "cannot be used beside auto or static; keep one");
  if (policy.automatic && policy.given != StaticTls{}) tls.refuse("auto", "cannot be used beside static; keep one");
  // YAML reads a bare `auto:` as null, and plaintext is the last thing its author wanted.
  if (tls.present() && policy == TlsPolicy{})
    tls.refuse("auto", "TLS names no certificates; write auto: {}, or for plaintext leave TLS out");
  policy.without_client_certificates = tls.choice("clientAuth", {"Required", "None"}) == "None" && policy.for_clients();
  return policy;
}

std::pair<std::string, std::string> read_ca_config_map(Reader& parent) {
  if (parent.raw("caConfigMap").is_string()) return {parent.name("caConfigMap"), "ca.crt"};
  Reader bundle = parent.object("caConfigMap");
  const std::string name = bundle.name("name");
  const std::string key = bundle.string("key");
  if (bundle.present() && name.empty()) bundle.refuse("name", "is required");
  return {name, key.empty() ? "ca.crt" : key};
}

std::string read_root_secret(Reader auth) {
  std::string name = auth.name("rootSecret");
  if (auth.present() && name.empty()) auth.refuse("rootSecret", "is required: a Secret with a password");
  return name;
}

}  // namespace etcdop::api
