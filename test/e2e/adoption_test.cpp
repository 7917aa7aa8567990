// Clusters that coreos/etcd-operator made are there first, and then this operator is started.

#include <gmock/gmock.h>

#include <future>

#include "base/json.h"
#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/legacy.h"
#include "store/store.h"

namespace etcdop::e2e {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsSubsetOf;
using testing::Not;

const std::string kIgnoredEdit = "etcdEnv: [{name: ETCD_SNAPSHOT_COUNT, value: '5000'}]";

class Adoption : public NamespaceTest {
 protected:
  void SetUp() override { install_definitions(); }

  // Starts the operator, and requires that it takes the cluster as it is.
  void adopt(const Cluster& cluster) const {
    const Names processes = cluster.processes();
    const std::vector<Object> services = ns.list(kube::kServices, "etcd_cluster=" + cluster.name());
    ns.install_operator();
    cluster.wait_for("Adopted", "True");
    cluster.wait_until_settled();
    EXPECT_EQ(cluster.processes(), processes);
    for (const Object& before : services) {
      const Object after = ns.get(kube::kServices, before.name());
      for (const char* field : {"metadata.uid", "spec.clusterIP", "spec.selector", "spec.ports"})
        EXPECT_EQ(after[field], before[field]);
    }
    EXPECT_EQ(ns.get(kube::kServices, cluster.name())["spec.publishNotReadyAddresses"], "true");
    wait_for_pdb(cluster, "3", "1");
  }

  void wait_for_pdb(const Cluster& cluster, const std::string& healthy, const std::string& to_spare) const {
    eventually("the PDB covers " + healthy + " pods and spares " + to_spare, [&] {
      const Object pdb = ns.get(kube::kPdbs, cluster.name());
      return pdb["status.currentHealthy"] == healthy && pdb["status.disruptionsAllowed"] == to_spare;
    });
  }

  void write_status(const std::string& object, const std::string& status) const {
    ns.kubectl("patch " + object + " --subresource status --type merge --patch " + shell_word("status: " + status));
  }

  static void wait_until_replaced(const Cluster& cluster, const Object& pod) {
    eventually(pod.name() + " is replaced", [&] { return !std::ranges::contains(uids_of(cluster.pods()), pod.uid()); });
    cluster.wait_until_settled();
  }

  static void expect_all_ours(const Cluster& cluster) {
    EXPECT_THAT(each(cluster.pods(), "spec.restartPolicy"), Each("Always"));
    EXPECT_FALSE(cluster.object().condition("Adopted"));
  }
};

TEST_F(Adoption, AFailedClusterOnEmptyDirWithAnOrphanVoterAndNoVersion) {
  const Cluster cluster(ns, "plain");
  cluster.apply("{size: 3, pod: {resources: {}, ClusterDomain: ''}}");
  build_as_legacy(cluster, {});
  add_orphan_voter(cluster);
  write_status("etcdcluster/plain", "{phase: Failed, reason: cluster failed to be created}");
  const Writer writer(cluster);

  adopt(cluster);
  ns.wait_for_event("plain", "Member Removed", "plain-ghost");
  EXPECT_EQ(cluster.object()["status.phase"], "Running");
  EXPECT_EQ(cluster.object()["status.currentVersion"], "3.3.15");
  EXPECT_FALSE(cluster.object().condition("EditsHeld"));

  step("A member that ends is replaced, and the others run on, also through a resize");
  const Names processes = cluster.processes();
  const Object leader = cluster.leader();
  end_etcd_in(cluster, leader);
  wait_until_replaced(cluster, leader);
  writer.verify();
  cluster.patch("{size: 2}");
  cluster.wait_until_settled();
  EXPECT_THAT(cluster.processes(), Contains(testing::AnyOfArray(processes)));

  cluster.patch("{version: 3.4.23}");
  cluster.wait_until_settled();
  expect_all_ours(cluster);
  writer.verify();
}

TEST_F(Adoption, OnlyAPvcIsLeftAndTheSpecHasLostItsTls) {
  const Cluster secure(ns, "lone", {.tls_secret = "etcd-client"});
  secure.apply("{size: 1, version: 3.2.17, pod: {" + kPvc + "}, " + kLegacyTls + "}");
  build_as_legacy(secure, {.size = 1, .version = "3.2.17", .pvcs = true, .tls = true});
  ASSERT_TRUE(secure.client(secure.pods().front()).put("key", "kept"));
  ns.kubectl("delete pods " + join(names_of(secure.pods()), " ") + " --grace-period 1");
  const Cluster cluster(ns, "lone");
  cluster.patch("{size: 3, TLS: null}");

  ns.install_operator();
  cluster.wait_until_settled();
  for (const Object& pod : cluster.pods()) EXPECT_EQ(cluster.client(pod).range({"key"})->items.at(0).value, "kept");
}

TEST_F(Adoption, ATlsClusterOnPvcs) {
  const Cluster cluster(ns, "secure", {.tls_secret = "etcd-client"});
  cluster.apply("{size: 3, version: 3.2.17, pod: {" + kPvc + "}, " + kLegacyTls + "}");
  build_as_legacy(cluster, {.version = "3.2.17", .pvcs = true, .tls = true});
  const Writer writer(cluster);
  const auto members = cluster.member_ids();
  const Names pvcs = uids_of(cluster.pvcs());

  adopt(cluster);
  EXPECT_THAT(each(cluster.pvcs(), "metadata.ownerReferences"), Each(""));
  EXPECT_FALSE(cluster.object().condition("EditsHeld"));

  step("A member that ends comes back on its PVC, which root has written");
  const Object follower = cluster.follower();
  end_etcd_in(cluster, follower);
  wait_until_replaced(cluster, follower);
  EXPECT_EQ(cluster.member_ids(), members);
  writer.verify();

  const Names processes = cluster.processes();
  cluster.patch("{size: 4}");
  cluster.wait_until_settled();
  EXPECT_THAT(processes, IsSubsetOf(cluster.processes()));

  cluster.patch("{version: 3.3.15}");
  cluster.wait_until_settled();
  expect_all_ours(cluster);
  EXPECT_THAT(members, IsSubsetOf(cluster.member_ids()));
  EXPECT_THAT(pvcs, IsSubsetOf(uids_of(cluster.pvcs())));
  writer.verify();
}

TEST_F(Adoption, OnlyPvcsAreLeftAndTheSpecNamesAnEtcdThatMustNotOpenThem) {
  const Cluster cluster(ns, "asleep");
  cluster.apply("{size: 3, version: 3.2.17, pod: {" + kPvc + "}}");
  build_as_legacy(cluster, {.version = "3.2.17", .pvcs = true});
  Writer writer(cluster);
  writer.stop();
  const auto members = cluster.member_ids();
  ns.kubectl("delete pods " + join(names_of(cluster.pods()), " ") + " --grace-period 1");
  cluster.patch("{version: 3.4.23}");

  ns.install_operator();
  ns.wait_for_event("asleep", "Member Upgraded", "from 3.2.17 to 3.3.15");
  cluster.wait_until_settled();
  EXPECT_EQ(cluster.member_ids(), members);
  writer.verify();
}

TEST_F(Adoption, IgnoredEditsAnOutageAndLegacyBackups) {
  const Cluster edited(ns, "edited");
  const Cluster sole(ns, "sole", {.tls_secret = "etcd-client"});
  edited.apply("{size: 3, version: 3.3.15, pod: {" + kPvc + ", " + kIgnoredEdit + "}}");
  sole.apply("{size: 1, version: 3.3.15, " + kLegacyTls + "}");
  auto building = std::async(std::launch::async, [&] { build_as_legacy(edited, {.pvcs = true}); });
  build_as_legacy(sole, {.size = 1, .tls = true});

  step("The legacy operator has stored two snapshots of a series, and has carried out a restore from the first");
  const StoreServer minio = start_store();
  const auto bucket = must(store::open(minio.config("old")));
  must(bucket->create_bucket());
  ns.apply(secret_manifest("store", minio.config("").secret));
  const etcd::Client client = sole.client(sole.leader());
  // As text, the older of the two sorts last.
  const Names stored{"etcd_v99_2020-01-01-00:00:00", "etcd_v100_2020-01-02-00:00:00"};
  for (const std::string& key : stored)
    must(bucket->put(key, {}, [&](const store::Sink& sink) { return client.snapshot(sink, 30s); }));
  must(client.put("state", "since the restore"));
  apply_restore(ns, "sole", "etcdCluster: {name: sole}, " + storage(minio, "old/" + stored[0]));
  write_status("etcdrestore/sole", "{succeeded: true}");
  apply_restore(ns, "edited", "etcdCluster: {name: edited}, " + storage(minio, "old/" + stored[0]));
  write_status("etcdrestore/edited", "{succeeded: false, reason: failed to create seed member}");
  apply_backup(
      ns, "hourly",
      storage(minio, "old/etcd") + ", etcdEndpoints: ['https://sole-client." + ns.name() +
          ".svc:2379'], clientTLSSecret: etcd-client, backupPolicy: {backupIntervalInSecond: 3600, maxBackups: 2}");
  ns.kubectl("patch etcdbackup hourly --type merge --patch 'metadata: {finalizers: [backup-operator-periodic]}'");
  write_status("etcdbackup/hourly", "{succeeded: true, etcdRevision: 100, lastSuccessDate: '2020-01-02T00:00:00Z'}");

  building.get();
  const Writer writer(edited);
  const auto members = edited.member_ids();
  const Names sole_process = sole.processes();
  adopt(edited);
  const std::string decision = edited.wait_for("EditsHeld", "True/AwaitingApproval", "spec.pod.etcdEnv")["message"];

  step("The series goes on, the restores do not run, and the only copy of the data cannot be evicted");
  sole.wait_until_settled();
  wait_for_pdb(sole, "1", "0");
  eventually("a new snapshot has pushed out the oldest", [&] {
    const auto objects = must(bucket->list("etcd_v"));
    return objects.size() == 2 && objects[0].key == stored[1] && objects[1].key != stored[0];
  });
  EXPECT_EQ(sole.processes(), sole_process);
  EXPECT_EQ(must(client.range({"state"})).items.at(0).value, "since the restore");
  EXPECT_THAT(each(ns.list(kRestores), "status.phase"), Each(""));

  step("A new restore replaces the legacy operator's pod");
  apply_backup(ns, "once", storage(minio, "old/once") + ", etcdCluster: {name: sole}");
  wait_for_success(ns, kBackups, "once");
  must(client.put("state", "too late"));
  apply_restore(ns, "again", "etcdCluster: {name: sole}, backup: {name: once}");
  wait_for_success(ns, kRestores, "again");
  sole.wait_until_settled();
  expect_all_ours(sole);
  EXPECT_EQ(must(sole.client(sole.leader()).range({"state"})).items.at(0).value, "since the restore");
  ns.kubectl("delete etcdbackup hourly");

  step("Every member stops at once, and comes back on its own data, still without the edit");
  const std::vector<Object> pods = edited.pods();
  ns.kubectl("delete pods " + join(names_of(pods), " ") + " --grace-period 1 --wait=false");
  for (const Object& pod : pods) wait_until_replaced(edited, pod);
  EXPECT_EQ(edited.member_ids(), members);
  EXPECT_THAT(each(edited.pods(), "spec.containers.0.env"), Each(Not(HasSubstr("ETCD_SNAPSHOT_COUNT"))));
  writer.verify();

  step("The command in the status lets the edit through");
  run(decision.substr(decision.find("kubectl ")));
  ns.wait_for_event("edited", "EditsApproved");
  eventually("every pod has the edit", [&] {
    return std::ranges::count_if(edited.pods(), [](const Object& pod) {
             return pod["spec.containers.0.env"].contains("ETCD_SNAPSHOT_COUNT");
           }) == 3;
  });
  edited.wait_until_settled();
  EXPECT_FALSE(edited.object().condition("EditsHeld"));
  writer.verify();
}

}  // namespace
}  // namespace etcdop::e2e
