// Pods as a platform wants them: overrides, common metadata, injected sidecars and evictions.

#include <gmock/gmock.h>

#include <format>

#include "base/json.h"
#include "e2e/backed_up.h"
#include "e2e/harness/writer.h"
#include "pki/certificate.h"
#include "pki/encoding.h"
#include "unit/server/fake_api_server.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;
using Platform = BackedUpTest;

// It runs until its pod is deleted.
Json sidecar(const std::string& name) {
  return {{"name", name},
          {"image", "busybox:1.28.0-glibc"},
          {"command", {"sh", "-c", "trap exit TERM; sleep 100000 & wait"}},
          {"securityContext", {{"allowPrivilegeEscalation", false}, {"capabilities", {{"drop", {"ALL"}}}}}}};
}

// As a service mesh does, it puts a container of its own first in each pod that has its annotation.
class Injector {
 public:
  explicit Injector(const Namespace& ns) : name_(ns.name()) {
    ns.apply(std::format(R"({{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
        metadata: {{name: {0}}}, webhooks: [{{name: mesh.test.invalid, admissionReviewVersions: [v1], sideEffects: None,
          clientConfig: {{url: "https://127.0.0.1:{1}/", caBundle: {2}}},
          namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {0}}}}},
          rules: [{{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}}]}}]}})",
                         name_, server_.port(), pki::base64_encode(ca_.certificate)));
    eventually("the webhook is called", [&] {
      (void)ns.try_kubectl("run probe --image busybox --dry-run=server");
      return !server_.requests().empty();
    });
  }
  Injector(const Injector&) = delete;
  ~Injector() {
    std::ignore = kubernetes().remove({"admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"}, "", name_);
  }

  [[nodiscard]] bool has_injected(const std::string& into) const {
    return std::ranges::any_of(server_.requests(),
                               [&](const kube::Received& one) { return asks(one) && one.body.contains(into); });
  }

 private:
  static bool asks(const kube::Received& review) {
    return at(Json::parse(review.body), {"request", "object", "metadata", "annotations"}).contains("mesh.test/inject");
  }
  static kube::Reply review(const kube::Received& request) {
    Json review = Json::parse(request.body);
    Json& response = review["response"] = {{"uid", review["request"]["uid"]}, {"allowed", true}};
    const Json patch = Json::array({{{"op", "add"}, {"path", "/spec/containers/0"}, {"value", sidecar("proxy")}}});
    if (asks(request)) response.update({{"patchType", "JSONPatch"}, {"patch", pki::base64_encode(to_text(patch))}});
    review.erase("request");
    return {.body = to_text(review)};
  }

  const std::string name_;
  const Time now_ = wall_time();
  const pki::KeyPair ca_ = must(pki::make_ca("mesh", now_ - 1h, now_ + 1h));
  const pki::KeyPair identity_ = must(pki::issue(
      ca_, {.ip_addresses = {"127.0.0.1"}, .for_servers = true, .not_before = now_ - 1h, .not_after = now_ + 1h}));
  const kube::FakeServer server_{review, &identity_};
};

TEST_F(Platform, AClusterOfOneBesideAnInjectedSidecarIsUpgradedAndRestored) {
  const Injector mesh(ns);
  const Cluster cluster =
      create("db", "{size: 1, version: 3.5.16, pod: {annotations: {mesh.test/inject: 'yes'}, " + kPvc + "}}");
  EXPECT_EQ(cluster.pods().at(0)["spec.containers.0.name"], "proxy");
  Writer writer(cluster);
  cluster.patch("{version: 3.5.37}");
  cluster.wait_until_settled();
  EXPECT_TRUE(mesh.has_injected("db-trial"));
  writer.verify();
  writer.stop();

  apply_backup(ns, "log", backup("continuous: true"));
  wait_until_backed_up(ns, "log", cluster.revision());
  const std::int64_t wanted = write_key(cluster, "wanted");
  wait_until_backed_up(ns, "log", write_key(cluster, "a mistake"));

  step("A suspended backup stores nothing more, and restores all the same");
  apply_backup(ns, "log", backup("continuous: true") + ", suspend: true");
  eventually("it is suspended", [&] { return ns.get(kBackups, "log")["status.phase"] == "Suspended"; });
  EXPECT_EQ(ns.get(kBackups, "log").condition("Streaming")["reason"], "Suspended");
  apply_restore(ns, "back", std::format("etcdCluster: {{name: db}}, backup: {{name: log}}, toRevision: {}", wanted));
  wait_for_success(ns, kRestores, "back");
  cluster.wait_until_settled();
  EXPECT_TRUE(mesh.has_injected("back-scratch-"));
  EXPECT_EQ(value_of(cluster, "key"), "wanted");
  writer.verify();
  apply_backup(ns, "log", backup("continuous: true"));
  wait_until_backed_up(ns, "log", write_key(cluster, "later"));
}

TEST_F(Platform, OverridesAndCommonMetadataReachTheMembers) {
  ns.kubectl("create configmap tuning --from-literal ETCD_ELECTION_TIMEOUT=1500");
  Json reader = sidecar("reader");
  reader["volumeMounts"] = Json::parse(R"([{"name": "etcd-data", "mountPath": "/data", "readOnly": true}])");
  const Cluster cluster = create("db",
                                 std::format(R"({{size: 3, TLS: {{auto: {{}}}}, networkPolicy: {{enabled: true}},
      commonMetadata: {{labels: {{team: a, tier: data}}, annotations: {{owner: a}}}}, etcd: {{extraArgs: [--max-txn-ops=2]}},
      pod: {{labels: {{tier: own}}, {}, overrides: {{containers: [{}, {{name: etcd, envFrom: [configMapRef: {{name: tuning}}]}}]}}}}}})",
                                             kPvc, to_text(reader)),
                                 {"db-client-tls"});
  const Writer writer(cluster);
  const Object pod = cluster.leader();
  EXPECT_THAT(ns.kubectl("exec " + pod.name() + " --container reader -- ls /data"), HasSubstr("data"));
  EXPECT_THAT(ns.log(pod.name(), "container=etcd"), HasSubstr("ETCD_ELECTION_TIMEOUT"));
  const auto put = etcd::Operation::put;
  EXPECT_TRUE(failed_with(cluster.client().commit({put("a", "", 0), put("b", "", 0), put("c", "", 0)}), Code::Invalid));
  EXPECT_THAT(run("curl --silent --globoff http://" + host_and_port(pod["status.podIP"], 2381) + "/metrics"),
              HasSubstr("\netcd_server_has_leader 1"));
  EXPECT_EQ(open_ports(cluster), "");
  EXPECT_EQ(pod.label("tier"), "own");
  EXPECT_EQ(pod.annotation("cluster-autoscaler.kubernetes.io/safe-to-evict"), "true");
  EXPECT_THAT(pod["spec.nodeSelector"], HasSubstr("amd64"));

  const auto count = [&](const std::string& labels) {
    return split(run("kubectl get pods,pvc,services,pdb,networkpolicies,secrets --output name --namespace " +
                     ns.name() + " --selector etcd_cluster=db" + labels),
                 '\n')
        .size();
  };
  const std::size_t all = count("");
  EXPECT_EQ(all, 15);
  EXPECT_EQ(count(",team=a"), all);
  const Names processes = cluster.processes();
  cluster.patch("{commonMetadata: {labels: {team: b, tier: null}, annotations: null}}");
  cluster.wait_until_settled();
  EXPECT_EQ(count(",team=b"), all);
  EXPECT_EQ(count(",tier"), 3);
  EXPECT_EQ(cluster.pvcs().at(0).annotation("owner"), "");
  EXPECT_EQ(cluster.processes(), processes);

  step("A sidecar that cannot start stops the rollout at the first member");
  reader["image"] = "localhost:1/missing";
  cluster.patch("{pod: {overrides: {containers: [" + to_text(reader) + "]}}}");
  const auto untouched = [&] {
    return std::ranges::count_if(cluster.processes(),
                                 [&](const std::string& one) { return std::ranges::contains(processes, one); });
  };
  eventually("the status names it", [&] {
    require(cluster.object()["status.message"].contains("localhost:1/missing"), cluster.object()["status.message"]);
    return true;
  });
  throughout(3s, "the others are left running", [&] { return untouched() == 2; });
  cluster.patch("{pod: {overrides: null}}");
  cluster.wait_until_settled();
  writer.verify();
}

TEST_F(Platform, ASidecarThatNeverStartsIsNamedAndAnEditHealsIt) {
  Json broken = sidecar("reader");
  broken["image"] = "localhost:1/missing";
  const std::string overrides = "overrides: {containers: [" + to_text(broken) + "]}";
  const auto mend = [](const Cluster& cluster) {
    eventually("the status names the sidecar", [&] {
      const Object object = cluster.object();
      require(object["status.nextStep"].contains("container reader"), object["status.message"]);
      return true;
    });
    cluster.patch("{pod: {overrides: null}}");
    cluster.wait_until_settled();
  };
  const Cluster kept(ns, "kept");
  const Cluster fleeting(ns, "fleeting");
  kept.apply("{size: 3, pod: {" + kPvc + ", " + overrides + "}}");
  fleeting.apply("{size: 2, pod: {emptyDir: {}, " + overrides + "}}");
  for (const Cluster* cluster : {&kept, &fleeting}) {
    cluster->wait_for("Available", "False/Waiting", "sidecar");
    mend(*cluster);
  }

  step("Without PVCs it is the replacement that is stuck");
  const Writer writer(fleeting);
  fleeting.patch("{pod: {" + overrides + "}}");
  mend(fleeting);
  writer.verify();
}

TEST_F(Platform, AReadinessGateThatStaysShutIsNamedAndAnEditHealsIt) {
  const Cluster cluster(ns, "db");
  cluster.apply("{size: 1, pod: {" + kPvc + ", overrides: {readinessGates: [{conditionType: example.com/balanced}]}}}");
  cluster.wait_for("Available", "False/Waiting", "readiness gate");
  eventually("the status names the gate",
             [&] { return cluster.object()["status.nextStep"].contains("readiness gate example.com/balanced"); });
  cluster.patch("{pod: {overrides: null}}");
  cluster.wait_until_settled();
  write_key(cluster, "served");
  EXPECT_EQ(value_of(cluster, "key"), "served");
}

TEST_F(Platform, ASoleMemberThatIsDownBlocksNoDrainAndTakesNoUnsafeVariable) {
  ns.kubectl("create configmap tuning");
  const Cluster cluster =
      create("db", "{size: 1, pod: {" + kPvc +
                       ", overrides: {containers: [{name: etcd, envFrom: [configMapRef: {name: tuning}]}]}}}");
  const Writer writer(cluster);
  const std::string name = cluster.pods().at(0).name();
  ns.kubectl(R"(patch configmap tuning --patch '{"data": {"ETCD_FORCE_NEW_CLUSTER": "true"}}')");
  ns.kubectl("delete pod " + name);
  eventually("the status names the variable",
             [&] { return cluster.object()["status.message"].contains("ETCD_FORCE_NEW_CLUSTER"); });

  ns.kubectl(R"(patch configmap tuning --patch '{"data": null}')");
  const Object pod = cluster.pods().at(0);
  ASSERT_FALSE(pod.ready());
  must(kubernetes().send(
      {"POST", kube::kPods.path(ns.name(), name) + "/eviction",
       to_text({{"apiVersion", "policy/v1"}, {"kind", "Eviction"}, {"metadata", {{"name", name}}}})}));
  cluster.wait_until_settled();
  writer.verify();
}

}  // namespace
}  // namespace etcdop::e2e
