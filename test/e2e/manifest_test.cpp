// What people really send: mistakes, odd spellings and exports. And what they do to the operator's objects.

#include <gmock/gmock.h>

#include <ranges>

#include "base/text.h"
#include "e2e/fixture.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

using Manifests = OperatorTest;
using Resources = OperatorTest;

// Either kubectl prints the cause, or status and an event do.
void expect_refused(const Cluster& cluster, const Outcome& sent, const std::string& cause) {
  if (!sent.ok) {
    EXPECT_THAT(sent.errors, HasSubstr(cause));
    return;
  }
  cluster.wait_for("Valid", "False/InvalidSpec", cause);
  cluster.ns().wait_for_event(cluster.name(), "InvalidSpec", cause);
}

TEST_F(Manifests, BadOnesAreRefusedAndDisturbNothing) {
  const Cluster good = create("good", "{size: 3}");
  const Writer writer(good);
  const Names processes = good.processes();
  const std::vector<std::array<std::string, 3>> mistakes = {
      {"zero", "{size: 0}", "spec.size"},
      {"number", "{size: 3, version: 3.10}", "spec.version"},
      {"label", "{size: 3, pod: {labels: {app: mine}}}", "spec.pod.labels"},
      {"type", "{size: three}", "spec.size"},
      {"quoted", R"({size: 3, paused: "true"})", "spec.paused"},
      {"latest", "{size: 3, version: latest}", "spec.version"},
      {"twice", "{size: 3, Size: 5}", "spec.size"},
      {"half-tls", "{size: 3, TLS: {static: {operatorSecret: client}}}", "serverSecret"},
      {"sleepy", "{size: 3, hibernate: true}", "hibernate"},
      {std::string(53, 'n'), "{size: 3}", "52"},
  };
  for (const auto& [name, spec, cause] : mistakes) {
    SCOPED_TRACE(spec);
    const Cluster bad(ns, name);
    expect_refused(bad, ns.try_kubectl("apply --filename -", bad.manifest(spec)), cause);
    EXPECT_THAT(bad.pods(), IsEmpty());
  }
  for (const auto& [name, spec, cause] : mistakes | std::views::take(4)) {
    SCOPED_TRACE("a running cluster edited to " + spec);
    expect_refused(good, ns.try_kubectl("apply --filename -", good.manifest(spec)), cause);
  }
  EXPECT_EQ(good.processes(), processes);

  step("A cluster with an invalid spec is still healed, and follows the spec again once it is fixed");
  good.apply("{size: 3, Size: 1}");
  good.wait_for("Valid", "False/InvalidSpec", "twice");
  ns.kubectl("delete pod " + good.follower().name());
  eventually("three members are Ready", [&] { return std::ranges::count_if(good.pods(), &Object::ready) == 3; });
  good.apply("{size: 2}");
  good.wait_until_settled();
  good.wait_for("Valid", "True");
  ns.wait_for_event("good", "EvenSize");
  writer.verify();
  EXPECT_EQ(ns.leading_operator()["status.containerStatuses.0.restartCount"], "0");
}

TEST_F(Manifests, ARefusedEditLeavesRootsPasswordAlone) {
  ns.kubectl("create secret generic first --from-literal password=one");
  ns.kubectl("create secret generic second --from-literal password=two");
  const Cluster cluster = create("db", "{size: 1, auth: {rootSecret: first}}", {.root_secret = "first"});
  must(cluster.client().put("key", "value"));
  cluster.patch("{version: 3.4.23, auth: {rootSecret: second}}");
  cluster.wait_for("Valid", "False/UnsafeVersionChange");
  throughout(3s, "the first password works", [&] { return cluster.client().check_login().has_value(); });
  EXPECT_EQ(value_of(cluster, "key"), "value");
}

TEST_F(Manifests, AsPeopleSaveThemGiveTheSameCluster) {
  const std::string head = "apiVersion: etcd.database.coreos.com/v1beta2\nkind: EtcdCluster\n";
  const std::map<std::string, std::string> manifests = {
      {"notepad", "\xEF\xBB\xBF" + join(split("---\n# saved on Windows\n" + head + R"(metadata:
    name: notepad
spec:
    size: 1   # for now
    version: "v3.4.23"
    pod:
        labels:
            team: a

---
)",
                                              '\n'),
                                        "\r\n")},
      {"capitals", head + R"(metadata: {name: capitals}
spec: {Size: 1, Version: 3.4.23, Pod: {Labels: {team: a}, tolerations: null}, replicas: 3})"},
      // As coreos/etcd-operator stored it, with its defaults and its status.
      {"exported", head + R"(metadata: {name: exported, creationTimestamp: null}
spec:
  size: 1
  version: 3.4.23
  repository: quay.io/coreos/etcd
  pod: {labels: {team: a}, ClusterDomain: "", resources: {}, busyboxImage: "busybox:1.28.0-glibc"}
status:
  phase: Running
  size: 1
  currentVersion: 3.4.23
  targetVersion: ""
  members: {}
  conditions: [{type: Available, status: "True", reason: Cluster available, lastUpdateTime: "2020-01-22T17:45:15Z"}])"},
  };
  for (const auto& [name, manifest] : manifests) ns.apply(manifest);
  for (const auto& [name, manifest] : manifests) {
    SCOPED_TRACE(name);
    const Cluster cluster(ns, name);
    cluster.wait_for("Progressing", "False/Settled");
    const std::vector<Object> pods = cluster.pods();
    ASSERT_EQ(pods.size(), 1);
    EXPECT_EQ(pods[0].label("team"), "a");
    EXPECT_EQ(must(cluster.client(pods[0]).status()).version, "3.4.23");
    EXPECT_TRUE(cluster.client(pods[0]).put("key", "value"));
  }
  ns.wait_for_event("capitals", "UnknownField", "spec.replicas");

  step("A copy of a running cluster's manifest, under another name, is a new cluster");
  ns.kubectl(
      "get etcdcluster notepad --output yaml | sed 's/^  name: notepad/  name: copy/' | kubectl create --filename -");
  const Cluster copy(ns, "copy");
  copy.wait_until_settled();
  EXPECT_NE(copy.id(), Cluster(ns, "notepad").id());
}

TEST_F(Resources, PausesRepairsServicesAndReportsRefusals) {
  step("A quota's refusal shows in status, and the cluster comes once it is lifted");
  ns.kubectl("create quota tight --hard pods=1");
  eventually("the quota holds", [&] { return !ns.get({"v1", "resourcequotas"}, "tight")["status.used"].empty(); });
  const Cluster cluster(ns, "kept");
  cluster.apply("{size: 3}");
  eventually("status names the quota", [&] { return cluster.object()["status"].contains("exceeded quota: tight"); });
  ns.kubectl("delete quota tight");
  cluster.wait_until_settled();
  const Writer writer(cluster);

  step("Deleted and edited Services are repaired");
  const std::string address = ns.get(kube::kServices, "kept-client")["spec.clusterIP"];
  ns.kubectl("set selector service kept-client app=nothing");
  ns.kubectl("delete service kept");
  eventually("both Services select the members", [&] {
    return ns.get(kube::kServices, "kept-client")["spec.selector.etcd_cluster"] == "kept" &&
           ns.get(kube::kServices, "kept")["spec.publishNotReadyAddresses"] == "true";
  });
  EXPECT_EQ(ns.get(kube::kServices, "kept-client")["spec.clusterIP"], address);

  step("A Service of the same name that belongs to something else is left alone");
  ns.kubectl("create service clusterip taken-client --tcp 80");
  const std::string foreign = ns.get(kube::kServices, "taken-client")["spec"];
  const Cluster taken(ns, "taken");
  taken.apply("{size: 1}");
  eventually("the clash is reported", [&] { return taken.object()["status.conditions"].contains("taken-client"); });
  EXPECT_EQ(ns.get(kube::kServices, "taken-client")["spec"], foreign);
  taken.remove();

  step("A paused cluster is neither healed nor resized");
  cluster.patch("{paused: true, size: 1}");
  cluster.wait_for("Progressing", "False/Paused");
  EXPECT_EQ(cluster.object()["status.controlPaused"], "true");
  ns.kubectl("delete pod " + cluster.follower().name());
  const Names left = cluster.processes();
  cluster.wait_for("Degraded", "True");
  throughout(3s, "the pods stay as they are", [&] { return cluster.processes() == left; });
  EXPECT_EQ(left.size(), 2);
  cluster.patch("{paused: false}");
  cluster.wait_until_settled();
  writer.verify();

  eventually("the operator has gone quiet", [&] {
    const std::string version = cluster.object()["metadata.resourceVersion"];
    throughout(8s, "it writes nothing", [&] { return cluster.object()["metadata.resourceVersion"] == version; });
    return true;
  });
}

}  // namespace
}  // namespace etcdop::e2e
