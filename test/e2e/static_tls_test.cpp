// Certificates that the user supplies.

#include <gmock/gmock.h>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/certificates.h"

namespace etcdop::e2e {
namespace {

class StaticTls : public OperatorTest {
 protected:
  // The names that coreos/etcd-operator's manual asks for.
  [[nodiscard]] Names peer_names() const {
    const std::string wildcard = "*.given." + ns.name() + ".svc";
    return {wildcard, wildcard + "." + sandbox_setting("SANDBOX_DOMAIN")};
  }
  [[nodiscard]] Names server_names() const {
    return {"*.given." + ns.name() + ".svc", "given-client." + ns.name() + ".svc", "localhost"};
  }

  // With the legacy operator's keys, such as peer.crt, peer.key and peer-ca.crt.
  void put(const std::string& name, const Leaf& leaf) const {
    put_secret(ns, name,
               {{name + ".crt", leaf.certificate}, {name + ".key", leaf.key}, {name + "-ca.crt", ca.certificate()}});
  }

  void wait_until_served(const Leaf& leaf) const {
    eventually("every member serves the new certificate", [&] {
      return std::ranges::all_of(cluster.pods(), [&](const Object& pod) {
        return certificate_served(pod, 2379) == fingerprints(leaf.certificate).front();
      });
    });
  }

  const std::string secrets = "member: {peerSecret: peer, serverSecret: server}, operatorSecret: etcd-client";
  const Authority ca;
  const Cluster cluster{ns, "given", {.tls_secret = "etcd-client"}};
};

Leaf with_crlf(const Leaf& leaf) {
  return {join(split(leaf.certificate, '\n'), "\r\n"), join(split(leaf.key, '\n'), "\r\n")};
}

Leaf with_blank_line(const Leaf& leaf) { return {leaf.certificate + "\n", leaf.key + "\n"}; }

TEST_F(StaticTls, LegacyWildcardsWorkOnEtcd32) {
  step("Secrets that do not exist yet are waited for");
  cluster.apply("{size: 3, version: 3.2.17, tls: {static: {" + secrets + "}}}");
  cluster.wait_for("CertificatesValid", "False/SecretMissing");
  put("peer", with_crlf(ca.issue(peer_names())));
  put("server", with_blank_line(ca.issue(server_names())));
  put("etcd-client", with_crlf(ca.issue({})));
  cluster.wait_until_settled();
  const Writer writer(cluster);

  ns.kubectl("delete pod " + cluster.leader().name());
  cluster.wait_until_settled();
  writer.verify();
}

TEST_F(StaticTls, ClientTlsAloneLeavesNoPortOpen) {
  put("server", ca.issue(server_names()));
  put("etcd-client", ca.issue({}));
  const std::string spec = "{size: 2, TLS: {static: {member: {serverSecret: server}, operatorSecret: etcd-client}}}";
  const auto expect_closed_by = [&](const std::string& secret) {
    cluster.apply(spec);
    cluster.wait_until_settled();
    Writer(cluster).verify();
    EXPECT_EQ(open_ports(cluster), "");
    EXPECT_THAT(cluster.pods().front()["spec.volumes"],
                testing::HasSubstr(R"("member-peer-tls","secret":{"defaultMode":420,"secretName":")" + secret));
  };
  expect_closed_by("given-auto-peer");
  EXPECT_FALSE(ns.get(kube::kSecrets, "given-auto-server"));

  step("Under a Role that cannot write Secrets, the server's certificate stands in");
  ns.kubectl("delete etcdcluster given --cascade=foreground");
  run("kubectl -n " + ns.name() + " get role etcd-operator -o json | jq " +
      shell_word(R"((.rules[] | select(.resources == ["secrets"]) | .verbs) = ["get"])") + " | kubectl replace -f -");
  expect_closed_by("server");
  const Names processes = cluster.processes();
  ns.stop_operator();
  ns.start_operator();
  cluster.patch("{size: 3}");
  cluster.wait_until_settled();
  EXPECT_THAT(processes, testing::IsSubsetOf(cluster.processes()));
}

TEST_F(StaticTls, AreCheckedFollowedAndTradedForAuto) {
  const Leaf server = ca.issue(server_names());
  put("peer", with_blank_line(ca.issue(peer_names())));
  put("server", with_crlf(server));
  put("etcd-client", ca.issue({}));
  cluster.apply("{size: 3, pod: {" + kPvc + "}, TLS: {static: {" + secrets + "}}}");
  cluster.wait_until_settled();
  const Cluster automatic(ns, "given", {.tls_secret = "given-client-tls"});
  const auto by_turns = [this, automatic, given = false]() mutable {
    given = !given;
    return (given ? cluster : automatic).service_target();
  };
  const Writer writer(cluster, {.route = by_turns});
  const Names processes = cluster.processes();

  step("Bad certificates are reported, and never reach a member");
  const Leaf misnamed = ca.issue({"etcd.example.com"});
  put("server", misnamed);
  cluster.wait_for("CertificatesValid", "False/CertificateUnusable", "given." + ns.name() + ".svc");
  put("server", {server.certificate, misnamed.key});
  cluster.wait_for("CertificatesValid", "False/CertificateUnusable", "key");
  wait_until_served(server);
  writer.wait_for_writes();

  step("A renewed one is followed, under cert-manager's keys too, and its near expiry is announced");
  const Leaf renewed = ca.issue(server_names(), 10);
  put_secret(ns, "server", {{"tls.crt", renewed.certificate}, {"tls.key", renewed.key}, {"ca.crt", ca.certificate()}});
  wait_until_served(renewed);
  cluster.wait_for("CertificatesExpiring", "True");
  EXPECT_EQ(cluster.processes(), processes);

  cluster.patch("{TLS: {static: null, auto: {}}}");
  automatic.wait_until_settled();
  writer.verify(automatic);

  step("And back, with the CA in a ConfigMap");
  ns.kubectl("create configmap trust --from-file bundle.pem=/dev/stdin", ca.certificate());
  put_secret(ns, "server", {{"tls.crt", server.certificate}, {"tls.key", server.key}});
  cluster.patch("{TLS: {auto: null, static: {caConfigMap: {name: trust, key: bundle.pem}, " + secrets + "}}}");
  cluster.wait_until_settled();
  writer.verify();
}

}  // namespace
}  // namespace etcdop::e2e
