// Certificates that the operator issues, their rotation, and etcd's auth.

#include <gmock/gmock.h>

#include <set>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/guest_api_server.h"
#include "e2e/harness/certificates.h"
#include "pki/certificate.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;
using testing::Not;

using AutoTls = OperatorTest;
using Rotation = OperatorTest;

// Runs etcdctl in a pod that mounts the client Secret, as an application would, and returns what it printed.
std::string etcdctl_in_a_pod(const Cluster& cluster, const std::string& arguments) {
  const Namespace& ns = cluster.ns();
  ns.apply(R"(
apiVersion: v1
kind: Pod
metadata: {name: application}
spec:
  restartPolicy: OnFailure
  securityContext: {runAsNonRoot: true, runAsUser: 1234, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: tls, secret: {secretName: )" +
           cluster.name() + R"(-client-tls}}]
  containers:
    - name: etcdctl
      image: quay.io/coreos/etcd:v3.5.16
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: tls, mountPath: /tls}]
      command: [etcdctl, --cacert=/tls/ca.crt, --cert=/tls/tls.crt, --key=/tls/tls.key,
                "--endpoints=https://)" +
           cluster.name() + R"(-client:2379", )" + arguments + "]");
  eventually("etcdctl succeeds", [&] { return ns.get(kube::kPods, "application")["status.phase"] == "Succeeded"; });
  return ns.log("application");
}

// Whether the port answers a request for /version. What the server presents is not the question here.
bool answers(const Object& pod, int port, const std::string& scheme, const Object& secret = {}) {
  const Folder folder;
  const std::string identity = secret ? " --cert " + folder.write("crt", secret.secret("tls.crt")) + " --key " +
                                            folder.write("key", secret.secret("tls.key"))
                                      : "";
  const std::string url = scheme + "://" + host_and_port(pod["status.podIP"], port) + "/version";
  return attempt("curl --silent --globoff --http1.1 --insecure --max-time 30 " + url + identity)
      .out.contains("etcdserver");
}

void expect_keys_kept_private(const Cluster& cluster) {
  const Namespace& ns = cluster.ns();
  const Object pod = cluster.pods().front();
  EXPECT_THAT(pod["spec"], Not(HasSubstr(cluster.name() + "-auto-ca")));
  for (const char* part : {"-auto-peer", "-auto-server", "-auto-operator", "-client-tls"}) {
    const Object secret = ns.get(kube::kSecrets, cluster.name() + part);
    const std::string ca = secret.secret("ca.crt");
    EXPECT_THAT(ca, HasSubstr("CERTIFICATE"));
    for (const Object& value : secret.items("data"))
      EXPECT_FALSE(pki::check_key({ca, must(pki::base64_decode(value[""]))})) << part << " holds the CA's key";
  }
  for (const std::string& text :
       {cluster.object()[""], pod[""], ns.log(pod.name(), "container=etcd"), ns.log(ns.leading_operator().name())}) {
    EXPECT_THAT(text, Not(HasSubstr("PRIVATE KEY")));
  }
}

TEST_F(AutoTls, ServesItsClientsAndRefusesAllOthers) {
  const Cluster stranger(ns, "stranger", {.tls_secret = "stranger-client-tls"});
  stranger.apply("{size: 1, TLS: {auto: {}}}");
  const std::string spec = "{size: 3, pod: {" + kPvc + R"(}, TLS: {auto: {extraSANs: [etcd.example.com]}},
      service: {type: NodePort}, advertiseClientURLs: ["https://outside.example.com:32379"]})";
  const Cluster cluster = create("secure", spec, {.tls_secret = "secure-client-tls"});
  stranger.wait_until_settled();
  const Writer writer(cluster);

  must(cluster.client().put("greeting", "hello"));
  EXPECT_EQ(etcdctl_in_a_pod(cluster, "get, greeting"), "greeting\nhello\n");

  const Object pod = cluster.follower();
  const Object own = ns.get(kube::kSecrets, "secure-client-tls");
  EXPECT_TRUE(answers(pod, 2379, "https", own));
  EXPECT_TRUE(answers(pod, 2380, "https", ns.get(kube::kSecrets, "secure-auto-peer")));
  EXPECT_FALSE(answers(pod, 2380, "https", own)) << "a client could pose as a peer, and get around etcd's auth";
  for (const int port : {2379, 2380}) {
    SCOPED_TRACE(port);
    EXPECT_FALSE(answers(pod, port, "http"));
    EXPECT_FALSE(answers(pod, port, "https"));
    EXPECT_FALSE(answers(pod, port, "https", ns.get(kube::kSecrets, "stranger-auto-peer")));
    EXPECT_FALSE(answers(pod, port, "https", ns.get(kube::kSecrets, "stranger-client-tls")));
  }
  stranger.remove();
  expect_keys_kept_private(cluster);

  step("A client outside Kubernetes comes through a node's port, under any of the cluster's names");
  etcd::Target outside = cluster.service_target();
  outside.address = pod["status.hostIP"];
  outside.port = std::stoi(ns.get(kube::kServices, "secure-client")["spec.ports.0.nodePort"]);
  for (const std::string& host : Names{"etcd.example.com", "outside.example.com",
                                       "secure-client." + ns.name() + ".svc." + sandbox_setting("SANDBOX_DOMAIN")}) {
    outside.tls->server_name = host;
    eventually(host + " is served", [&] { return must(etcd::Pool().client(outside).status()).leader != 0; });
  }

  const std::string metrics =
      "curl --silent --globoff http://" + host_and_port(ns.leading_operator()["status.podIP"], 8080) + "/metrics";
  EXPECT_THAT(run(metrics), HasSubstr(R"(etcd_operator_certificate_expiry_timestamp_seconds{cluster="secure")"));

  step("The CA outlives the cluster, as its PVCs do");
  cluster.remove();
  cluster.wait_until_no_pods();
  cluster.apply(spec);
  cluster.wait_until_settled();
  writer.verify();
  EXPECT_EQ(ns.get(kube::kSecrets, "secure-client-tls").secret("ca.crt"), own.secret("ca.crt"));
}

TEST_F(AutoTls, WithAuthCarriesAnApiServerThroughHealResizeAndUpgrade) {
  put_secret(ns, "root", {{"password", "first"}});
  const Cluster cluster = create("store", R"({size: 3, version: 3.4.23, auth: {rootSecret: root},
      TLS: {auto: {clients: [{secretName: apiserver-tls, commonName: apiserver}]}}})",
                                 {.tls_secret = "store-client-tls", .root_secret = "root"});
  const Writer writer(cluster);
  const Cluster as_apiserver(ns, "store", {.tls_secret = "apiserver-tls"});
  EXPECT_TRUE(failed_with(as_apiserver.client(cluster.leader()).put("/registry/probe", ""), Code::Forbidden));

  const etcd::Client root = cluster.client(cluster.leader());
  must(root.add_user({"apiserver", "unused"}));
  must(root.grant_role("apiserver", "root"));
  GuestApiServer guest(cluster, ns.get(kube::kSecrets, "apiserver-tls"));
  const auto reach_spec = [&] {
    cluster.wait_until_settled();
    guest.expect_working();
    writer.verify();
  };
  reach_spec();

  ns.kubectl("delete pod " + cluster.leader().name());
  reach_spec();
  cluster.patch("{version: 3.5.16}");
  const std::string question = cluster.wait_for("Upgrading", "True/AwaitingApproval")["message"];
  run(question.substr(question.find("kubectl")));
  reach_spec();

  step("A changed password is followed");
  etcd::Target with_old_password = cluster.service_target();
  put_secret(ns, "root", {{"password", "second"}});
  eventually("the new password works", [&] { return cluster.client().check_login().has_value(); });
  EXPECT_TRUE(failed_with(etcd::Pool().client(with_old_password, 30s).check_login(), Code::Unauthenticated));
  cluster.patch("{size: 4}");
  reach_spec();
  cluster.patch("{size: 3}");
  reach_spec();
}

TEST_F(AutoTls, ARefusedLoginIsReportedAndKillsNoMember) {
  put_secret(ns, "root", {{"password", "known"}});
  const Cluster cluster =
      create("locked", "{size: 3, auth: {rootSecret: root}, recovery: {afterSeconds: 1}}", {.root_secret = "root"});
  const Names processes = cluster.processes();
  const Object leader = cluster.leader();
  EXPECT_TRUE(failed_with(Cluster(ns, "locked").client(leader).put("key", ""), Code::Unauthenticated));

  must(cluster.client(leader).change_password({"root", "changed-by-hand"}));
  cluster.wait_for("AuthReady", "False/LoginRefused");
  throughout(5s, "no member is touched", [&] { return cluster.processes() == processes; });
  EXPECT_EQ(cluster.object().condition("Available")["status"], "True");

  put_secret(ns, "root", {{"password", "changed-by-hand"}});
  cluster.wait_for("AuthReady", "True");
  cluster.wait_until_settled();
}

Names cas_trusted(const Cluster& cluster) {
  return fingerprints(cluster.ns().get(kube::kSecrets, cluster.name() + "-client-tls").secret("ca.crt"));
}

TEST_F(Rotation, OfLeavesAndTheCaAfterASwitchFromPlaintext) {
  const Cluster plain = create("turning", "{size: 3, pod: {" + kPvc + "}}");
  const Cluster cluster(ns, "turning", {.tls_secret = "turning-client-tls"});
  const std::uint64_t id = plain.id();
  // During the switch either may be what a member speaks.
  const auto by_turns = [plain, cluster, secure = true]() mutable {
    secure = !secure;
    return (secure ? cluster : plain).service_target();
  };
  const Writer writer(plain, {.route = by_turns});

  plain.patch("{TLS: {auto: {}}}");
  cluster.wait_until_settled();
  writer.verify(cluster);
  EXPECT_FALSE(plain.client(cluster.leader()).status());
  const std::string first_ca = cas_trusted(cluster).front();

  const Names processes = cluster.processes();
  const Object member = cluster.follower();
  std::set<std::string> leaves{certificate_served(member, 2379)};
  cluster.patch("{TLS: {auto: {validity: 2m}}}");
  eventually("a short-lived leaf is served, and then its renewal", [&] {
    leaves.insert(certificate_served(member, 2379));
    return leaves.size() == 3;
  });
  writer.verify(cluster);
  EXPECT_EQ(cluster.processes(), processes);

  // The rotation starts when the CA is two thirds of this old, and must end before the next CA is as old as this.
  cluster.patch("{TLS: {auto: {validity: 5m, caValidity: 5m, caRotation: Manual}}}");
  eventually("clients are given both CAs", [&] { return cas_trusted(cluster).size() == 2; }, 5min);
  const std::string message = cluster.wait_for("RotatingCA", "True/AwaitingApproval", "kubectl")["message"];
  EXPECT_THAT(cas_trusted(cluster), testing::AllOf(testing::SizeIs(2), testing::Contains(first_ca)));
  writer.verify(cluster);
  run(message.substr(message.find("kubectl")));
  eventually("the first CA is dropped", [&] { return !std::ranges::contains(cas_trusted(cluster), first_ca); });
  cluster.wait_until_settled();
  writer.verify(cluster);
  EXPECT_EQ(cluster.id(), id);
}

TEST_F(Rotation, RecoversAfterEverythingExpiredWhileTheOperatorWasAway) {
  const Cluster cluster =
      create("lapsed", "{size: 3, TLS: {auto: {validity: 1m, caValidity: 2m}}}", {.tls_secret = "lapsed-client-tls"});
  const Writer writer(cluster, {.interval = 500ms});
  ns.stop_operator();
  Time expiry;
  for (const auto& ca : must(pki::parse_certificates(ns.get(kube::kSecrets, "lapsed-client-tls").secret("ca.crt"))))
    expiry = std::max(expiry, ca.not_after);
  eventually("the CA has expired", [&] { return wall_time() > expiry + 1s; });
  EXPECT_FALSE(etcd::Pool().client(cluster.service_target()).status());

  // Longer validities, or the next rotation would be under way before the cluster could be seen at rest.
  cluster.patch("{TLS: {auto: {validity: 1h, caValidity: 2h}}}");
  ns.start_operator();
  cluster.wait_until_settled();
  writer.verify();
}

}  // namespace
}  // namespace etcdop::e2e
