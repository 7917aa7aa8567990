// Continuous backup and point-in-time restore, through EtcdBackup and EtcdRestore.

#include <gmock/gmock.h>

#include <format>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/guest_api_server.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/workload.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;

// A restored cluster's short leases run out again, so the keys that have one are compared in the unit tests.
std::vector<etcd::KeyValue> lasting_items(const Cluster& cluster, std::int64_t revision = 0) {
  auto items = items_of(cluster.client(cluster.leader()), revision);
  std::erase_if(items, [](const etcd::KeyValue& item) { return item.lease != 0; });
  return items;
}

class PointInTime : public OperatorTest {
 protected:
  void SetUp() override {
    OperatorTest::SetUp();
    grant_access(ns, minio);
    source.apply("{size: 1, pod: {" + kPvc + "}}");
    apply_backup(ns, "log",
                 "etcdCluster: {name: source}, createBucket: true, backupPolicy: {continuous: true}, " +
                     storage(minio, "vault/source"));
    source.wait_until_settled();
    wait_for_success(ns, kBackups, "log");
  }

  void restore(const std::string& name, const std::string& into, const std::string& point) const {
    apply_restore(ns, name,
                  "etcdCluster: {name: " + into + ", size: 1}, keepReplaced: false, backup: {name: log}, " + point);
  }
  [[nodiscard]] std::string timeline() const { return ns.get(kBackups, "log")["status.changeLog.timeline"]; }

  StoreServer minio = start_store();
  const Cluster source{ns, "source"};
};

TEST_F(PointInTime, ARandomWorkloadIsRestoredAndDamageIsNamed) {
  Workload workload(source.client(), chosen_seed());
  const std::string first_timeline = timeline();
  const std::int64_t first = source.revision();
  workload.run(60);
  wait_until_backed_up(ns, "log", source.revision());

  step("The log goes on with no gap after the operator has been away");
  ns.stop_operator();
  workload.run(60);
  ns.start_operator();
  const std::int64_t last = must(source.client().put("state", "good"));
  wait_until_backed_up(ns, "log", last);
  const Time good = std::chrono::ceil<std::chrono::seconds>(wall_time());
  eventually("the next second has begun", [&] { return wall_time() > good; });
  EXPECT_EQ(timeline(), first_timeline);
  const auto good_items = lasting_items(source);
  const std::int64_t mistake = must(source.client().put("state", "a mistake"));
  wait_until_backed_up(ns, "log", mistake);

  std::map<std::string, std::int64_t> copies;
  for (const char* name : {"one", "two"}) {
    copies[name] = first + 1 + workload.below(last - first);
    restore(name, name, "toRevision: " + std::to_string(copies[name]));
  }
  for (const auto& [name, revision] : copies) {
    wait_for_success(ns, kRestores, name);
    const Cluster copy(ns, name);
    EXPECT_TRUE(lasting_items(copy) == lasting_items(source, revision)) << "revision " << revision;
    copy.remove();
  }

  step("A segment that is altered, cut short or missing is named");
  const std::string listing = run(minio.curl("vault") + "| grep -oP '<Key>\\Ksource_log/0[^<]*'");
  const std::string segment = split(listing, '\n').at(0);
  const std::string request = minio.curl("vault/" + segment);
  const TemporaryFolder folder;
  const std::string whole = folder / "whole";
  run(request + "--output " + whole);
  const std::string upload = std::format(" >{0} && {1} --upload-file {0}", folder / "bad", request);
  const std::map<std::string, std::string> damages{{"altered", "sed '$a x' " + whole + upload},
                                                   {"truncated", "head -c 20 " + whole + upload},
                                                   {"missing", request + "--request DELETE"}};
  for (const auto& [cause, damage] : damages) {
    run(damage);
    restore(cause, "never", "toRevision: " + std::to_string(last));
    EXPECT_THAT(wait_for_refusal(ns, kRestores, cause, cause)["status.reason"],
                testing::AllOf(HasSubstr(segment.substr(0, segment.find('-', segment.rfind('/')))),
                               HasSubstr(std::format("can be restored is revision {},", first))));
  }
  EXPECT_FALSE(ns.get(kClusters, "never"));
  run(request + "--upload-file " + whole);

  step("The mistake is undone in place, which starts a new timeline");
  restore("undo", "source", "toTime: '" + format_time(good) + "'");
  wait_for_success(ns, kRestores, "undo");
  source.wait_until_settled();
  EXPECT_TRUE(lasting_items(source) == good_items);
  EXPECT_GT(source.revision(), mistake);
  wait_until_backed_up(ns, "log", source.revision());
  EXPECT_NE(timeline(), first_timeline);
}

using ApiServer = OperatorTest;

TEST_F(ApiServer, CarriesOnAfterARestoreToAPointInTime) {
  const StoreServer minio = start_store();
  grant_access(ns, minio);
  put_secret(ns, "root", {{"password", "sesame"}});
  apply_backup(ns, "log",
               "etcdCluster: {name: store}, createBucket: true, backupPolicy: {continuous: true}, " +
                   storage(minio, "vault/store"));
  const Cluster cluster = create("store", R"({size: 1, auth: {rootSecret: root},
      TLS: {auto: {clients: [{secretName: apiserver-tls, commonName: apiserver}]}}})",
                                 {.tls_secret = "store-client-tls", .root_secret = "root"});
  wait_for_success(ns, kBackups, "log");

  step("The API server's user is made after the first snapshot");
  const etcd::Client root = cluster.client(cluster.leader());
  must(root.add_user({"apiserver", "unused"}));
  must(root.grant_role("apiserver", "root"));
  const Time granted = wall_time();
  GuestApiServer guest(cluster, ns.get(kube::kSecrets, "apiserver-tls"));
  eventually("a snapshot has that user",
             [&] { return parse_time(ns.get(kBackups, "log")["status.lastSuccessDate"]) > granted - 1s; });
  guest.expect_working();
  const std::int64_t good = cluster.revision();

  const std::string notes = "/api/v1/namespaces/kube-system/configmaps";
  guest.request(notes + "/note-0", "--request DELETE");
  wait_until_backed_up(ns, "log", cluster.revision());
  // As an informer does, it starts afresh whenever its watch is ended.
  const Process watcher("for _ in $(seq 200); do " + guest.curl(notes + "?watch=1&resourceVersion=0", "--no-buffer") +
                        "; sleep 1; done");
  eventually("it watches", [&] { return watcher.out().contains("ADDED"); });
  ASSERT_FALSE(watcher.out().contains("note-0"));

  apply_restore(ns, "undo", "etcdCluster: {name: store}, backup: {name: log}, toRevision: " + std::to_string(good));
  wait_for_success(ns, kRestores, "undo");
  eventually("the watcher sees what was deleted", [&] { return watcher.out().contains("note-0"); });
  guest.expect_working();
  eventually("and what is new", [&] { return watcher.out().contains("note-1"); });
}

}  // namespace
}  // namespace etcdop::e2e
