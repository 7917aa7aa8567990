// What a manifest gets for the fields that it leaves out.

#include <gmock/gmock.h>

#include "api/quantity.h"
#include "e2e/backed_up.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/writer.h"
#include "kube/resource.h"

namespace etcdop::e2e {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kLargeValue(64 << 10, 'x');

class Defaults : public NamespaceTest {
 protected:
  void SetUp() override {
    install_definitions();
    ns.install_operator(kDefaultStorage);
  }
};

void wait_for_quota(const Cluster& cluster, const std::string& quota) {
  eventually(
      "every member has a quota of " + quota,
      [&] {
        const Names quotas = each(cluster.object().items("status.memberDetails"), "quota");
        require(std::set(quotas.begin(), quotas.end()) == std::set{quota}, "they have " + join(quotas, " "));
        return true;
      },
      2 * kTimeout);
  cluster.wait_until_settled();
}

// Says whether etcd had room for it. An election is no answer.
bool fits(const etcd::Client& client, const std::string& key, const std::string& value = kLargeValue) {
  Result<std::int64_t> written;
  for (const Time deadline = wall_time() + kTimeout; wall_time() < deadline; std::this_thread::sleep_for(100ms)) {
    written = client.put(key, value);
    if (written || written.error().message.contains("space exceeded")) return written.has_value();
  }
  throw Failure(written.error().message);
}

TEST_F(Defaults, TheShortestManifestOutlivesItsPodsAndItsHistory) {
  const Cluster cluster = create("db", "{size: 3}");
  const Writer writer(cluster);
  const std::uint64_t id = cluster.id();
  cluster.wait_for("Durable", "True/OnPVCs");
  wait_for_quota(cluster, "3Gi");

  cluster.lose_pods(names_of(cluster.pods()));
  cluster.wait_until_settled();
  writer.verify();
  EXPECT_EQ(cluster.id(), id);

  const std::string quota = std::getenv("E2E_WHOLE_QUOTA") != nullptr ? "3Gi" : "128Mi";
  if (quota != "3Gi") cluster.patch("{etcd: {quota: " + quota + "}}");
  wait_for_quota(cluster, quota);
  step("One key is overwritten until its history is three times " + quota);
  const etcd::Client client = cluster.client(cluster.leader());
  const std::string value = quota == "3Gi" ? std::string(256 << 10, 'x') : kLargeValue;
  const std::int64_t writes = 3 * *api::parse_quantity(quota) / std::ssize(value);
  for (std::int64_t count = 0; count < writes; ++count) ASSERT_TRUE(fits(client, "one", value)) << "after " << count;
  EXPECT_GE(must(client.range({"one"})).items.at(0).version, writes);
  EXPECT_THAT(ns.events("db"), Each(Not(HasSubstr("NOSPACE"))));
  writer.verify();
}

TEST_F(Defaults, AFullClusterInMemoryStaysReadableAndARaisedLimitHealsIt) {
  const Cluster cluster = create("db", "{size: 3, pod: {inMemory: {sizeLimit: 256Mi}}}");
  wait_for_quota(cluster, "32Mi");
  const Names processes = cluster.processes();
  const etcd::Client client = cluster.client(cluster.leader());
  step("More than its volume holds goes through its log");
  for (int count = 0; count < 5000; ++count)
    if (!fits(client, "one")) cluster.wait_for("HasSpace", "True");

  int keys = 0;
  const auto add_keys_up_to = [&](int most) {
    while (keys < most && fits(client, "key" + std::to_string(keys))) ++keys;
  };
  add_keys_up_to(400);
  cluster.wait_for("HasSpace", "False", "raise spec.pod.inMemory.sizeLimit");
  eventually("it is full for good", [&] {
    add_keys_up_to(4096);
    const Object object = cluster.object();
    return object["status.state"] == "NoSpace" && object.condition("Progressing")["status"] == "False";
  });
  EXPECT_THAT(ns.events("db"), testing::Contains(HasSubstr("NearQuota: ")));
  EXPECT_EQ(value_of(cluster, "key0"), kLargeValue);
  EXPECT_EQ(cluster.processes(), processes);

  cluster.patch("{pod: {inMemory: {sizeLimit: 512Mi}}}");
  wait_for_quota(cluster, "160Mi");
  cluster.wait_for("HasSpace", "True");
  EXPECT_TRUE(fits(cluster.client(), "more"));
  EXPECT_EQ(value_of(cluster, "key" + std::to_string(keys - 1)), kLargeValue);
}

TEST_F(Defaults, TheQuotaFollowsALimitRangeAndAVolumeThatGrows) {
  ns.apply(
      "{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, default: "
      "{ephemeral-storage: 1Gi}}]}}");
  wait_for_quota(create("limited", "{size: 1, pod: {emptyDir: {}}}"), "336Mi");

  const auto of_size = [](const std::string& size) {
    return "{size: 1, pod: {persistentVolumeClaimSpec: {resources: {requests: {storage: " + size + "}}}}}";
  };
  const Cluster cluster = create("growing", of_size("256Mi"));
  write_key(cluster, "kept");
  wait_for_quota(cluster, "32Mi");
  const Names processes = cluster.processes();
  cluster.apply(of_size("1Gi"));
  eventually("the PVC asks for more", [&] { return cluster.pvcs().at(0)["spec.resources.requests.storage"] == "1Gi"; });
  // As a CSI driver's resizer would.
  ns.kubectl("patch pvc " + cluster.pvcs().at(0).name() +
             " --subresource status --patch 'status: {capacity: {storage: 1Gi}}'");
  wait_for_quota(cluster, "384Mi");
  EXPECT_EQ(cluster.processes(), processes);
  EXPECT_EQ(value_of(cluster, "key"), "kept");
}

TEST_F(Defaults, AnOrdinaryCreationRaisesNoWarningAndABackupMakesItDurable) {
  StoreServer minio = start_store();
  grant_access(ns, minio);
  put_secret(ns, "root", {{"password", "sesame"}});
  apply_backup(
      ns, "log",
      "etcdCluster: {name: db}, createBucket: true, backupPolicy: {continuous: true}, " + storage(minio, "vault/db"));
  const Cluster cluster = create("db", "{size: 3, TLS: {auto: {}}, auth: {rootSecret: root}, pod: {emptyDir: {}}}",
                                 {"db-client-tls", "root"});
  cluster.wait_for("Durable", "True/BackedUp", "log");
  EXPECT_THAT(cluster.pvcs(), IsEmpty());
  for (const char* name : {"db", "log"})
    EXPECT_EQ(
        ns.kubectl(std::string("get events --output name --field-selector type=Warning,involvedObject.name=") + name),
        "");
  const auto stack_traces = [&] {
    return ns.kubectl(
        "logs --selector etcd_cluster=db --container etcd --tail -1 | { grep --count stacktrace || true; }");
  };
  const std::string at_first = stack_traces();
  throughout(12s, "probes leave no stack trace", [&] { return stack_traces() == at_first; });

  minio.kill();
  write_key(cluster, "not stored");
  cluster.wait_for("Durable", "False/DataInPods");
}

// The sandbox's network enforces no policy, so this checks the object as Kubernetes has accepted it.
TEST_F(Defaults, APlaintextClusterAdmitsOnlyItsNamespace) {
  const Cluster cluster = create("db", "{size: 1}");
  const auto policy = [&] { return ns.get(kube::kNetworkPolicies, "db-members"); };
  EXPECT_EQ(policy()["spec.podSelector.matchLabels.etcd_cluster"], "db");
  EXPECT_EQ(policy()["spec.ingress.3"], R"({"from":[{"podSelector":{}}]})");
  EXPECT_EQ(policy()["spec.ingress.0.from.1.podSelector.matchLabels"], R"({"app.kubernetes.io/name":"etcd-operator"})");

  cluster.patch("{networkPolicy: {clients: [{namespaceSelector: {matchLabels: {team: shop}}}]}}");
  eventually("it admits those clients", [&] { return policy()["spec.ingress.3.from"].contains("shop"); });
  const std::string declared = policy()["spec"];
  ns.kubectl(R"(patch networkpolicy db-members --type merge --patch '{"spec": {"ingress": [{}], "egress": [{}]}}')");
  eventually("an edit by hand is undone, and the operator rests", [&] {
    const Object present = policy();
    return present["spec"] == declared &&
           present.annotation("etcd.database.coreos.com/spec-generation") == present["metadata.generation"];
  });
  ns.kubectl("delete networkpolicy db-members");
  eventually("it is back", [&] { return bool(policy()); });
  cluster.patch("{networkPolicy: null, TLS: {auto: {}}}");
  eventually("TLS takes its place", [&] { return !policy(); });
}

class NoDefaultClass : public Defaults {
 protected:
  static void make_default(const std::string& value) {
    run("kubectl annotate --overwrite storageclass standard storageclass.kubernetes.io/is-default-class=" + value);
  }
  void TearDown() override {
    Defaults::TearDown();
    make_default("true");
  }
};

TEST_F(NoDefaultClass, TheStatusGivesBothWaysOut) {
  make_default("false");
  const std::vector<std::pair<Cluster, std::string>> ways{
      {{ns, "in-pods"}, "{pod: {emptyDir: {}}}"},
      {{ns, "named"},
       "{pod: {persistentVolumeClaimSpec: {storageClassName: standard, resources: {requests: {storage: 1Gi}}}}}"}};
  for (const auto& [cluster, way_out] : ways) cluster.apply("{size: 1}");
  for (const auto& [cluster, way_out] : ways) {
    eventually("the cause is named",
               [&] { return cluster.object()["status.message"].contains("no default StorageClass"); });
    EXPECT_THAT(cluster.object()["status.nextStep"],
                AllOf(HasSubstr("persistentVolumeClaimSpec"), HasSubstr("emptyDir")));
    cluster.patch(way_out);
  }
  for (const auto& [cluster, way_out] : ways) {
    cluster.wait_until_settled();
    Writer(cluster).verify();
  }
}

}  // namespace
}  // namespace etcdop::e2e
