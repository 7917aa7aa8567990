// Changes of etcd's minor version, up and down.

#include <gmock/gmock.h>

#include "api/releases.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/certificates.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;

using Upgrade = OperatorTest;

std::string newest_of(int minor) { return api::release_of(minor)->newest().text(); }

void expect_way_through(const Cluster& cluster, const Names& versions) {
  for (const std::string& version : versions) {
    eventually("a member is given " + version, [&] {
      return std::ranges::contains(each(cluster.pods(), "spec.containers.0.image"), "quay.io/coreos/etcd:v" + version);
    });
    const Names images = each(cluster.pods(), "spec.containers.0.image");
    EXPECT_LE(std::set(images.begin(), images.end()).size(), 2) << "a minor was begun before the last was done";
  }
}

void expect_settled_on(const Cluster& cluster, int minor) {
  cluster.wait_until_settled();
  EXPECT_EQ(must(cluster.client(cluster.leader()).versions()).cluster, api::minor_text(minor) + ".0");
  eventually("no downgrade is left enabled",
             [&] { return must(cluster.client(cluster.leader()).status()).downgrade_target.empty(); });
}

// The log of 3.1 is full of entries that 3.6 cannot replay.
TEST_F(Upgrade, OneEditGoesFromEtcd31To36) {
  const Cluster cluster = create("old", "{size: 3, version: 3.1.12, pod: {" + kPvc + "}}");
  cluster.wait_for("VersionSupported", "False/EndOfLife", "upgrade to " + newest_of(6));
  const Writer writer(cluster);
  const auto members = cluster.member_ids();
  cluster.patch("{version: " + newest_of(6) + "}");
  expect_way_through(cluster, {"3.2.17", "3.3.15", "3.4.23", newest_of(5), newest_of(6)});
  expect_settled_on(cluster, 6);
  writer.verify();
  EXPECT_EQ(cluster.member_ids(), members);
  cluster.wait_for("VersionSupported", "True");
}

TEST_F(Upgrade, From34To37AndBackTo36UnderAWriter) {
  StoreServer minio = start_store();
  grant_access(ns, minio);
  const Cluster cluster = create("busy", "{size: 3, version: 3.4.23, pod: {" + kPvc + "}}");
  apply_backup(ns, "log",
               "etcdCluster: {name: busy}, createBucket: true, backupPolicy: {continuous: true}, " +
                   storage(minio, "vault/busy"));
  wait_for_success(ns, kBackups, "log");
  Writer writer(cluster);
  const auto members = cluster.member_ids();
  must(cluster.client(cluster.leader()).put("since", "3.4"));
  cluster.patch("{version: " + newest_of(7) + "}");
  expect_way_through(cluster, {newest_of(5), newest_of(6), newest_of(7)});
  expect_settled_on(cluster, 7);
  writer.verify();
  for (const char* minor : {"3.5", "3.6", "3.7"})
    ns.wait_for_event("busy", "SnapshotKept", std::string("vault/busy.before-") + minor);
  const std::string before = cluster.object()["status.snapshotBeforeVersionChange"];

  step("Two minors down is refused");
  cluster.patch("{version: " + newest_of(5) + "}");
  cluster.wait_for("Valid", "False/UnsafeVersionChange", "restore a snapshot from before the upgrade");

  step("The operator restarts once etcd's downgrade is enabled, and again with the members half way");
  const auto restart_operator = [&] { ns.stop_operator(), ns.start_operator(); };
  cluster.patch("{version: " + newest_of(6) + "}");
  ns.wait_for_event("busy", "Downgrading", "etcd 3.6");
  restart_operator();
  expect_way_through(cluster, {newest_of(6)});
  restart_operator();
  expect_settled_on(cluster, 6);
  writer.stop();
  writer.verify();
  EXPECT_EQ(cluster.member_ids(), members);

  step("The snapshot from before 3.7, and the log, both restore into 3.6");
  wait_until_backed_up(ns, "log", cluster.revision());
  const std::string into = ", size: 1, version: " + newest_of(6) + "}, backup: {name: log";
  apply_restore(ns, "kept",
                "etcdCluster: {name: kept" + into + ", snapshot: " + before.substr(before.find('/') + 1) + "}");
  apply_restore(ns, "latest", "etcdCluster: {name: latest" + into + "}");
  for (const char* name : {"kept", "latest"}) wait_for_success(ns, kRestores, name);
  EXPECT_EQ(value_of(Cluster(ns, "kept"), "since"), "3.4");
  writer.verify(Cluster(ns, "latest"));
}

TEST_F(Upgrade, From34To37AndBackTo36WhileIdleWithTlsAndAuth) {
  put_secret(ns, "root", {{"password", "sesame"}});
  const Cluster cluster = create("idle", "{size: 3, version: 3.4.23, TLS: {auto: {}}, auth: {rootSecret: root}}",
                                 {.tls_secret = "idle-client-tls", .root_secret = "root"});
  cluster.wait_for("AuthReady", "True");
  const std::int64_t revision = must(cluster.client(cluster.leader()).put("key", "kept"));
  const Names processes = cluster.processes();
  cluster.patch("{version: " + newest_of(7) + "}");
  const std::string question = cluster.wait_for("Upgrading", "True/AwaitingApproval", "add no user")["message"];
  EXPECT_EQ(cluster.processes(), processes);
  consent_to(question);
  expect_way_through(cluster, {newest_of(5), newest_of(6), newest_of(7)});
  expect_settled_on(cluster, 7);
  EXPECT_THAT(ns.log(ns.leading_operator().name()), HasSubstr("the members agree on their logins"));

  step("A member is lost half way down");
  cluster.patch("{version: " + newest_of(6) + "}");
  expect_way_through(cluster, {newest_of(6)});
  ns.stop_operator();
  const std::vector<Object> pods = cluster.pods();
  const auto is_done = [](const Object& pod) { return pod["spec.containers.0.image"].ends_with(newest_of(6)); };
  for (const Object& pod : pods) {
    eventually(pod.name() + " serves on its image", [&] {
      return pod["spec.containers.0.image"].ends_with(must(cluster.client(pod).status()).version) &&
             cluster.client(pod).health();
    });
  }
  const std::string victim = std::ranges::min_element(pods, {}, is_done)->name();
  cluster.kill_pods({victim});
  ns.start_operator();
  ns.wait_for_event("idle", "Member Removed", victim);
  expect_settled_on(cluster, 6);
  EXPECT_EQ(cluster.revision(), revision);
  for (const Object& pod : cluster.pods())
    EXPECT_EQ(must(cluster.client(pod).range({"key"})).items.at(0).value, "kept");
}

TEST_F(Upgrade, OneMemberGoesFrom36To35AndUpAgain) {
  const Cluster cluster = create("sole", "{size: 1, version: " + newest_of(6) + ", pod: {" + kPvc + "}}");
  const Writer writer(cluster);
  for (const int minor : {5, 6}) {
    cluster.patch("{version: " + newest_of(minor) + "}");
    expect_settled_on(cluster, minor);
    writer.verify();
  }
}

}  // namespace
}  // namespace etcdop::e2e
