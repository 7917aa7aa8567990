// The operator as a process: its replicas, endpoints, flags and scope.

#include <gmock/gmock.h>

#include "api/releases.h"
#include "base/text.h"
#include "e2e/fixture.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;

using Operator = OperatorTest;
using Definitions = NamespaceTest;

std::string fetch(const Object& pod, const std::string& path, const std::string& options = "") {
  return run("curl --silent --globoff " + options + " http://" + host_and_port(pod["status.podIP"], 8080) + path);
}

std::string http_status(const Object& pod, const std::string& path) {
  return fetch(pod, path, "--output /dev/null --write-out '%{http_code}'");
}

TEST_F(Operator, OneOfTwoReplicasActsAndTheOtherTakesOver) {
  ns.install_operator("--set replicaCount=2");
  const Cluster cluster = create("pair", "{size: 3}");
  const Writer writer(cluster);
  EXPECT_EQ(cluster.object()["status.currentVersion"], api::default_version().text());

  const Object first = ns.leading_operator();
  const std::vector<Object> replicas = ns.operator_pods();
  const Object second = replicas[replicas[0].uid() == first.uid() ? 1 : 0];
  EXPECT_EQ(http_status(first, "/readyz"), "200");
  EXPECT_EQ(http_status(second, "/readyz"), "500");
  EXPECT_EQ(http_status(second, "/healthz"), "200");
  const std::string metrics = fetch(first, "/metrics");
  EXPECT_THAT(metrics, HasSubstr("\netcd_operator_controller_clusters 1\n"));
  EXPECT_THAT(metrics, HasSubstr("\netcd_operator_controller_clusters_created 1\n"));
  EXPECT_THAT(metrics, HasSubstr(R"(etcd_operator_cluster_reconcile_duration_count{ClusterName="pair"})"));
  EXPECT_THAT(ns.log(second.name()), testing::Not(HasSubstr("pair")));

  // Without replacements, the second replica is the only one that can take over.
  const Names members = cluster.processes();
  ns.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: 0}}}");
  eventually("the quota holds", [&] { return !ns.get({"v1", "resourcequotas"}, "full")["status.used"].empty(); });
  ns.kubectl("delete pod --force --grace-period 0 " + first.name());
  EXPECT_EQ(ns.leading_operator().name(), second.name());
  eventually("the second replica is ready", [&] { return http_status(second, "/readyz") == "200"; });
  ns.kubectl("delete resourcequota full");

  step("A new operator, with another launcher image too, restarts no member");
  run("sandbox tag etcd-operator:dev etcd-operator:" + ns.name());
  ns.install_operator("--set replicaCount=1 --set initImage= --set image.tag=" + ns.name());
  cluster.patch("{service: {annotations: {seen: by-the-new-operator}}}");
  cluster.wait_until_settled();
  EXPECT_EQ(ns.get(kube::kServices, "pair-client").annotation("seen"), "by-the-new-operator");
  EXPECT_EQ(cluster.processes(), members);

  ns.kubectl("delete pod " + cluster.follower().name());
  cluster.wait_until_settled();
  writer.verify();
}

// A cluster with no size costs no pod, and shows by its status alone whether an operator has taken it up.
Cluster probe(const Namespace& ns, const std::string& name, const std::string& scope) {
  const std::string annotations = scope.empty() ? "" : "etcd.database.coreos.com/scope: " + scope;
  ns.apply("{apiVersion: etcd.database.coreos.com/v1beta2, kind: EtcdCluster, metadata: {name: " + name +
           ", annotations: {" + annotations + "}}, spec: {paused: true}}");
  return {ns, name};
}

void expect_taken(const Cluster& taken, const std::vector<Cluster>& ignored) {
  taken.wait_for("Valid", "False");
  throughout(2s, "the others are left alone", [&] {
    return std::ranges::all_of(ignored, [](const Cluster& cluster) { return cluster.object()["status"].empty(); });
  });
}

TEST_F(Operator, TakesOnlyTheClustersInItsScope) {
  const Namespace other("tenant");
  const Cluster annotated = probe(ns, "annotated", "clusterwide");
  const Cluster elsewhere = probe(other, "elsewhere", "");
  expect_taken(probe(ns, "plain", ""), {annotated, elsewhere});

  ns.install_operator("--set clusterWide=true --set 'extraArgs={--default-etcd-version=3.4.23}'");
  expect_taken(annotated, {elsewhere, probe(ns, "unannotated", "")});
  const Cluster far(other, "far");
  other.apply(R"({apiVersion: etcd.database.coreos.com/v1beta2, kind: EtcdCluster, spec: {size: 1},
                  metadata: {name: far, annotations: {etcd.database.coreos.com/scope: clusterwide}}})");
  far.wait_until_settled();
  EXPECT_EQ(far.object()["status.currentVersion"], "3.4.23");
  far.remove();
  far.wait_until_no_pods();

  ns.install_operator("--set clusterWide=false --set 'watchNamespaces={" + other.name() + "}'");
  elsewhere.wait_for("Valid", "False");
  run("helm uninstall etcd-operator --namespace " + ns.name());
}

TEST_F(Definitions, AreCreatedOnRequestAndNeverChanged) {
  remove_definitions();
  const std::string name = "etcdclusters.etcd.database.coreos.com";
  const auto definition = [&] { return get_global(kube::kDefinitions, name); };
  // The legacy operator's spelling of flags: one dash or two, and booleans bare or with =false.
  const std::string command = "MY_POD_NAME=local MY_POD_NAMESPACE=" + ns.name() +
                              " exec build/bin/etcd-operator -listen-addr 127.0.0.1:0 --gc-interval=10m -chaos-level=-1"
                              " --launcher-image " +
                              kOperatorImage;
  EXPECT_THAT(run(command + " -version"), testing::ContainsRegex("[0-9]+\\.[0-9]+\\.[0-9]+"));
  {
    const Process unasked(command + " -create-crd=false");
    eventually("it says what is missing", [&] { return unasked.errors().contains("CRD installed"); });
    EXPECT_FALSE(definition());
  }
  {
    const Process by_default(command);
    eventually("the CRD is there", [&] { return definition().condition("Established")["status"] == "True"; });
    probe(ns, "first", "").wait_for("Valid", "False");
    EXPECT_THAT(ns.kubectl("explain etcdcluster.spec.size"), HasSubstr("members"));
  }
  run("kubectl patch crd " + name + " --type merge --patch 'spec: {names: {shortNames: [etcd, mine]}}'");
  const Process again(command + " --create-crd");
  probe(ns, "second", "").wait_for("Valid", "False");
  EXPECT_THAT(definition().texts("spec.names.shortNames"), testing::Contains("mine"));
  remove_definitions();
}

}  // namespace
}  // namespace etcdop::e2e
