// A cluster's whole life on one release of etcd, with TLS and auth. `./dev test matrix` runs it on each supported one.

#include <gmock/gmock.h>
#include <cmath>

#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/workload.h"

namespace etcdop::e2e {
namespace {

using Release = OperatorTest;

// As APISIX resumes a watch: the revision goes through a Lua number and cjson.
std::int64_t as_lua_sends(std::int64_t revision) {
  return std::llround(
      std::stod(run("lua5.1 -e " + shell_word("print(require('cjson').encode(" + std::to_string(revision) + "))"))));
}

void expect_lua_misses_no_event(const etcd::Client& client) {
  std::int64_t seen = must(client.put("route", "0"));
  for (int change = 1; change <= 6; ++change) must(client.put("route", std::to_string(change)));
  for (int change = 1; change <= 6; ++change) {
    const std::int64_t from = as_lua_sends(seen + 1);
    ASSERT_EQ(from, seen + 1);
    std::stop_source stop;
    const auto take_first = [&](const etcd::ChangeBatch& batch) -> Result<> {
      if (batch.changes.empty() || !stop.request_stop()) return {};
      EXPECT_EQ(batch.changes.front().item.value, std::to_string(change));
      seen = batch.changes.front().item.mod_revision;
      return {};
    };
    must(client.watch({"route"}, from, take_first, stop.get_token()));
  }
}

TEST_F(Release, GrowsHealsRestoresAndRecoversWithTlsAndAuth) {
  StoreServer minio = start_store();
  grant_access(ns, minio);
  put_secret(ns, "root", {{"password", "first"}});
  const Cluster cluster =
      create("db", "{size: 1, version: " + tested_version() + ", TLS: {auto: {}}, auth: {rootSecret: root}}",
             {.tls_secret = "db-client-tls", .root_secret = "root"});
  cluster.wait_for("AuthReady", "True");
  cluster.wait_for("VersionSupported", "True");
  Writer writer(cluster);

  step("Learners are promoted");
  cluster.patch("{size: 3}");
  cluster.wait_until_settled();
  writer.verify();
  EXPECT_EQ(open_ports(cluster), "");

  step("A pod is lost just after root's password has changed");
  put_secret(ns, "root", {{"password", "second"}});
  eventually("the new password works", [&] { return cluster.client().check_login().has_value(); });
  const std::string victim = cluster.leader().name();
  cluster.kill_pods({victim});
  ns.wait_for_event("db", "Member Removed", victim);
  cluster.wait_until_settled();
  writer.verify();
  cluster.wait_for("Consistent", "True");

  step("Restore to a revision");
  apply_backup(ns, "log",
               "etcdCluster: {name: db}, createBucket: true, backupPolicy: {continuous: true, verify: true}, " +
                   storage(minio, "vault/db"));
  eventually("a snapshot is verified",
             [&] { return ns.get(kBackups, "log").condition("Verified")["status"] == "True"; });
  cluster.patch("{recovery: {policy: Automatic, backup: log}}");
  writer.wait_for_writes();
  writer.stop();
  const std::int64_t point = must(cluster.client(cluster.leader()).put("state", "good"));
  const auto items = items_of(cluster.client(cluster.leader()), point);
  const etcd::Client with_old_token = etcd::Pool().client(cluster.service_target(), 30s);
  wait_until_backed_up(ns, "log", must(with_old_token.put("state", "bad")));
  for (int entry = 0; entry < 300; ++entry) must(with_old_token.alarms());
  must(with_old_token.check_login());
  apply_restore(ns, "back", "etcdCluster: {name: db}, backup: {name: log}, toRevision: " + std::to_string(point));
  wait_for_success(ns, kRestores, "back");
  cluster.wait_until_settled();
  EXPECT_TRUE(items_of(cluster.client(cluster.leader())) == items);
  writer.verify();

  eventually("the Service leads to the new members", [&] { return with_old_token.health().has_value(); });
  EXPECT_EQ(must(with_old_token.range({"state"})).items.at(0).value, "good");
  expect_lua_misses_no_event(cluster.client(cluster.leader()));

  step("The majority is lost");
  Writer later(cluster);
  const Time safe = wait_until_backed_up(ns, "log", cluster.revision());
  const std::string id = cluster.object()["status.clusterID"];
  Names majority = names_of(cluster.pods());
  majority.pop_back();
  cluster.lose_pods(majority);
  eventually("it is in a new epoch",
             [&] { return !std::set<std::string>{"", id}.contains(cluster.object()["status.clusterID"]); });
  cluster.wait_until_settled();
  later.wait_for_writes();
  step(std::to_string(later.write_off(safe).writes) + " writes were lost");
  later.verify();
  writer.verify();
}

}  // namespace
}  // namespace etcdop::e2e
