// A missing Secret, a lost field or a misplaced key never yields less protection than was asked for.

#include <gmock/gmock.h>

#include <atomic>

#include "e2e/backed_up.h"
#include "store/store.h"

namespace etcdop::e2e {
namespace {

using testing::IsEmpty;

using FailClosed = BackedUpTest;

// Keeps trying to write through the client Service with no login, and counts how often that has worked.
class Stranger {
 public:
  explicit Stranger(const Cluster& cluster)
      : thread_([this, address = cluster.ns().get(kube::kServices, cluster.name() + "-client")["spec.clusterIP"]](
                    const std::stop_token& stop) {
          while (pause_for(20ms, stop))
            if (etcd::Pool().client({address, 2379}, 300ms).put("key", "of a stranger")) ++writes;
        }) {}

  std::atomic<int> writes = 0;

 private:
  std::jthread thread_;
};

TEST_F(FailClosed, NoClientIsServedBeforeAuthIsOnAlsoAfterARestore) {
  const Cluster open = create("open", "{size: 1}");
  write_key(open, "from a cluster without auth");
  apply_backup(ns, "open", "etcdCluster: {name: open}, createBucket: true, " + storage(minio, "vault/open"));
  const Cluster guarded(ns, "db", {"", "root"});
  guarded.apply("{size: 1, auth: {rootSecret: root}}");
  guarded.wait_for("Available", "False", "root's password");
  EXPECT_THAT(guarded.pods(), IsEmpty());

  const Stranger stranger(guarded);
  ns.apply(secret_manifest("root", {{"password", "sesame"}}));
  guarded.wait_until_settled();
  write_key(guarded, "of root");
  wait_for_success(ns, kBackups, "open");
  // The gap before auth is on may be too short for the stranger, so a quota holds the new member back.
  ns.kubectl("create quota full --hard pods=1");
  eventually("the quota is counted", [&] { return !ns.kubectl("get quota full -o jsonpath={.status.used}").empty(); });
  apply_restore(ns, "over", "etcdCluster: {name: db}, backup: {name: open}, keepReplaced: false");
  std::string selector;
  eventually("the Service has left the former member", [&] {
    selector = ns.get(kube::kServices, "db-client")["spec.selector"];
    return selector.contains("/epoch");
  });
  EXPECT_THAT(selector, testing::HasSubstr(R"(/epoch":"none")"));
  ns.kubectl("delete quota full");
  wait_for_success(ns, kRestores, "over");
  guarded.wait_until_settled();
  EXPECT_EQ(value_of(guarded, "key"), "from a cluster without auth");
  EXPECT_EQ(stranger.writes, 0);
}

TEST_F(FailClosed, AManifestThatHasLostItsStorageAndTlsWaitsForConsent) {
  const Cluster secure = create("db", "{size: 1, TLS: {auto: {}}, pod: {" + kPvc + "}}", {"db-client-tls"});
  write_key(secure, "kept");
  const Names processes = secure.processes();
  secure.apply("{size: 1}");
  const std::string question = secure.wait_for("Valid", "False/AwaitingApproval", "turned off for clients")["message"];
  EXPECT_EQ(secure.object()["status.state"], "AwaitingApproval");
  throughout(3s, "nothing changes", [&] { return secure.processes() == processes; });
  EXPECT_EQ(value_of(secure, "key"), "kept");

  step("No storage field means the storage that it has");
  secure.apply("{size: 1, TLS: {auto: {}}}");
  secure.wait_until_settled();
  EXPECT_EQ(secure.processes(), processes);

  step("Consent is for one edit");
  secure.apply("{size: 1, TLS: {auto: {}}, pod: {emptyDir: {}}}");
  consent_to(question);
  const std::string second = secure.wait_for("Valid", "False/AwaitingApproval", "would leave its PVCs")["message"];
  throughout(3s, "nothing changes", [&] { return secure.processes() == processes; });
  consent_to(second);
  eventually("the data has left its PVC", [&] { return secure.pvcs().empty(); });
  secure.wait_until_settled();
  EXPECT_EQ(value_of(secure, "key"), "kept");
}

TEST_F(FailClosed, ABackupThatHasLostItsKeyEncryptsUntilConsent) {
  ns.apply(secret_manifest("key", {{"key", std::string(32, 'k')}}));
  const std::string value = "found in no other place";
  write_key(create("db", "{size: 1}"), value);
  const std::string spec = backup("backupIntervalInSecond: 2");
  apply_backup(ns, "often", spec + ", encryptionSecret: key");
  wait_for_success(ns, kBackups, "often");
  const auto last = [&] { return ns.get(kBackups, "often")["status.lastSnapshot.object"]; };
  const auto last_is_plaintext = [&] {
    std::string bytes;
    must(must(store::open(minio.config("vault")))->get(split(last(), '/').back(), [&](std::string_view part) {
      return bytes += part, Result<>();
    }));
    return bytes.contains(value);
  };

  apply_backup(ns, "often", spec);
  ns.wait_for_event("often", "AwaitingApproval", "spec.encryptionSecret is gone");
  for (int count = 0; count < 2; ++count)
    eventually("another is stored", [&, earlier = last()] { return last() != earlier; });
  EXPECT_FALSE(last_is_plaintext());
  consent_to(ns.get(kBackups, "often").condition("Valid")["message"]);
  eventually("plaintext is stored", last_is_plaintext);
}

TEST_F(FailClosed, MisplacedKeysAndOpenExposuresAreRefused) {
  db.apply("{size: 1, TLS: {auto: }}");
  db.wait_for("Valid", "False", "auto: {}");
  db.apply("{size: 1, service: {type: LoadBalancer}}");
  db.wait_for("Valid", "False", "anyone outside Kubernetes");
  EXPECT_THAT(db.pods(), IsEmpty());

  db.apply("{size: 1}");
  write_key(db, "secret");
  db.patch("{service: {type: NodePort}}");
  db.wait_for("Valid", "False", "NodePort");
  EXPECT_EQ(ns.get(kube::kServices, "db-client")["spec.type"], "ClusterIP");
  EXPECT_EQ(value_of(db, "key"), "secret");

  std::string spec = backup("");
  apply_backup(ns, "once", spec.insert(spec.find("awsSecret"), "encryptionSecret: key, "));
  wait_for_refusal(ns, kBackups, "once", "spec.s3.encryptionSecret: is in the wrong place");
  EXPECT_FALSE(must(store::open(minio.config("vault")))->labels("db"));
}

}  // namespace
}  // namespace etcdop::e2e
