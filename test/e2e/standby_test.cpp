#include <gmock/gmock.h>

#include "e2e/backed_up.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/external.h"
#include "e2e/harness/laptop.h"
#include "e2e/harness/manual.h"
#include "e2e/harness/workload.h"
#include "e2e/users.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;

// Once the source rests. Reaching its revision is waited for, and the keys then have to be right at once.
void expect_same(const Cluster& standby, const Cluster& source) {
  const etcd::Client original = source.client(source.leader());
  eventually("the short leases have ended", [&] { return !has_short_lease(original); });
  const etcd::Page page = must(original.range(etcd::KeyRange::all()));
  eventually(standby.name() + " has revision " + std::to_string(page.revision), [&] {
    const Object status = standby.object();
    require(status["status.standby.revision"] == std::to_string(page.revision), status["status"]);
    return status["status.standby.clusterID"] == id_of(source);
  });
  standby.wait_until_settled();
  standby.wait_for("Following", "True");
  for (const Object& pod : standby.pods()) {
    const etcd::Page copy = must(standby.client(pod).range(etcd::KeyRange::all()));
    require(copy.revision == page.revision && copy.items == page.items, pod.name() + " differs from its source");
  }
}

etcd::Client as(const etcd::Login& login, etcd::Target target) {
  target.login = login;
  return etcd::Pool().client(std::move(target), 10s);
}

class Standby : public BackedUpTest {
 protected:
  void SetUp() override {
    BackedUpTest::SetUp();
    put_secret(ns, "root", {{"password", kRoot.password}});
    put_secret(ns, "twin-root", {{"password", "another"}});
  }

  static void add_alice(const Cluster& cluster) {
    const etcd::Client root = cluster.client(cluster.leader());
    must(root.add_user(kAlice));
    must(root.add_role("alice"));
    must(root.grant_role("alice", "alice"));
    must(root.grant_permission("alice", etcd::KeyRange::prefix("alice/"), etcd::Permission::ReadWrite));
  }
  static void expect_alice(const Cluster& cluster) {
    const etcd::Client alice = as(kAlice, cluster.client().target());
    must(alice.put("alice/diary", "dear"));
    EXPECT_TRUE(failed_with(alice.put("elsewhere", "x"), Code::Forbidden));
  }
};

TEST_F(Standby, FollowsABucketThroughEveryChangeAndIsPromoted) {
  const Cluster source = create("db", "{size: 1, version: 3.5.37, auth: {rootSecret: root}}", {.root_secret = "root"});
  const std::uint64_t seed = chosen_seed();
  Workload(source.client(), seed).run(50);
  const std::string key(32, 'k');
  put_secret(ns, "key", {{"key", key}});
  const std::string log = backup("continuous: true") + ", encryptionSecret: key";
  ns.apply(secret_manifest("reader", minio.read_only_secret()));
  const Cluster twin(ns, "twin", {.root_secret = "twin-auto-standby"});
  twin.apply("{size: 1, version: 3.5.37, auth: {rootSecret: twin-root}, pod: {" + kPvc + "}, standby: {" +
             storage(minio, "vault/db", "reader") + ", encryptionSecret: key}}");
  twin.wait_for("Following", "False/Seeding");
  apply_backup(ns, "log", log);
  twin.wait_for("Following", "True");
  Workload(source.client(), seed + 1).run(200);
  expect_same(twin, source);
  EXPECT_EQ(twin.object()["status.state"], "Standby");

  step("Nothing else writes to it");
  EXPECT_TRUE(failed_with(etcd::Pool().client(twin.service_target(), 2s).status(), Code::Unavailable));
  etcd::Target member = twin.target(twin.leader());
  for (const char* password : {"sesame", "another"})
    EXPECT_TRUE(failed_with(as({"root", password}, member).put("key", "x"), Code::Unauthenticated));
  member.login.reset();
  EXPECT_TRUE(failed_with(etcd::Pool().client(member).put("key", "x"), Code::Unauthenticated));
  apply_restore(ns, "over-it", "etcdCluster: {name: twin}, backup: {name: log}");
  wait_for_refusal(ns, kRestores, "over-it", "has spec.standby");
  ns.kubectl("delete etcdrestore over-it");
  apply_backup(ns, "own",
               "etcdCluster: {name: twin}, backupPolicy: {continuous: true}, encryptionSecret: key, " +
                   storage(minio, "vault/db"));
  wait_for_refusal(ns, kBackups, "own", "to be promoted");

  step("It says so while the store is down");
  minio.kill();
  twin.wait_for("Following", "False");
  EXPECT_NE(twin.object()["status.state"], "Standby");
  minio.start();

  step("It grows, is upgraded and heals under writes");
  const std::string id = id_of(twin);
  {
    const Writer writer(source);
    twin.patch("{size: 3, version: 3.6.18}");
    twin.wait_until_settled();
    twin.kill_pods({twin.leader().name()});
    writer.wait_for_writes();
  }
  expect_same(twin, source);
  EXPECT_EQ(id_of(twin), id);

  step("It follows its source through a restore");
  const std::int64_t good = write_key(source, "good");
  wait_until_backed_up(ns, "log", write_key(source, "bad"));
  apply_restore(ns, "back", "etcdCluster: {name: db}, backup: {name: log}, toRevision: " + std::to_string(good));
  wait_for_success(ns, kRestores, "back");
  source.wait_until_settled();
  must(source.client().put("after", "the restore"));
  expect_same(twin, source);
  EXPECT_EQ(must(twin.client(twin.leader()).range({"key"})).items.at(0).value, "good");

  step("And across a gap in the log");
  ns.kubectl("delete etcdbackup log");
  write_key(source, "unlogged");
  must(source.client().compact(write_key(source, "unlogged too")));
  apply_backup(ns, "log", log);
  wait_until_backed_up(ns, "log", write_key(source, "logged"));
  expect_same(twin, source);

  step("The promotion takes the rest of the log, and outlasts its operator at each stage");
  twin.patch("{paused: true}");
  twin.wait_for("Following", "False/Paused");
  add_alice(source);
  const etcd::LeaseId lease = must(source.client().grant_lease(3h));
  const std::int64_t last = must(source.client().put("leased", "x", lease));
  wait_until_backed_up(ns, "log", last);
  must(source.client().add_role("calls-for-a-snapshot"));
  eventually("a snapshot has the new user",
             [&] { return ns.get(kBackups, "log")["status.etcdRevision"] == std::to_string(last); });
  const std::vector<etcd::KeyValue> items = items_of(source.client());
  twin.patch("{paused: false, standby: null}");
  for (const std::string stage : {"\"stopping\"", "\"converting\""}) {
    eventually("the promotion is " + stage, [&] {
      const std::string state = twin.object().annotation("etcd.database.coreos.com/state");
      return state.contains(stage) || state.contains("\"converting\"") || state.contains("by promotion");
    });
    ns.stop_operator();
    ns.start_operator();
  }
  const Cluster promoted(ns, "twin", {.root_secret = "twin-root"});
  promoted.wait_for("Available", "True/QuorumServing");
  promoted.wait_until_settled();
  EXPECT_EQ(promoted.object()["status.lastRecovery.revision"], std::to_string(last));
  EXPECT_EQ(promoted.object()["status.standby"], "");
  for (const Object& pod : promoted.pods()) EXPECT_TRUE(items_of(promoted.client(pod)) == items) << pod.name();
  EXPECT_EQ(must(promoted.client().lease_lifetime(lease)), 3h);
  expect_alice(promoted);

  step("Both store their backups at one path, and each restores as itself");
  wait_until_backed_up(ns, "own", write_key(promoted, "the twin's"));
  wait_until_backed_up(ns, "log", write_key(source, "the source's"));
  for (const auto& [cluster, value] : {std::pair(&promoted, "the twin's"), {&source, "the source's"}}) {
    const Folder folder;
    export_backup(minio, "vault/db", folder / "db",
                  "--cluster-id " + id_of(*cluster) + " --encryption-key " + folder.write("key", key));
    EXPECT_TRUE(must(read_file(folder / "db")).contains(value));
  }
}

TEST_F(Standby, SwapsRolesWithARunningClusterAndIsCloned) {
  const Namespace other("staging");
  ns.install_operator("--set 'watchNamespaces={" + ns.name() + "," + other.name() + "}'");
  const Cluster source =
      create("db", "{size: 1, TLS: {auto: {}}, auth: {rootSecret: root}}", {"db-client-tls", "root"});
  const Cluster twin(ns, "shop", {"shop-client-tls", "shop-auto-standby"});
  twin.apply("{size: 3, TLS: {auto: {}}, auth: {rootSecret: twin-root}, standby: {etcdCluster: {name: db}}}");
  twin.wait_for("Following", "True");
  Workload(source.client(), chosen_seed()).run(200);
  add_alice(source);
  const etcd::LeaseId lease = must(source.client().grant_lease(1h));
  must(source.client().put("leased", "x", lease));
  expect_same(twin, source);
  EXPECT_GT(must(twin.client(twin.leader()).lease_lifetime(lease)), std::chrono::years(40));

  step("Neither its client certificate nor the plugin can write");
  etcd::Target certified = twin.target(twin.leader());
  certified.login.reset();
  EXPECT_TRUE(failed_with(etcd::Pool().client(certified).put("key", "x"), Code::Unauthenticated));
  const Laptop laptop(ns, 5);
  EXPECT_EQ(laptop.etcd("ctl shop -- get leased --print-value-only"), "x");
  EXPECT_THAT(laptop.refusal("ctl shop -- put key x"), HasSubstr("permission denied"));
  EXPECT_THAT(laptop.etcd("status shop"), HasSubstr("EtcdCluster db"));
  EXPECT_THAT(laptop.refusal("promote db"), HasSubstr("db is not a standby"));
  EXPECT_THAT(laptop.refusal("promote shop", "n\n"), HasSubstr("nothing was changed"));

  step("It is promoted while its source still takes writes");
  const Cluster promoted(ns, "shop", {"shop-client-tls", "twin-root"});
  {
    const Writer writer(source);
    eventually("the standby has seen one", [&, revision = source.revision()] {
      return parse_integer(twin.object()["status.standby.revision"]) >= revision;
    });
    EXPECT_THAT(laptop.type("kubectl etcd promote shop"), HasSubstr("the source took a write just now"));
    ns.wait_for_event("shop", "SourceStillWrites");
  }
  eventually("the status says so too",
             [&] { return promoted.object()["status.lastRecovery.loss"].contains("has gone on to revision"); });
  promoted.wait_until_settled();
  expect_alice(promoted);

  step("The old primary gives up those writes only with consent");
  source.patch("{standby: {etcdCluster: {name: shop}}}");
  const std::string question = source.wait_for("Following", "False/Seeding", "it lacks the writes")["message"];
  must(source.client().health());
  consent_to(question);
  write_key(promoted, "new");
  const Cluster demoted(ns, "db", {"db-client-tls", "db-auto-standby"});
  expect_same(demoted, promoted);

  step("Clones have the data, and an identity of their own");
  laptop.type(ManualPage("docs/standby.md", {{"rehearsal", "copy"}}).command("Clone", 1));
  promoted.patch("{size: 1}");
  laptop.etcd("clone shop copy --to-namespace " + other.name());
  for (const Namespace* place : {&ns, &other}) {
    const Cluster clone(*place, "copy", {"copy-client-tls", "copy-root"});
    clone.wait_until_settled();
    EXPECT_TRUE(items_of(clone.client()) == items_of(promoted.client()));
    EXPECT_NE(id_of(clone), id_of(promoted));
    EXPECT_TRUE(failed_with(as({"root", "another"}, clone.service_target()).check_login(), Code::Unauthenticated));
    expect_alice(clone);
  }

  step("Another namespace may not follow unasked");
  const Cluster spy(other, "spy");
  spy.apply("{size: 1, standby: {etcdCluster: {name: shop, namespace: " + ns.name() + "}}}");
  spy.wait_for("Following", "False/Seeding", "etcd.database.coreos.com/standbys");
  EXPECT_THAT(spy.pods(), testing::IsEmpty());
}

}  // namespace
}  // namespace etcdop::e2e
