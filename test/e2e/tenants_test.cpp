// Two namespaces under one operator. What the one writes in its objects gets it nothing of the other's.

#include <gmock/gmock.h>

#include "e2e/backed_up.h"
#include "e2e/harness/external.h"
#include "kube/resource.h"
#include "store/store.h"

namespace etcdop::e2e {
namespace {

using testing::IsEmpty;

class Tenants : public NamespaceTest {
 protected:
  void SetUp() override {
    install_definitions();
    store::Config account = minio.config("");
    account.secret.insert({{"storageType", "S3"}, {"endpoint", account.endpoint}});
    ns.apply(secret_manifest("platform", account.secret));
    install();
  }

  void TearDown() override {
    NamespaceTest::TearDown();
    if (HasFailure()) std::cerr << shop.describe() << other.describe();
  }

  void install() const {
    ns.install_operator(
        std::format("--set 'watchNamespaces={{{},{},{}}},extraArgs={{--backup-store-secret=platform,"
                    "--backup-store-prefix=host,--max-change-logs-per-namespace=1}}'",
                    ns.name(), shop.name(), other.name()));
  }

  const StoreServer minio = start_store();
  const Namespace shop{"shop"};
  const Namespace other{"other"};
  const Cluster theirs{shop, "db"};
  const Cluster ours{other, "db"};
};

TEST_F(Tenants, ReachOnlyTheirOwnClustersAndSecrets) {
  for (const Cluster& cluster : {theirs, ours}) cluster.apply("{size: 1}");
  for (const Cluster& cluster : {theirs, ours}) write_key(cluster, cluster.ns().name());
  const std::string service = "db-client." + shop.name() + ".svc";
  other.kubectl("create service externalname alias --external-name " + service + "." +
                sandbox_setting("SANDBOX_DOMAIN"));
  const auto bracketed = [](const std::string& address) {
    return address.contains(':') ? "[" + address + "]" : address;
  };
  const std::map<std::string, std::string> hosts{{"by-name", service},
                                                 {"by-alias", "alias"},
                                                 {"by-service", bracketed(theirs.service_target().address)},
                                                 {"by-pod", bracketed(theirs.pods().at(0)["status.podIP"])},
                                                 {"loopback", "localhost"}};
  for (const auto& [name, host] : hosts) {
    apply_backup(other, name, "etcdEndpoints: ['http://" + host + ":2379']");
    apply_external(other, name, "endpoints: ['http://" + host + ":2379']");
  }
  const std::string refusal = "is no pod or Service of namespace " + other.name();
  for (const auto& [name, host] : hosts) {
    wait_for_refusal(other, kBackups, name, refusal);
    EXPECT_EQ(wait_for_external(other, name, "Available", "False", refusal)["status.clusterID"], "");
  }
  EXPECT_FALSE(must(store::open(minio.config("host-" + other.name())))->list(""));

  step("Nor can its store be in the operator's pod, or be an etcd");
  grant_access(other, minio);
  apply_backup(
      other, "inward",
      "etcdCluster: {name: db}, storageType: S3, s3: {awsSecret: store, path: a/b, endpoint: 'http://localhost:8080'}");
  wait_for_refusal(other, kBackups, "inward", "spec.s3.endpoint: is a loopback");
  apply_backup(other, "sideways",
               "etcdCluster: {name: db}, storageType: S3, s3: {awsSecret: store, path: a/b, endpoint: 'http://" +
                   service + ":2379'}");
  wait_for_refusal(other, kBackups, "sideways", "is on a port of etcd's members");

  step("It has only so many endpoints and change logs");
  apply_backup(other, "many", "etcdEndpoints: [" + join(Names(17, "'http://db-client:2379'"), ",") + "]");
  wait_for_refusal(other, kBackups, "many", "the limit is 16");
  const std::string continuous = "etcdEndpoints: ['http://db-client:2379'], backupPolicy: {continuous: true}";
  apply_backup(other, "first", continuous);
  wait_for_success(other, kBackups, "first");
  apply_backup(other, "second", continuous);
  wait_for_refusal(other, kBackups, "second", "limit of 1 continuous backups");
  apply_backup(shop, "first", continuous);
  wait_for_success(shop, kBackups, "first");
  apply_restore(other, "own", "etcdCluster: {name: copy, size: 1}, backup: {name: first}");
  wait_for_success(other, kRestores, "own");
  EXPECT_EQ(value_of(Cluster(other, "copy"), "key"), other.name());

  step("A cluster beside the operator cannot read the platform store's Secret");
  const Cluster beside(ns, "db");
  beside.apply(
      "{size: 1, pod: {etcdEnv: [{name: ETCD_LOG_LEVEL, valueFrom: {secretKeyRef: {name: platform, key: "
      "credentials}}}]}}");
  beside.wait_for("Progressing", "True/Refused", "no member may read it");
  EXPECT_THAT(beside.pods(), IsEmpty());
}

TEST_F(Tenants, ANamespaceInheritsNoBackupsWithItsName) {
  theirs.apply("{size: 1}");
  write_key(theirs, "of the first owner");
  apply_backup(shop, "daily", "etcdCluster: {name: db}");
  wait_for_success(shop, kBackups, "daily");
  const auto bucket = must(store::open(minio.config("host-" + shop.name())));
  const auto objects = must(bucket->list(""));
  destroy(theirs);
  run("kubectl delete namespace " + shop.name() + " && kubectl create namespace " + shop.name());
  install();
  ns.stop_operator();
  ns.start_operator();

  const std::string restore = "etcdCluster: {name: copy, size: 1}, backup: {name: daily}";
  apply_restore(shop, "inherit", restore);
  wait_for_refusal(shop, kRestores, "inherit", "holds the backups of another namespace");
  theirs.apply("{size: 1}");
  apply_backup(shop, "daily", "etcdCluster: {name: db}");
  wait_for_refusal(shop, kBackups, "daily", "holds the backups of another namespace");
  EXPECT_TRUE(must(bucket->list("")) == objects);

  step("The administrator hands them over");
  shop.kubectl("delete etcdbackups,etcdrestores --all");
  run("kubectl annotate namespace " + shop.name() + " etcd.database.coreos.com/backup-id=" + shop.name());
  apply_restore(shop, "given", restore);
  wait_for_success(shop, kRestores, "given");
  EXPECT_EQ(value_of(Cluster(shop, "copy"), "key"), "of the first owner");
}

}  // namespace
}  // namespace etcdop::e2e
