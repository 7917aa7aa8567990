// The OpenShift lab that was written for coreos/etcd-operator, step by step. Its manifests in test/e2e/lab differ
// from the lab's only in the two apiVersions that Kubernetes removed, the image and the etcd version.

#include <gmock/gmock.h>

#include "base/text.h"
#include "e2e/fixture.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;

class Lab : public NamespaceTest {
 protected:
  void SetUp() override {
    remove_definitions();
    // OpenShift would fill in the security settings that the lab's Deployment lacks. Kubernetes only refuses them.
    run("kubectl label namespace " + ns.name() + " pod-security.kubernetes.io/enforce-");
  }

  void TearDown() override {
    NamespaceTest::TearDown();
    remove_definitions();
  }

  [[nodiscard]] std::string command(const std::string& arguments) const {
    return "cd test/e2e/lab; oc --namespace " + ns.name() + " " + arguments;
  }

  std::string oc(const std::string& arguments, const std::string& input = "") const {
    step("$ oc " + arguments);
    return run(command(arguments), input);
  }

  std::string in_a_member(const std::string& commands) const {
    return oc(
        "rsh " + cluster.pods().front().name(),
        "export ETCDCTL_API=3\nexport ETCDCTL_ENDPOINTS=example-etcd-cluster-client:2379\n" + commands + "\nexit\n");
  }

  // A Service lags its pods by a moment, in which a person would type the command again.
  void expect_in_a_member(const std::string& commands, const std::string& expected) const {
    std::string printed;
    eventually("etcdctl gets an answer", [&] { return printed = in_a_member(commands), true; });
    EXPECT_EQ(printed, expected);
  }

  void create_the_definition() const {
    oc("create -f etcd-operator-crd.yaml");
    EXPECT_THAT(oc("get crd | grep etcd"), HasSubstr("etcdclusters.etcd.database.coreos.com"));
    eventually("the kind is served", [&] { return attempt(command("get etcdclusters")).ok; });
    oc("get etcd");
    oc("get etcdcluster");
    EXPECT_FALSE(attempt(command("get etcdc")).ok);
    EXPECT_FALSE(attempt(command("get deployment etcdcluster")).ok);
  }

  void grant_the_rights() const {
    oc("create -f etcd-operator-sa.yaml");
    EXPECT_THAT(oc("get sa"), HasSubstr("etcd-operator-sa"));
    oc("create -f etcd-operator-role.yaml");
    EXPECT_THAT(oc("get roles"), HasSubstr("etcd-operator-role"));
    oc("create -f etcd-operator-rolebinding.yaml");
    EXPECT_THAT(oc("get rolebindings"), HasSubstr("etcd-operator-rolebinding"));
  }

  void deploy_the_operator() const {
    oc("create -f etcd-operator-deployment.yaml");
    EXPECT_THAT(oc("get deployment"), HasSubstr("etcd-operator"));
    ns.leading_operator();
    const std::string pod = oc("get pods -l name=etcd-operator -o jsonpath='{.items[0].metadata.name}'");
    EXPECT_THAT(oc("get endpoints etcd-operator -o yaml"), HasSubstr(pod));
    ns.wait_for_event("etcd-operator", "LeaderElection", pod + " became leader");
    EXPECT_THAT(oc("logs " + pod), HasSubstr("became the leader"));
  }

  void create_the_cluster() const {
    oc("create -f etcd-operator-cr.yaml");
    EXPECT_THAT(oc("get etcdclusters"), HasSubstr("example-etcd-cluster"));
    cluster.wait_until_settled();
    EXPECT_EQ(oc("get pods -l etcd_cluster=example-etcd-cluster | grep -c '1/1 *Running'"), "3");
    EXPECT_EQ(oc("get services -l etcd_cluster=example-etcd-cluster -o name"),
              "service/example-etcd-cluster\nservice/example-etcd-cluster-client");
  }

  // The second patch comes while the cluster is still growing, as it does for a quick typist.
  void scale_and_upgrade() const {
    oc(R"(patch etcdcluster example-etcd-cluster --type='json' -p '[{"op": "replace", "path": "/spec/size", "value":5}]')");
    eventually("a fourth pod appears", [&] { return cluster.pods().size() > 3; });
    oc(R"(patch etcdcluster example-etcd-cluster --type='json' -p '[{"op": "replace", "path": "/spec/version", "value":3.2.17}]')");
    cluster.wait_until_settled();
    EXPECT_THAT(oc("get etcdcluster example-etcd-cluster -o yaml"),
                testing::AllOf(HasSubstr("currentVersion: 3.2.17"), HasSubstr("phase: Running"), HasSubstr("size: 5")));
  }

  void delete_a_member() const {
    const std::string pod = oc("get pods -l app=etcd -o jsonpath='{.items[0].metadata.name}'");
    const std::string uid = ns.get(kube::kPods, pod).uid();
    oc("delete pod " + pod);
    cluster.wait_until_settled();
    EXPECT_THAT(uids_of(cluster.pods()), testing::Not(testing::Contains(uid)));
    EXPECT_THAT(each(cluster.pods(), "metadata.ownerReferences.0.kind"), testing::Each("EtcdCluster"));
  }

  // This CRD has no schema, so nothing is refused at admission, and the operator has to say what is wrong.
  void send_bad_manifests() const {
    const Names before = cluster.processes();
    const std::vector<std::array<std::string, 3>> cases = {
        {"zero", "{size: 0}", "spec.size"},
        {"number", "{size: 1, version: 3.10}", "spec.version"},
        {"label", "{size: 1, pod: {labels: {etcd_cluster: other}}}", "spec.pod.labels"},
        {"type", "{size: three}", "spec.size"},
        {"list", "[size]", "spec"},
    };
    for (const auto& [name, spec, field] : cases) {
      const Cluster bad(ns, name);
      oc("create -f -", bad.manifest(spec));
      bad.wait_for("Valid", "False/InvalidSpec", field);
      ns.wait_for_event(name, "InvalidSpec", field);
      EXPECT_THAT(bad.pods(), testing::IsEmpty());
    }
    EXPECT_EQ(cluster.processes(), before);
  }

  void clean_up() const {
    oc("delete etcdcluster example-etcd-cluster");
    cluster.wait_until_no_pods();
    eventually("the Services are gone", [&] { return ns.list(kube::kServices).empty(); });
    EXPECT_EQ(ns.leading_operator()["status.containerStatuses.0.restartCount"], "0");
    oc("delete deployment etcd-operator");
    oc("delete rolebinding/etcd-operator-rolebinding");
    oc("delete role/etcd-operator-role");
    oc("delete sa/etcd-operator-sa");
    oc("delete namespace " + ns.name());
  }

  const Cluster cluster{ns, "example-etcd-cluster"};
};

TEST_F(Lab, StepsOneToEight) {
  create_the_definition();
  grant_the_rights();
  deploy_the_operator();
  create_the_cluster();
  expect_in_a_member("etcdctl put operator sdk && etcdctl get operator", "OK\noperator\nsdk");
  scale_and_upgrade();
  expect_in_a_member("etcdctl get operator", "operator\nsdk");
  delete_a_member();
  expect_in_a_member("etcdctl get operator", "operator\nsdk");
  send_bad_manifests();
  clean_up();
}

}  // namespace
}  // namespace etcdop::e2e
