// Drills, copies and manifests that are applied again: a cluster serves only its own data, or data that was chosen.

#include <gmock/gmock.h>

#include "base/json.h"
#include "base/text.h"
#include "e2e/backed_up.h"
#include "store/store.h"

namespace etcdop::e2e {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr char kState[] = "etcd.database.coreos.com/state";
constexpr char kMember[] = "etcd.database.coreos.com/member";

using Lineage = BackedUpTest;

TEST_F(Lineage, ADrillFromTheSameManifestsIsNeverTakenForProduction) {
  const std::string spec = "{size: 1, recovery: {policy: Automatic, backup: log}}";
  const auto apply_manifests = [&](const Cluster& cluster) {
    apply_backup(cluster.ns(), "log", backup("continuous: true, maxBackups: 1"));
    cluster.apply(spec);
  };
  apply_manifests(db);
  wait_until_backed_up(ns, "log", write_key(db, "before the drill"));
  {
    const Namespace elsewhere("drill");
    grant_access(elsewhere, minio);
    elsewhere.install_operator();
    const Cluster drill(elsewhere, "db");
    apply_manifests(drill);
    drill.wait_until_settled();
    EXPECT_EQ(value_of(drill, "key"), "before the drill");
    wait_until_backed_up(elsewhere, "log", write_key(drill, "of the drill"));
    elsewhere.stop_operator();
  }
  wait_until_backed_up(ns, "log", write_key(db, "after the drill"));
  wait_until_restorable("log");

  step("A recovery and a restore take production's own data");
  std::string id = id_of(db);
  db.lose_pods(names_of(db.pods()));
  wait_for_other_id(db, id);
  EXPECT_EQ(value_of(db, "key"), "after the drill");
  EXPECT_THAT(db.object()["status.lastRecovery.loss"], HasSubstr("at most the last"));
  wait_until_backed_up(ns, "log", write_key(db, "after the recovery"));
  apply_restore(ns, "latest", "etcdCluster: {name: db}, backup: {name: log}");
  wait_for_success(ns, kRestores, "latest");
  EXPECT_EQ(value_of(db, "key"), "after the recovery");

  step("With only the manifests left, the operator names both and asks");
  db.wait_until_settled();
  wait_until_backed_up(ns, "log", write_key(db, "the last"));
  id = id_of(db);
  destroy(db);
  db.apply(spec);
  EXPECT_THAT(db.wait_for("Available", "False", "needs a choice")["message"],
              AllOf(HasSubstr(id + " (" + ns.name() + "/db)"), HasSubstr("(drill-")));
  apply_restore(ns, "chosen", "etcdCluster: {name: db}, backup: {name: log}, clusterID: '" + id + "'");
  wait_for_success(ns, kRestores, "chosen");
  EXPECT_EQ(value_of(db, "key"), "the last");
}

TEST_F(Lineage, AnEmptyClusterAfterADisasterBuriesNothing) {
  const auto apply_backups = [&] {
    apply_backup(ns, "once", backup("", "vault/once"));
    apply_backup(ns, "often", backup("backupIntervalInSecond: 1, maxBackups: 1"));
  };
  db.apply("{size: 1}");
  write_key(db, "good");
  apply_backups();
  for (const char* name : {"once", "often"}) wait_until_restorable(name);
  const std::string good = id_of(db);
  ns.kubectl("delete etcdbackups --all");
  destroy(db);

  db.apply("{size: 1}");
  db.wait_until_settled();
  write_key(db, "of the newcomer");
  apply_backups();
  wait_for_refusal(ns, kBackups, "once", "a snapshot of another cluster, with the ID " + good);
  const std::string first = wait_for_success(ns, kBackups, "often")["status.lastSnapshot.object"];
  eventually("it has pruned", [&] {
    const Object often = ns.get(kBackups, "often");
    return often["status.lastSnapshot.object"] != first && often["status.lastSnapshot.clusterID"] == id_of(db) &&
           often.condition("Pruned")["status"] == "True";
  });
  const std::string restore = "etcdCluster: {name: db}, backup: {name: often}";
  apply_restore(ns, "back", restore);
  wait_for_refusal(ns, kRestores, "back", "cluster ID " + good);
  apply_restore(ns, "back", restore + ", clusterID: '" + good + "'");
  eventually("it has succeeded", [&] { return ns.get(kRestores, "back")["status.phase"] == "Succeeded"; });
  EXPECT_EQ(value_of(db, "key"), "good");
}

TEST_F(Lineage, AnOldCopyOfTheObjectAndOldPvcsChangeNothingUnasked) {
  const std::string on_pvcs = "{size: 1, recovery: {backup: log}, pod: {" + kPvc + "}}";
  apply_backup(ns, "log", backup("continuous: true"));
  db.apply(on_pvcs);
  db.wait_until_settled();
  wait_until_backed_up(ns, "log", write_key(db, "first epoch"));
  const std::string old_state = db.object().annotation(kState);
  apply_restore(ns, "again", "etcdCluster: {name: db}, backup: {name: log}");
  wait_for_success(ns, kRestores, "again");
  db.wait_until_settled();
  wait_until_backed_up(ns, "log", write_key(db, "second epoch"));

  step("The state from before the restore is put back");
  const Names processes = db.processes();
  const std::string id = id_of(db);
  ns.kubectl("annotate --overwrite etcdcluster db " + shell_word(kState + ("=" + old_state)));
  ns.wait_for_event("db", "Revived", "epoch 2");
  db.wait_until_settled();
  EXPECT_EQ(db.processes(), processes);
  EXPECT_EQ(id_of(db), id);

  step("Only the first epoch's PVC is left");
  const std::string pvc = db.pods().at(0).name();
  destroy(db);
  ns.kubectl("delete persistentvolumeclaim " + pvc);
  db.apply(on_pvcs);
  db.wait_for("Progressing", "False/Blocked", "may hold later data: cluster ID " + id);
  EXPECT_THAT(db.pods(), testing::IsEmpty());
  apply_restore(ns, "newer", "etcdCluster: {name: db}, backup: {name: log}");
  wait_for_success(ns, kRestores, "newer");
  EXPECT_EQ(value_of(db, "key"), "second epoch");
}

TEST_F(Lineage, AVolumeThatWasTakenBackServesNoClientUnasked) {
  const std::string on_pvcs = "{size: 1, recovery: {backup: often}, pod: {" + kPvc + "}}";
  apply_backup(ns, "often", backup("backupIntervalInSecond: 1, maxBackups: 1"));
  db.apply(on_pvcs);
  write_key(db, "earlier");
  const std::string volume = shell_word(run("sandbox claim-dir " + ns.name() + " " + db.pvcs().at(0).name()));
  const auto stop = [&] {
    db.remove();
    db.wait_until_no_pods();
  };
  stop();
  const TemporaryFolder saved;
  run("cp -a " + volume + "/. " + saved / "");

  step("A volume that is as far as its backup serves by itself");
  db.apply(on_pvcs);
  const std::int64_t later = write_key(db, "later");
  wait_until_backed_up(ns, "often", later);
  stop();

  run("rm -r " + volume + "/* && cp -a " + saved / ". " + volume);
  db.apply(on_pvcs);
  db.wait_for("Recovering", "False/AwaitingConsent", "may hold later data: revision " + std::to_string(later));
  db.wait_for("Available", "False", "clients are kept out");
  EXPECT_FALSE(
      etcd::Pool().client({ns.get(kube::kServices, "db-client")["spec.clusterIP"], 2379}).put("key", "on old data"));
  wait_for_refusal(ns, kBackups, "often", "to be compared with its backup");
  apply_restore(ns, "newer", "etcdCluster: {name: db}, backup: {name: often}");
  wait_for_success(ns, kRestores, "newer");
  EXPECT_EQ(value_of(db, "key"), "later");
}

TEST_F(Lineage, TwoBackupsOnOnePathAndAWrongClockPruneAndOutrankNothing) {
  db.apply("{size: 1}");
  write_key(db, "first");
  apply_backup(ns, "daily", backup("backupIntervalInSecond: 86400"));
  const std::string daily =
      wait_for_success(ns, kBackups, "daily")["status.lastSnapshot.object"].substr(sizeof "vault");
  const auto bucket = must(store::open(minio.config("vault")));
  const store::Source same = [&](const store::Sink& sink) {
    return must(store::open(minio.config("vault")))->get(daily, sink);
  };
  must(bucket->put("db_v2_2099-01-01-00:00:00", must(bucket->labels(daily)), same));

  const std::int64_t second = write_key(db, "second");
  apply_backup(ns, "often", backup("backupIntervalInSecond: 1, maxBackups: 1"));
  wait_until_backed_up(ns, "often", second);
  eventually("it has pruned", [&] { return ns.get(kBackups, "often").condition("Pruned")["status"] == "True"; });
  EXPECT_TRUE(bucket->labels(daily));

  step("The snapshot that a restore has verified is pruned while its member waits for a node");
  apply_restore(ns, "latest",
                "etcdCluster: {name: copy, size: 1, pod: {nodeSelector: {pool: none}}}, " + storage(minio, "vault/db"));
  eventually("it is pruned", [&] {
    const std::string object = ns.get(kRestores, "latest")["status.snapshot.object"];
    return !object.empty() && !attempt(minio.curl(object) + "--head").ok;
  });
  ns.kubectl("delete etcdbackup often");
  Cluster(ns, "copy").patch("{pod: null}");
  wait_for_success(ns, kRestores, "latest");
  EXPECT_EQ(value_of({ns, "copy"}, "key"), "second");
}

TEST_F(Lineage, ACopyOfTheVolumesBecomesAClusterOfItsOwn) {
  const std::string on_pvcs = "{size: 3, pod: {" + kPvc + "}}";
  db.apply(on_pvcs);
  db.wait_until_settled();
  Writer writer(db);
  writer.stop();
  writer.verify();
  write_key(db, "original");
  const auto members = db.member_ids();

  const Namespace elsewhere("copy");
  for (const Object& pvc : db.pvcs()) {
    Json copy{{"apiVersion", "v1"}, {"kind", "PersistentVolumeClaim"}, {"spec", pvc.json()["spec"]}};
    copy["spec"].erase("volumeName");
    copy["metadata"] = {{"name", pvc.name()},
                        {"labels", pvc.json()["metadata"]["labels"]},
                        {"annotations", {{kMember, pvc.annotation(kMember)}}}};
    elsewhere.apply(to_text(copy));
    eventually("it is bound", [&] { return elsewhere.get(kube::kPvcs, pvc.name())["status.phase"] == "Bound"; });
    const auto folder_in = [&](const Namespace& one) {
      return run("sandbox claim-dir " + one.name() + " " + pvc.name());
    };
    run("cp -a " + shell_word(folder_in(ns) + "/.") + " " + shell_word(folder_in(elsewhere)));
  }
  elsewhere.install_operator();
  const Cluster copy(elsewhere, "db");
  copy.apply(on_pvcs);
  elsewhere.wait_for_event("db", "Recovered", "survivor");
  copy.wait_until_settled();
  EXPECT_NE(copy.id(), db.id());
  writer.verify(copy);

  write_key(copy, "of the copy");
  EXPECT_EQ(db.member_ids(), members);
  for (const Object& pod : db.pods()) EXPECT_EQ(must(db.client(pod).range({"key"})).items.at(0).value, "original");
}

TEST_F(Lineage, ABackupThatIsNotNamedIsCheckedRepairedAndRecoveredFrom) {
  ns.kubectl("create secret generic root --from-literal password=first");
  const Cluster cluster =
      create("db", "{size: 1, auth: {rootSecret: root}, recovery: {policy: Automatic}}", {"", "root"});
  write_key(cluster, "stored");
  apply_backup(ns, "daily", backup("backupIntervalInSecond: 86400"));
  wait_until_restorable("daily");

  step("The snapshot is deleted, and a new operator looks at once");
  const auto bucket = must(store::open(minio.config("vault")));
  must(bucket->remove(must(bucket->list("db_v")).at(0).key));
  ns.stop_operator();
  ns.start_operator();
  eventually("there is a new one", [&] { return must(bucket->list("db_v")).size() == 1; });
  wait_until_restorable("daily");

  step("Root's password changes, and data with the old one, which nothing remembers, is recovered");
  ns.apply(secret_manifest("root", {{"password", "second"}}));
  ns.wait_for_event("db", "PasswordChanged");
  cluster.wait_for("AuthReady", "True");
  const std::string id = id_of(cluster);
  cluster.lose_pods(names_of(cluster.pods()));
  wait_for_other_id(cluster, id);
  EXPECT_EQ(cluster.object()["status.lastRecovery.source"], "EtcdBackup daily");
  EXPECT_EQ(value_of(cluster, "key"), "stored");
  eventually("the new epoch has a snapshot",
             [&] { return ns.get(kBackups, "daily")["status.lastSnapshot.clusterID"] == id_of(cluster); });
}

}  // namespace
}  // namespace etcdop::e2e
