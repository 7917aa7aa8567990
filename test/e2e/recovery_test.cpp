// Clusters that lose a majority's data, and come back.

#include <gmock/gmock.h>

#include <deque>
#include <format>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/damage.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const std::string kInMemory = "pod: {inMemory: {sizeLimit: 512Mi}}";

Names first_pods(const Cluster& cluster, std::size_t count) {
  Names names = names_of(cluster.pods());
  names.resize(count);
  return names;
}

void wait_for_new_epoch(const Cluster& cluster, const std::string& old_id) {
  eventually(cluster.name() + " is in a new epoch", [&] {
    const std::string id = cluster.object()["status.clusterID"];
    return !id.empty() && id != old_id;
  });
  cluster.wait_until_settled();
}

void route_operator(const Cluster& cluster, const std::string& verb) {
  const Object pod = cluster.ns().leading_operator();
  for (const std::string& address : each(cluster.pods(), "status.podIP"))
    run_in_network_of(pod, std::format("ip route {} blackhole {}", verb, address));
}

class Recovery : public NamespaceTest {
 protected:
  void SetUp() override { install_definitions(); }

  // On a store that starts when it is first needed, and lasts as long as the test.
  std::string storage_for(const std::string& cluster) {
    if (!minio) {
      grant_access(ns, minio.emplace(StoreServer::Kind::Minio, StoreServer::Transport::Plain,
                                     sandbox_setting("SANDBOX_ADDRESS")));
    }
    return storage(*minio, "vault/" + cluster);
  }

  std::string continuous(const std::string& cluster) {
    return "etcdCluster: {name: " + cluster +
           "}, createBucket: true, backupPolicy: {continuous: true, maxBackups: 1}, " + storage_for(cluster);
  }

  std::optional<StoreServer> minio;
};

TEST_F(Recovery, InMemoryComesBackByItself) {
  ns.install_operator();
  apply_backup(ns, "log", continuous("fast"));
  const Cluster cluster =
      create("fast", "{size: 3, " + kInMemory + ", recovery: {policy: Automatic, backup: log, afterSeconds: 3}}");
  Writer writer(cluster, {.interval = 100ms});

  step("An operator that is cut off from healthy members recovers nothing");
  const Names processes = cluster.processes();
  route_operator(cluster, "add");
  cluster.wait_for("Available", "False/QuorumLost");
  throughout(6s, "no member is touched",
             [&] { return cluster.processes() == processes && cluster.object()["status.incident"].empty(); });
  route_operator(cluster, "del");
  cluster.patch("{recovery: {afterSeconds: 300}}");
  cluster.wait_until_settled();

  const auto survive = [&](std::size_t victims) {
    step("Kill " + std::to_string(victims) + " of " + cluster.object()["spec.size"]);
    const Time safe = wait_until_backed_up(ns, "log", cluster.revision());
    const std::string id = cluster.object()["status.clusterID"];
    cluster.lose_pods(first_pods(cluster, victims));
    wait_for_new_epoch(cluster, id);
    writer.wait_for_writes();
    step(std::to_string(writer.write_off(safe).writes) + " writes were lost");
    writer.verify();
    return cluster.object()["status.lastRecovery.source"];
  };
  EXPECT_THAT(survive(2), StartsWith("survivor fast-"));
  ns.wait_for_event("fast", "Recovered", "survivor");
  cluster.patch("{size: 5}");
  cluster.wait_until_settled();
  EXPECT_THAT(survive(3), StartsWith("survivor fast-"));
  EXPECT_EQ(survive(5), "EtcdBackup log");
  ns.wait_for_event("fast", "Recovered", "EtcdBackup log");
}

TEST_F(Recovery, ManualWaitsForConsentToEachIncident) {
  ns.install_operator();
  ns.kubectl("create secret generic root --from-literal password=open-sesame");
  const Cluster cluster = create("careful", "{size: 3, TLS: {auto: {}}, auth: {rootSecret: root}, pod: {" + kPvc + "}}",
                                 {"careful-client-tls", "root"});
  Writer writer(cluster);
  writer.stop();
  writer.verify();
  const std::string id = cluster.object()["status.clusterID"];
  const Names members = names_of(cluster.pods());

  step("Two volumes go, and the third member restarts, after which its etcd answers no client");
  ns.stop_operator();
  ns.kubectl("delete persistentvolumeclaim --wait=false " + members[0] + " " + members[1]);
  ns.kubectl("delete pod " + join(members, " "));
  ns.start_operator();
  cluster.wait_for("Recovering", "False/AwaitingConsent", "survivor " + members[2]);
  const Object asking = cluster.object();
  EXPECT_EQ(asking["status.phase"], "Failed");
  EXPECT_EQ(asking.texts("status.incident.survivors"), Names{members[2]});
  EXPECT_THAT(asking["status.incident.loss"], HasSubstr("after revision " + asking["status.incident.revision"]));
  EXPECT_EQ(names_of(cluster.pods()), Names{members[2]});

  step("The consent outlasts the operator, and the snapshot on its disk");
  ns.stop_operator();
  run(asking["status.incident.command"]);
  ns.start_operator();
  wait_for_new_epoch(cluster, id);
  writer.verify();
  EXPECT_GT(must(cluster.client(cluster.leader()).put("after", "")), parse_integer(asking["status.incident.revision"]));
  EXPECT_EQ(cluster.object()["status.lastRecovery.revision"], asking["status.incident.revision"]);
  EXPECT_EQ(cluster.object()["status.incident"], "");
  EXPECT_FALSE(ns.get(kube::kPvcs, members[2]).terminating());

  step("With nothing left, not even Automatic starts empty, and the old consent is void");
  cluster.patch("{recovery: {policy: Automatic}}");
  const std::string second_id = cluster.object()["status.clusterID"];
  ns.stop_operator();
  ns.kubectl("delete persistentvolumeclaim,pod --selector etcd_cluster=careful");
  ns.start_operator();
  cluster.wait_for("Recovering", "False/AwaitingConsent", "all data");
  EXPECT_THAT(cluster.pods(), testing::IsEmpty());
  run(cluster.object()["status.incident.command"]);
  wait_for_new_epoch(cluster, second_id);
  EXPECT_THAT(must(cluster.client(cluster.leader()).range({"after"})).items, testing::IsEmpty());
}

TEST_F(Recovery, ASurvivorIsSavedBeforeItIsDeletedAndTooGreatALossAsks) {
  ns.install_operator();
  // Only snapshots, and none but the first in this test's time.
  apply_backup(ns, "daily",
               "etcdCluster: {name: old}, createBucket: true, backupPolicy: {backupIntervalInSecond: 86400}, " +
                   storage_for("old"));
  const Cluster cluster = create("old", "{size: 2, version: 3.2.17, recovery: {backup: daily}}");
  wait_for_success(ns, kBackups, "daily");
  Writer writer(cluster);
  writer.stop();
  writer.verify();

  const std::string id = cluster.object()["status.clusterID"];
  const Names members = names_of(cluster.pods());
  cluster.lose_pods({members[0]});
  cluster.wait_for("Recovering", "False/AwaitingConsent", "survivor " + members[1]);
  ns.stop_operator();
  cluster.kill_pods({members[1]});
  cluster.patch("{size: 1, recovery: {policy: Automatic}}");
  ns.start_operator();
  wait_for_new_epoch(cluster, id);
  writer.verify();

  // No copy holds these, and the operator sees the cluster take them for longer than it may lose.
  cluster.patch("{recovery: {maxLossSeconds: 1}}");
  Writer unsaved(cluster);
  eventually("some seconds of writes", [&] { return unsaved.acknowledged() > 12; });
  ns.stop_operator();
  cluster.kill_pods(first_pods(cluster, 1));
  ns.start_operator();
  cluster.wait_for("Recovering", "False/AwaitingConsent", "maxLossSeconds");
  EXPECT_THAT(cluster.pods(), testing::IsEmpty());
}

using Rebirth = Recovery;

TEST_F(Rebirth, InMemoryOutlivesItsDefinitions) {
  ns.install_operator();
  const std::string spec = "{size: 1, " + kInMemory + ", recovery: {policy: Automatic, backup: log}}";
  const Cluster cluster(ns, "phoenix");
  const auto apply_cluster = [&] { cluster.apply(spec); };
  const auto apply_log = [&] { apply_backup(ns, "log", continuous("phoenix")); };
  apply_log();
  apply_cluster();
  cluster.wait_until_settled();
  std::deque<Writer> writers;

  for (const bool cluster_first : {true, false}) {
    writers.emplace_back(cluster).stop();
    wait_until_backed_up(ns, "log", cluster.revision());
    remove_definitions();
    // A sole member would otherwise hold on for a replacement.
    cluster.kill_pods(names_of(cluster.pods()));
    install_definitions();
    if (cluster_first) {
      apply_cluster();
      cluster.wait_for("Available", "False", "EtcdBackup log");
      EXPECT_THAT(cluster.pods(), testing::IsEmpty());
      apply_log();
    } else {
      apply_log();
      eventually("the backup waits", [&] { return ns.get(kBackups, "log")["status.Reason"].contains("phoenix"); });
      apply_cluster();
    }
    cluster.wait_until_settled();
    for (const Writer& writer : writers) writer.verify();
  }
}

}  // namespace
}  // namespace etcdop::e2e
