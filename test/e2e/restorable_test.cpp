// What an EtcdBackup says of itself is true, also after damage and outages.

#include <gmock/gmock.h>

#include <format>

#include "e2e/backed_up.h"
#include "store/store.h"

namespace etcdop::e2e {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Restorable = BackedUpTest;
using Damage = BackedUpTest;

TEST_F(Damage, IsReportedAndRepairedWhileTheLogStreams) {
  // Each backup's name, and the start of the key that it loses. The last loses all.
  const std::map<std::string, std::string> losses{
      {"base", "base_v"}, {"segment", "segment_log/0"}, {"whole", "whole_"}};
  db.apply("{size: 1}");
  write_key(db, "first");
  for (const auto& [name, prefix] : losses) apply_backup(ns, name, backup("continuous: true", "vault/" + name));
  for (const auto& [name, prefix] : losses) wait_until_restorable(name);
  for (const char* value : {"second", "third"}) {
    const std::int64_t revision = write_key(db, value);
    for (const auto& [name, prefix] : losses) wait_until_backed_up(ns, name, revision);
  }
  const auto bucket = must(store::open(minio.config("vault")));
  std::map<std::string, std::string> timelines;
  for (const auto& [name, prefix] : losses) {
    timelines[name] = ns.get(kBackups, name)["status.changeLog.timeline"];
    auto objects = must(bucket->list(prefix));
    if (name != "whole") objects.resize(1);
    for (const store::Object& object : objects) must(bucket->remove(object.key));
  }

  for (const auto& [name, prefix] : losses) {
    ns.wait_for_event(name, "BackupDamaged", "is missing");
    eventually(name + " has a new timeline",
               [&] { return ns.get(kBackups, name)["status.changeLog.timeline"] != timelines[name]; });
    wait_until_restorable(name);
    apply_restore(ns, name, std::format("etcdCluster: {{name: {0}, size: 1}}, backup: {{name: {0}}}", name));
  }
  for (const auto& [name, prefix] : losses) {
    wait_for_success(ns, kRestores, name);
    EXPECT_EQ(value_of({ns, name}, "key"), "third") << name;
  }
}

TEST_F(Restorable, AnOutageOfTheLogHasNoTimesAndWidensTheBoundOfALoss) {
  apply_backup(ns, "log", backup("continuous: true"));
  db.apply("{size: 1, recovery: {policy: Automatic, backup: log, maxLossSeconds: 5}}");
  const std::int64_t before = write_key(db, "before");
  wait_until_backed_up(ns, "log", before);
  wait_until_restorable("log");
  const auto let_pass = [](Duration span) {
    eventually("time has passed", [until = wall_time() + span] { return wall_time() > until; });
  };

  step("A time within an outage of the operator is refused");
  ns.stop_operator();
  const auto doctor = [&] { return attempt("build/bin/kubectl-etcd -n " + ns.name() + " doctor db").out; };
  ns.kubectl("patch etcdbackup log --subresource status --type merge --patch " +
             shell_word(R"({"status": {"lastChecked": ")" + format_time(wall_time() - 6min) + "\"}}"));
  EXPECT_THAT(doctor(), HasSubstr("has not been seen there lately"));
  write_key(db, "during");
  let_pass(5s);
  const Time within = wall_time();
  let_pass(1s);
  const std::int64_t after = write_key(db, "after");
  ns.start_operator();
  wait_until_backed_up(ns, "log", after);
  EXPECT_THAT(doctor(), HasSubstr("log can restore"));
  apply_restore(ns, "gap",
                "etcdCluster: {name: never, size: 1}, backup: {name: log}, toTime: '" + format_time(within) + "'");
  EXPECT_THAT(wait_for_refusal(ns, kRestores, "gap", "was not being kept")["status.reason"],
              AllOf(HasSubstr(std::format("before it is revision {},", before)),
                    HasSubstr(std::format("after it is revision {},", before + 1))));

  step("The pod dies before the log can catch up on another");
  Writer writer(db);
  const Time safe = wait_until_backed_up(ns, "log", db.revision());
  ns.stop_operator();
  minio.kill();
  let_pass(8s);
  ns.start_operator();
  eventually("the log is not called current", [&] {
    const Object log = ns.get(kBackups, "log");
    return log["status.changeLog.current"] == "false" && parse_integer(log["status.changeLog.lagSeconds"]) >= 8;
  });
  const std::string id = id_of(db);
  db.lose_pods(names_of(db.pods()));
  minio.start();
  db.wait_for("Recovering", "False/AwaitingConsent", "maxLossSeconds");
  run(db.object()["status.incident.command"]);
  wait_for_other_id(db, id);
  writer.wait_for_writes();
  const std::string loss = db.object()["status.lastRecovery.loss"];
  const Duration lost = writer.write_off(safe).span;
  EXPECT_GE(parse_duration(loss.substr(loss.rfind(' ') + 1)), std::max<Duration>(lost, 8s)) << loss;
  EXPECT_EQ(value_of(db, "key"), "after");
}

TEST_F(Restorable, QueuedBackupsFindAMemberThatHasMovedAndWaitForNoOtherStore) {
  db.apply("{size: 1, pod: {" + kPvc + "}}");
  write_key(db, "kept");
  const Object member = db.pods().at(0);
  const StoreServer slow = start_store();
  slow.freeze();
  const auto queue = [&](const std::string& prefix, int count, const StoreServer& server) {
    std::string manifests;
    for (int index = 0; index < count; ++index) {
      const std::string name = prefix + std::to_string(index);
      manifests += std::format(
          "---\napiVersion: {}\nkind: EtcdBackup\nmetadata: {{name: {}}}\n"
          "spec: {{etcdCluster: {{name: db}}, createBucket: true, {}}}\n",
          kBackups.api_version, name, storage(server, std::format("{}/{}", prefix, name)));
    }
    ns.apply(manifests);
  };
  queue("slow", 2, slow);
  eventually("both workers are taken",
             [&] { return each(ns.list(kBackups), "status.phase") == Names{"Connecting", "Connecting"}; });
  constexpr int kQueued = 20;
  queue("queued", kQueued, minio);
  ns.kubectl("delete pod " + member.name());

  int dialled_old_address = 0;
  for (int index = 0; index < kQueued; ++index) {
    const std::string name = "queued" + std::to_string(index);
    wait_for_success(ns, kBackups, name);
    if (join(ns.events(name), " ").contains(member["status.podIP"] + ":")) ++dialled_old_address;
  }
  EXPECT_LE(dialled_old_address, 2);
  EXPECT_NE(ns.get(kBackups, "slow0")["status.succeeded"], "true");
  apply_restore(ns, "last", "etcdCluster: {name: copy, size: 1}, backup: {name: queued19}");
  wait_for_success(ns, kRestores, "last");
  EXPECT_EQ(value_of({ns, "copy"}, "key"), "kept");
}

TEST_F(Restorable, WhatARestoreLeavesBehindIsListedAndExpiresOnceALaterBackupIsGood) {
  ns.apply(secret_manifest("key", {{"key", std::string(32, 'k')}}));
  const std::string own = backup("continuous: true") + ", encryptionSecret: key";
  apply_backup(ns, "log", own);
  const Cluster other = create("other", "{size: 1}");
  write_key(other, "of the other");
  apply_backup(ns, "theirs", "etcdCluster: {name: other}, createBucket: true, " + storage(minio, "theirs/other"));
  db.apply("{size: 1, pod: {" + kPvc + "}}");
  const std::int64_t last = write_key(db, "replaced");
  wait_until_backed_up(ns, "log", last);
  const std::string pvc = db.pvcs().at(0).name();
  apply_restore(ns, "over", "etcdCluster: {name: db}, backup: {name: theirs}");
  const std::string object = wait_for_success(ns, kRestores, "over")["status.replacedSnapshot"];
  wait_until_backed_up(ns, "log", write_key(db, "later"));

  step("The snapshot is in the cluster's own store, under its own key");
  EXPECT_THAT(object, testing::StartsWith("vault/db.before-over"));
  EXPECT_EQ(run(minio.curl(object) + "--range 0-7"), "etcdseal");
  const std::string listing = run("build/bin/kubectl-etcd -n " + ns.name() + " backups db");
  EXPECT_THAT(listing, AllOf(HasSubstr("earlier timeline"), HasSubstr("PVC " + pvc), HasSubstr(object),
                             HasSubstr("expires in")));
  const std::string earlier = ns.get(kBackups, "log")["status.changeLog.earlierTimelines.0.toRevision"];
  EXPECT_EQ(earlier, std::to_string(last));

  step("Nothing expires without a backup");
  ns.kubectl("delete etcdbackup log");
  db.patch("{recovery: {keepSafetyCopies: 1s}}");
  db.wait_until_settled();
  throughout(3s, "both are kept",
             [&] { return db.object().items("status.safetyCopies").size() == 2 && db.pvcs().size() == 2; });

  apply_backup(ns, "log", own);
  eventually("both have expired", [&] { return db.object().items("status.safetyCopies").empty(); });
  EXPECT_FALSE(ns.get(kube::kPvcs, pvc));
  EXPECT_FALSE(attempt(minio.curl(object)).ok);
  EXPECT_EQ(value_of(db, "key"), "later");
  apply_restore(ns, "earlier", "etcdCluster: {name: db}, backup: {name: log}, toRevision: " + earlier);
  wait_for_success(ns, kRestores, "earlier");
  EXPECT_EQ(value_of(db, "key"), "replaced");
}

}  // namespace
}  // namespace etcdop::e2e
