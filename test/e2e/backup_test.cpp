#include <gmock/gmock.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "kube/client.h"
#include "store/store.h"

namespace etcdop::e2e {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using Backup = NamespaceTest;
using Kind = StoreServer::Kind;

StoreServer start(Kind kind) { return start_store(kind, StoreServer::Transport::Tls); }

std::int64_t put(const Cluster& cluster, const std::string& key, const std::string& value) {
  std::int64_t revision = 0;
  eventually("a write goes through", [&] { return (revision = must(cluster.client().put(key, value))) > 0; });
  return revision;
}

TEST_F(Backup, RestoresIntoAnotherNamespaceFromOnlyTheBucket) {
  install_definitions();
  const StoreServer minio = start(Kind::Minio);
  const auto bucket = must(store::open(minio.config("safe")));
  const std::string secrets =
      secret_manifest("key", {{"key", std::string(32, 'k')}}) + secret_manifest("root", {{"password", "sesame"}});
  const std::string place = storage(minio, "s3://safe/shop/etcd") + ", encryptionSecret: key";
  const std::string backup = place + ", etcdCluster: {name: shop}, createBucket: true, compression: zstd," +
                             " backupPolicy: {backupIntervalInSecond: 3, maxBackups: 2, verify: true}";
  const std::string cluster_spec =
      "TLS: {auto: {clients: [{secretName: as-root, commonName: root}]}},"
      " auth: {rootSecret: root}, pod: {" +
      kPvc + "}";
  const Access access{"shop-client-tls", "root"};
  const etcd::Login alice{"alice", "wonderland"};
  etcd::Page before;
  etcd::LeaseId lease = 0;
  std::int64_t last_seen = 0;
  std::string old_name;
  {
    const Namespace old("doomed");
    old_name = old.name();
    old.apply(secrets);
    grant_access(old, minio);
    old.install_operator();
    const Cluster shop(old, "shop", access);
    shop.apply("{size: 1, " + cluster_spec + "}");
    shop.wait_until_settled();
    for (int index = 0; index < 20; ++index) put(shop, "key" + std::to_string(index % 15), std::to_string(index));
    const etcd::Client client = shop.client();
    lease = must(client.grant_lease(1h));
    must(client.put("leased", "x", lease));
    must(client.add_user(alice));
    before = must(client.range(etcd::KeyRange::all()));

    step("Back up every few seconds, until the first snapshot has been pruned");
    apply_backup(old, "often", backup);
    const Object first = wait_for_success(old, kBackups, "often");
    EXPECT_EQ(first.condition("Verified")["status"], "True") << first["status"];
    EXPECT_EQ(first["status.etcdRevision"], std::to_string(before.revision));
    eventually("only the two newest are kept", [&] {
      const auto objects = must(bucket->list("shop/"));
      return objects.size() == 2 && "safe/" + objects[0].key > first["status.lastSnapshot.object"];
    });
    apply_backup(old, "by-url",
                 storage(minio, "safe/by-url") + ", etcdEndpoints: ['https://shop-client." + old.name() +
                     ".svc:2379'], clientTLSSecret: as-root");
    wait_for_success(old, kBackups, "by-url");
    old.wait_for_event("often", "BackupSucceeded");
    EXPECT_THAT(must(kube::http_get(old.leading_operator()["status.podIP"], 8080, "/metrics", 10s)),
                ContainsRegex("etcd_operator_backup_last_size_bytes.backup=\"often\"[^ ]* [1-9]"));
    old.stop_operator();
    last_seen = put(shop, "too-late", "x");
  }

  step("The namespace is deleted. Apply the manifests in another, where the operator keeps being restarted");
  ns.apply(secrets);
  grant_access(ns, minio);
  const std::string restore = place + ", etcdCluster: {name: shop, size: 3, " + cluster_spec + "}";
  apply_backup(ns, "often", backup);
  apply_restore(ns, "rescue", restore);
  ns.install_operator();
  const Cluster shop(ns, "shop", access);
  const std::vector<std::function<bool()>> stages{
      [&] { return static_cast<bool>(shop.object()); },
      [&] {
        return std::ranges::any_of(shop.pods(), [](const Object& pod) { return pod["status.phase"] == "Running"; });
      },
      [&] {
        return !shop.pods().empty() && shop.pods()[0].annotation("etcd.database.coreos.com/orders").contains("nonce");
      }};
  for (const auto& reached : stages) {
    eventually("the restore moves on",
               [&] { return reached() || ns.get(kRestores, "rescue")["status.succeeded"] == "true"; });
    ns.stop_operator();
    ns.start_operator();
  }
  EXPECT_EQ(wait_for_success(ns, kRestores, "rescue")["status.phase"], "Succeeded");
  shop.wait_until_settled();
  for (const Object& pod : shop.pods()) {
    const etcd::Page after = must(shop.client(pod).range(etcd::KeyRange::all()));
    EXPECT_TRUE(after.items == before.items) << pod.name();
    EXPECT_GT(after.revision, last_seen);
    EXPECT_EQ(pod.label("etcd.database.coreos.com/epoch"), "1");
  }
  etcd::Target as_alice = shop.target(shop.leader());
  as_alice.login = alice;
  must(etcd::Pool().client(as_alice).check_login());
  const etcd::Client client = shop.client(shop.leader());
  EXPECT_TRUE(failed_with(client.grant_lease(1h, lease), Code::AlreadyExists));
  std::stop_source stop;
  const auto give_up = [&, deadline = wall_time() + 30s](const etcd::ChangeBatch&) {
    if (wall_time() > deadline) stop.request_stop();
    return Result<>();
  };
  EXPECT_TRUE(
      failed_with(client.watch(etcd::KeyRange::all(), last_seen + 1, give_up, stop.get_token()), Code::Expired));

  step("Deleted and applied again, the restore does nothing, and backups go on");
  const std::int64_t revision = put(shop, "since", "kept");
  const Names processes = shop.processes();
  ns.kubectl("delete etcdrestore rescue");
  apply_restore(ns, "rescue", restore);
  EXPECT_EQ(wait_for_refusal(ns, kRestores, "rescue", "nothing was done")["status.phase"], "AlreadyDone");
  EXPECT_EQ(value_of(shop, "since"), "kept");
  EXPECT_EQ(shop.processes(), processes);
  eventually("the other namespace's snapshots are kept beside the newest two", [&] {
    const auto objects = must(bucket->list("shop/etcd_v"));
    return objects.size() >= 4 && std::ranges::count_if(objects, [&](const store::Object& object) {
                                    return object.key.contains("_v" + std::to_string(revision) + "_");
                                  }) == 2;
  });
  eventually("the first namespace is gone", [&] { return !get_global({"v1", "namespaces"}, old_name); });
}

TEST_F(Backup, RefusesBadBackupsAndRestoresGoodOnesInPlace) {
  install_definitions();
  const StoreServer azurite = start(Kind::Azurite);
  const auto container = must(store::open(azurite.config("vault")));
  grant_access(ns, azurite);
  ns.apply(secret_manifest("key", {{"key", std::string(32, 'k')}}) +
           secret_manifest("wrong-key", {{"key", std::string(32, 'w')}}));
  ns.install_operator("--set 'extraArgs={--backup-store-dir=/tmp}'");
  const Cluster newer(ns, "newer");
  newer.apply("{size: 1, version: 3.5.16}");
  const Cluster cluster = create("live", "{size: 1, version: 3.4.23}");
  put(cluster, "state", "backed up");
  eventually("the newer cluster has a version", [&] { return must(newer.client().versions()).cluster == "3.5.0"; });

  step("One-shot backups, the first as coreos/etcd-operator's users write it");
  must(container->create_bucket());
  apply_backup(ns, "plain",
               storage(azurite, "vault/plain") + ", etcdEndpoints: ['http://live-client:2379', 'http://nowhere:2379']");
  apply_backup(ns, "sealed", "etcdCluster: {name: live}, encryptionSecret: key");
  apply_backup(ns, "newer", storage(azurite, "vault/newer") + ", etcdCluster: {name: newer}");
  for (const char* name : {"plain", "sealed", "newer"}) wait_for_success(ns, kBackups, name);
  newer.remove();
  std::string good;
  must(container->get("plain", [&](std::string_view bytes) {
    good += bytes;
    return Result<>();
  }));
  std::string altered = good;
  altered[good.size() / 2] ^= 1;
  must(container->put("altered", {}, [&](const store::Sink& sink) { return sink(altered); }));
  must(container->put("truncated", {}, [&](const store::Sink& sink) { return sink(good.substr(0, 9000)); }));

  step("Each bad restore names its cause, and leaves the cluster alone");
  put(cluster, "state", "latest");
  const Names processes = cluster.processes();
  const std::string uid = cluster.object().uid();
  const std::string into = "etcdCluster: {name: live}, ";
  const std::vector<std::array<std::string, 3>> cases{
      {"path", storage(azurite, "vault/typo"), "no object \"vault/typo\""},
      {"credentials", storage(azurite, "vault/plain", "wrong-store"), "credentials"},
      {"key", "backup: {name: sealed}, encryptionSecret: wrong-key", "wrong encryption key"},
      {"truncated", storage(azurite, "vault/truncated"), "is truncated"},
      {"altered", storage(azurite, "vault/altered"), "has been altered"},
      {"newer", "backup: {name: newer}", "from a newer etcd, 3.5"}};
  for (const auto& [name, source, cause] : cases) apply_restore(ns, name, into + source);
  for (const auto& [name, source, cause] : cases) wait_for_refusal(ns, kRestores, name, cause);
  ns.kubectl("delete etcdrestores --all");
  EXPECT_EQ(cluster.processes(), processes);
  EXPECT_EQ(value_of(cluster, "state"), "latest");

  step("Restore into the running cluster, and undo that");
  const etcd::Client old_member = cluster.client(cluster.leader());
  apply_restore(ns, "back", into + storage(azurite, "vault/plain"));
  const std::string replaced = wait_for_success(ns, kRestores, "back")["status.replacedSnapshot"];
  EXPECT_FALSE(old_member.put("state", "written to the old epoch"));
  cluster.wait_until_settled();
  EXPECT_EQ(value_of(cluster, "state"), "backed up");
  apply_restore(ns, "undo", into + storage(azurite, replaced) + ", ttlSecondsAfterFinished: 0");
  ns.wait_for_event("undo", "RestoreSucceeded");
  eventually("the finished restore is deleted", [&] { return !ns.get(kRestores, "undo"); });
  cluster.wait_until_settled();
  EXPECT_EQ(value_of(cluster, "state"), "latest");

  step("Lose the only copy, and apply the first restore again");
  const std::int64_t last_seen = put(cluster, "state", "lost");
  ns.stop_operator();
  ns.kubectl("delete pod --selector etcd_cluster=live --grace-period 1");
  // What coreos/etcd-operator has finished with is not run again, and its finalizer does not get stuck.
  apply_restore(ns, "done", into + storage(azurite, "vault/plain"));
  ns.kubectl("patch etcdrestore done --subresource status --type merge --patch 'status: {succeeded: true}'");
  ns.kubectl("patch etcdbackup plain --type merge --patch 'metadata: {finalizers: [backup-operator-periodic]}'");
  ns.kubectl("delete etcdbackup plain --wait=false");
  ns.start_operator();
  cluster.wait_for("Available", "False/DataLost");
  eventually("the EtcdBackup is gone", [&] { return !ns.get(kBackups, "plain"); });
  ns.kubectl("delete etcdrestore back");
  apply_restore(ns, "back", into + storage(azurite, "vault/plain"));
  EXPECT_EQ(wait_for_success(ns, kRestores, "back")["status.phase"], "Succeeded");
  EXPECT_EQ(value_of(cluster, "state"), "backed up");
  EXPECT_GT(put(cluster, "state", "new"), last_seen);
  EXPECT_EQ(cluster.object().uid(), uid);
  EXPECT_EQ(ns.get(kRestores, "done")["status"], R"({"succeeded":true})");
}

TEST_F(Backup, RestoresEtcdctlsSnapshotWithLegacyThreeProgramsInOnePod) {
  install_definitions();
  const StoreServer minio = start(Kind::Minio);
  const auto bucket = must(store::open(minio.config("old")));
  must(bucket->create_bucket());
  grant_access(ns, minio);
  ns.install_operator();
  ns.stop_operator();
  const Names programs{"etcd-operator", "etcd-backup-operator", "etcd-restore-operator"};
  for (const std::string& program : {programs[1], programs[2]}) {
    const Json container{{"name", program}, {"image", kOperatorImage}, {"command", {program, "-create-crd=false"}}};
    Json patch = Json::parse(R"({"spec": {"template": {"spec": {"containers": [{
        "env": [{"name": "MY_POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}}})");
    patch["spec"]["template"]["spec"]["containers"][0].update(container);
    ns.kubectl("patch deployment etcd-operator --patch " + shell_word(to_text(patch)));
  }
  ns.start_operator();
  const Cluster cluster = create("legacy", "{size: 1, version: 3.2.17}");
  put(cluster, "state", "saved by hand");

  const TemporaryFolder folder;
  run("etcdctl --endpoints " + host_and_port(cluster.leader()["status.podIP"], 2379) + " snapshot save " +
      folder / "snapshot");
  must(bucket->put("by-hand", {},
                   [&](const store::Sink& sink) { return read_file(folder / "snapshot").and_then(sink); }));
  const std::int64_t last_seen = put(cluster, "state", "later");
  apply_restore(ns, "legacy", "etcdCluster: {name: legacy}, " + storage(minio, "old/by-hand"));
  wait_for_success(ns, kRestores, "legacy");
  EXPECT_EQ(value_of(cluster, "state"), "saved by hand");
  EXPECT_GT(put(cluster, "state", "new"), last_seen);

  step("No job is done twice");
  apply_backup(
      ns, "hourly",
      storage(minio, "old/hourly") + ", etcdCluster: {name: legacy}, backupPolicy: {backupIntervalInSecond: 3600}");
  wait_for_success(ns, kBackups, "hourly");
  const std::string pod = ns.leading_operator().name();
  for (const std::string& lock : programs) {
    const auto holds = [&](const std::string& program) {
      return ns.log(pod, "container=" + program).contains("\"became the leader\" lock=" + lock);
    };
    EXPECT_EQ(std::ranges::count_if(programs, holds), 1) << lock;
  }
  EXPECT_EQ(must(bucket->list("hourly")).size(), 1);

  step("Keys of the v2 API are in no snapshot, and an upgrade asks before it hides them");
  run("curl -fsS -X PUT -d value=1 http://" + host_and_port(cluster.leader()["status.podIP"], 2379) + "/v2/keys/old");
  apply_backup(ns, "v2", storage(minio, "old/v2") + ", etcdCluster: {name: legacy}, backupPolicy: {verify: true}");
  const Object partial = wait_for_success(ns, kBackups, "v2");
  for (const char* type : {"Complete", "Verified"}) {
    EXPECT_EQ(partial.condition(type)["status"], "False");
    EXPECT_THAT(partial.condition(type)["message"], testing::HasSubstr("v2 store"));
  }
  cluster.patch("{version: " + tested_version() + "}");
  cluster.wait_for("Upgrading", "True/V2KeysExist");
}

TEST_F(Backup, KeepsTenantsOfThePlatformStoreApart) {
  install_definitions();
  const StoreServer minio = start(Kind::Minio);
  const Namespace victim("victim");
  const Namespace other("other");
  store::Config account = minio.config("");
  account.secret.insert({{"storageType", "S3"}, {"endpoint", account.endpoint}, {"ca.crt", account.ca}});
  ns.apply(secret_manifest("platform", account.secret));
  ns.install_operator("--set 'watchNamespaces={" + victim.name() + "," + other.name() +
                      "},extraArgs={--backup-store-secret=platform,--backup-store-prefix=host}'");
  const Cluster theirs(victim, "db");
  const Cluster ours(other, "db");
  for (const Cluster& cluster : {theirs, ours}) cluster.apply("{size: 1, version: 3.5.16}");
  for (const Cluster& cluster : {theirs, ours}) put(cluster, "owner", cluster.ns().name());
  apply_backup(victim, "daily", "etcdCluster: {name: db}, backupPolicy: {schedule: '0 0 1 1 *'}");
  const Object stored = wait_for_success(victim, kBackups, "daily");
  const std::string bucket_name = "host-" + victim.name();
  const std::string path = stored["status.lastSnapshot.object"];
  EXPECT_THAT(path, testing::StartsWith(bucket_name + "/daily/etcd.backup_v2_"));
  const auto bucket = must(store::open(minio.config(bucket_name)));
  const auto objects = must(bucket->list(""));

  step("No field of the other tenant's leads to that bucket");
  const std::string from = "etcdCluster: {name: db}, ";
  const std::string bare = "storageType: S3, s3: {endpoint: '" + account.endpoint + "', path: ";
  const std::vector<std::array<std::string, 3>> either_kind{
      {"no-secret", bare + "'" + path + "'}", "--allow-ambient-credentials"},
      {"its-secret", bare + "'" + path + "', awsSecret: platform}", "waiting for Secret platform"},
      {"far-secret", bare + "'" + path + "', awsSecret: ../" + ns.name() + "/platform}", "spec.s3.awsSecret"},
      {"climbing", bare + "'host-" + other.name() + "/../" + path + "'}", "spec.s3.path"},
      {"no-type", "s3: {path: '" + path + "'}", "must be S3"}};
  for (const auto& [name, fields, cause] : either_kind) {
    apply_backup(other, name, from + fields);
    apply_restore(other, name, from + fields);
  }
  apply_restore(other, "by-name", from + "backup: {name: ../" + bucket_name + "/daily}");
  apply_restore(other, "by-snapshot", from + "backup: {name: daily, snapshot: '../../" + path + "'}");
  apply_restore(other, "same-name", from + "backup: {name: daily}");
  for (const auto& [name, fields, cause] : either_kind) {
    wait_for_refusal(other, kBackups, name, cause);
    wait_for_refusal(other, kRestores, name, cause);
  }
  wait_for_refusal(other, kRestores, "by-name", "spec.backup.name");
  wait_for_refusal(other, kRestores, "by-snapshot", "spec.backup.snapshot");
  wait_for_refusal(other, kRestores, "same-name", "\"host-" + other.name() + "\" does not exist");
  other.kubectl("delete etcdrestores,etcdbackups --all");
  apply_backup(other, "daily", from + "backupPolicy: {backupIntervalInSecond: 3600, maxBackups: 1}");
  EXPECT_THAT(wait_for_success(other, kBackups, "daily")["status.lastSnapshot.object"], HasSubstr(other.name()));
  EXPECT_EQ(value_of(ours, "owner"), other.name());
  EXPECT_TRUE(other.list(kube::kSecrets).empty());

  step("A restart adds no snapshot, and the administrator can hand one namespace's backups to another");
  other.kubectl("delete etcdbackup daily");
  other.kubectl("annotate namespace " + other.name() + " etcd.database.coreos.com/backup-id=" + victim.name());
  ns.stop_operator();
  ns.start_operator();
  apply_restore(other, "moved", "etcdCluster: {name: moved, size: 1}, backup: {name: daily}");
  wait_for_success(other, kRestores, "moved");
  EXPECT_EQ(value_of(Cluster(other, "moved"), "owner"), victim.name());
  EXPECT_EQ(victim.get(kBackups, "daily")["status.phase"], "Scheduled");
  EXPECT_TRUE(must(bucket->list("")) == objects);
}

}  // namespace
}  // namespace etcdop::e2e
