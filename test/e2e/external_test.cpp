#include "e2e/harness/external.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/laptop.h"
#include "e2e/harness/manual.h"
#include "e2e/harness/workload.h"
#include "kube/client.h"

namespace etcdop::e2e {
namespace {

using testing::ContainsRegex;
using External = OperatorTest;

TEST_F(External, IsWatchedBackedUpAndRestored) {
  const Authority authority;
  const HostEtcd old(authority, 23790);
  const HostEtcd stranger(authority, 23792);
  const StoreServer minio = start_store();
  grant_access(ns, minio);
  turn_auth_on(old.client());
  must(old.client(kAlice).put("alice/diary", "dear"));
  const std::string key(32, 'k');
  put_secret(ns, "key", {{"key", key}});

  step("Its objects arrive in the worst order, with mistakes");
  const std::string access =
      ", clientTLSSecret: client, caConfigMap: {name: ca}, auth: {rootSecret: root}, maintenance: {}";
  const std::string source = ", externalEtcd: {name: shop}, createBucket: true, encryptionSecret: key";
  apply_backup(ns, "stream",
               storage(minio, "safe/stream") + source + ", backupPolicy: {continuous: true, schedule: '0 3 * * *'}");
  wait_for_refusal(ns, kBackups, "stream", "waiting for ExternalEtcd shop to exist");
  apply_external(ns, "shop", "endpoints: ['" + old.url() + "', '" + stranger.url() + "']" + access);
  wait_for_external(ns, "shop", "Available", "False/NoCredentials", "Secret client");
  const Leaf leaf = authority.issue({});
  put_secret(ns, "client", {{"tls.crt", leaf.certificate}, {"tls.key", leaf.key}});
  put_secret(ns, "root", {{"password", "sesame"}});
  ns.kubectl("create configmap ca --from-file ca.crt=/dev/stdin", authority.certificate());
  wait_for_external(ns, "shop", "Valid", "False/DifferentClusters", stranger.url());
  wait_for_refusal(ns, kBackups, "stream", "more than one etcd cluster");
  put_secret(ns, "root", {{"password", "wrong"}});
  apply_external(ns, "shop", "endpoints: ['" + old.url() + "']" + access);
  EXPECT_EQ(wait_for_external(ns, "shop", "Degraded", "True/LoginRefused").condition("Available")["status"], "True");
  put_secret(ns, "root", {{"password", "sesame\n"}});

  const Object shop = wait_for_external(ns, "shop", "Degraded", "False");
  EXPECT_EQ(shop["status.clusterID"], to_hex(must(old.client().status()).cluster_id));
  EXPECT_EQ(shop["status.leader"], "host");
  EXPECT_EQ(shop["status.memberDetails.0.dbSize"], "1Mi");
  EXPECT_EQ(shop["status.memberDetails.0.quota"], "2Gi");
  EXPECT_THAT(must(kube::http_get(ns.leading_operator()["status.podIP"], 8080, "/metrics", 10s)),
              ContainsRegex("etcd_operator_member_db_size_bytes[^ ]*kind=\"ExternalEtcd\"[^ ]* [1-9]"));
  wait_for_success(ns, kBackups, "stream");

  step("Its backup is restored into an EtcdCluster");
  const Cluster moved(ns, "shop", {"shop-client-tls", "root"});
  Writer writer(moved, {.route = [&] { return old.client().target(); }});
  writer.stop();
  const etcd::Page before = must(old.client().range(etcd::KeyRange::all()));
  apply_backup(ns, "final", storage(minio, "safe/final") + source);
  EXPECT_EQ(wait_for_success(ns, kBackups, "final")["status.etcdRevision"], std::to_string(before.revision));
  apply_restore(
      ns, "move-in",
      "backup: {name: final}, etcdCluster: {name: shop, size: 1, TLS: {auto: {}}, auth: {rootSecret: root}, version: " +
          tested_version() + "}");
  wait_for_success(ns, kRestores, "move-in");
  moved.wait_until_settled();
  writer.verify();
  EXPECT_EQ(must(moved.client(moved.leader()).range(etcd::KeyRange::all())).items, before.items);
  etcd::Target as_alice = moved.target(moved.leader());
  as_alice.login = kAlice;
  EXPECT_EQ(must(etcd::Pool().client(as_alice).range({"alice/diary"})).items.at(0).value, "dear");
  EXPECT_TRUE(failed_with(etcd::Pool().client(as_alice).put("elsewhere", "x"), Code::Forbidden));
  EXPECT_EQ(ns.get(kExternalEtcds, "shop")["metadata.resourceVersion"], shop["metadata.resourceVersion"]);

  step("The kubeadm runbook: with only the store and the key, the continuous backup becomes a data directory");
  const Folder outside;
  const std::string snapshot = outside / "snapshot.db";
  export_backup(minio, "safe/stream", snapshot, "--encryption-key " + outside.write("key", key));
  const HostEtcd reborn(authority, 23794,
                        "etcdutl snapshot restore " + snapshot + " --bump-revision 1000000000 --mark-compacted");
  EXPECT_EQ(must(reborn.client().range(etcd::KeyRange::all())).items, before.items);
}

TEST_F(External, IsMovedInAsTheManualSays) {
  const Authority authority;
  const HostEtcd old(authority, 23796);
  turn_auth_on(old.client());
  Workload(old.client(), chosen_seed()).run(100);
  const Leaf leaf = authority.issue({});
  put_secret(ns, "client", {{"tls.crt", leaf.certificate}, {"tls.key", leaf.key}, {"ca.crt", authority.certificate()}});
  put_secret(ns, "old-etcd", {{"etcd-root-password", "sesame"}});
  const ManualPage page(
      "docs/moving-in.md",
      {{"[http://old-etcd:2379]", "['" + old.url() + "']\n  clientTLSSecret: client"}, {"3.6.18", tested_version()}});
  const Laptop laptop(ns, 4);
  const Cluster shop(ns, "shop", {.root_secret = "root"});
  Writer writer(shop, {.interval = 20ms, .route = [&] { return old.client(kRoot).target(); }});
  for (const int block : {1, 2, 3}) laptop.type(page.command("Prepare", block));
  for (const int block : {1, 2}) laptop.type(page.command("Follow", block));

  step("What changes in the last moment comes along too");
  const etcd::LeaseId lease = must(old.client().grant_lease(2h));
  const etcd::Login alice{"alice", "looking-glass"};
  must(old.client().change_password(alice));
  must(old.client(alice).put("alice/diary", "dear"));
  eventually("the short leases have ended", [&] { return !has_short_lease(old.client()); });
  writer.stop();
  const etcd::Page before = must(old.client().range(etcd::KeyRange::all()));
  EXPECT_THAT(laptop.type(page.command("Cut over", 1)),
              testing::HasSubstr("takes writes, with the data of revision " + std::to_string(before.revision) + "\n"));
  EXPECT_GT(must(shop.client().put("after", "the move")), before.revision);
  must(shop.client().erase({"after"}));
  shop.wait_until_settled();
  writer.verify();
  for (const Object& pod : shop.pods()) EXPECT_TRUE(items_of(shop.client(pod)) == before.items) << pod.name();
  EXPECT_EQ(must(shop.client().lease_lifetime(lease)), 2h);
  etcd::Target as_alice = shop.service_target();
  as_alice.login = alice;
  EXPECT_EQ(must(etcd::Pool().client(as_alice).range({"alice/diary"})).items.at(0).value, "dear");
  EXPECT_TRUE(failed_with(etcd::Pool().client(as_alice).put("elsewhere", "x"), Code::Forbidden));
  EXPECT_EQ(must(old.client().status()).revision, before.revision);
}

}  // namespace
}  // namespace etcdop::e2e
