#include "e2e/harness/certificates.h"

#include "base/json.h"
#include "base/text.h"
#include "e2e/harness/wait.h"
#include "pki/certificate.h"
#include "pki/encoding.h"

namespace etcdop::e2e {

Folder::Folder() : path_(run("mktemp --directory --tmpdir e2e.XXXXXX")) {}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& content) const {
  must(replace_file(path_ / name, content, 0600));
  return path_ / name;
}

Authority::Authority() {
  run("cd " + shell_word(folder_ / "") +
      "; openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=users-own-ca -keyout ca.key -out ca.crt");
}

std::string Authority::certificate() const { return must(read_file(folder_ / "ca.crt")); }

Leaf Authority::issue(const Names& hosts, int days) const {
  Names names;
  for (const std::string& host : hosts) names.push_back((pki::is_ip_address(host) ? "IP:" : "DNS:") + host);
  folder_.write("extensions", "extendedKeyUsage = serverAuth, clientAuth\n" +
                                  (hosts.empty() ? "" : "subjectAltName = " + join(names, ", ") + "\n"));
  run("cd " + shell_word(folder_ / "") +
      "; openssl req -newkey rsa:2048 -nodes -subj /O=etcd -keyout leaf.key |"
      " openssl x509 -req -CA ca.crt -CAkey ca.key -extfile extensions -out leaf.crt -days " +
      std::to_string(days));
  return {must(read_file(folder_ / "leaf.crt")), must(read_file(folder_ / "leaf.key"))};
}

void put_secret(const Namespace& ns, const std::string& name, const std::map<std::string, std::string>& data) {
  Json secret = {{"metadata", {{"name", name}}}};
  for (const auto& [key, value] : data) secret["data"][key] = pki::base64_encode(value);
  step("Secret " + name + " is written");
  must(ns.get(kube::kSecrets, name) ? kubernetes().replace(kube::kSecrets, ns.name(), name, secret)
                                    : kubernetes().create(kube::kSecrets, ns.name(), secret));
}

// The handshake fails for lack of a client certificate, but only after the server has shown its own.
std::string certificate_served(const Object& pod, int port) {
  const std::string address = shell_word(host_and_port(pod["status.podIP"], port));
  return fingerprints(attempt("timeout 10 openssl s_client -servername " + pod.name() + " -connect " + address).out)
      .front();
}

Names fingerprints(const std::string& pem) {
  Names found;
  for (const pki::Certificate& certificate : must(pki::parse_certificates(pem)))
    found.push_back(certificate.fingerprint);
  return found;
}

}  // namespace etcdop::e2e
