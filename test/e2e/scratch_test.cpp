// Nothing in the operator's pod grows with a database. `E2E_MEBIBYTES` sets the size of the large one.

#include <gmock/gmock.h>

#include <atomic>
#include <format>

#include "base/process.h"
#include "e2e/backed_up.h"
#include "e2e/harness/damage.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

constexpr char kScratchLabel[] = "etcd.database.coreos.com/scratch";
constexpr Duration kLargeTimeout = 10min;

class Scratch : public BackedUpTest {
 protected:
  // The kubelet looks at a pod's disk only now and then, so this does too.
  void limit_operator() {
    ns.install_operator("--set resources.limits.memory=128Mi,resources.limits.ephemeral-storage=64Mi");
    limited = ns.leading_operator();
    const std::string volumes = std::format("{}/{}/disk/lib/kubelet/pods/{}/volumes", sandbox_setting("SANDBOX_DIR"),
                                            limited["spec.nodeName"], limited.uid());
    run("test -d " + volumes);
    sampler_ = std::jthread([this, volumes](const std::stop_token& stop) {
      while (pause_for(500ms, stop)) {
        const std::string used = attempt("du -sm " + volumes + " | cut -f1").out;
        most_mebibytes_ = std::max(most_mebibytes_.load(), parse_integer(trim(used)).value_or(0));
      }
    });
  }
  void expect_operator_stayed_small(int restarts = 0) {
    sampler_ = {};
    EXPECT_THAT(most_mebibytes_.load(), testing::AllOf(testing::Ge(1), testing::Le(9)));
    EXPECT_EQ(ns.get(kube::kPods, limited.name())["status.containerStatuses.0.restartCount"], std::to_string(restarts));
    EXPECT_FALSE(ns.log(limited.name()).contains("ended with code"));
    eventually("no scratch pod is left", [&] { return scratch_pods().empty(); });
  }

  // With values that cannot be compressed. Returns the last revision.
  std::int64_t fill(std::int64_t mebibytes) {
    const etcd::Client client = etcd::Pool().client(db.target(db.leader()), 1min);
    std::int64_t revision = 0;
    for (; mebibytes > 0; --mebibytes) {
      const std::string value = pki::random_bytes(1 << 20);
      revision = must(client.put(std::to_string(hashes_.size()), value));
      hashes_.push_back(pki::sha256_hex(value));
    }
    return revision;
  }
  void expect_values(const Cluster& cluster) const {
    cluster.wait_until_settled();
    const etcd::Client client = etcd::Pool().client(cluster.target(cluster.leader()), 1min);
    for (std::size_t index = 0; index < hashes_.size(); ++index)
      ASSERT_EQ(pki::sha256_hex(must(client.range({std::to_string(index)})).items.at(0).value), hashes_[index])
          << index;
  }

  [[nodiscard]] std::vector<Object> scratch_pods() const { return ns.list(kube::kPods, kScratchLabel); }

  Object limited;

 private:
  Names hashes_;
  std::atomic<std::int64_t> most_mebibytes_ = 0;
  std::jthread sampler_;
};

using Large = Scratch;

TEST_F(Large, IsVerifiedAndReplayedBesideASmallOperatorThatIsKilled) {
  const std::int64_t mebibytes = parse_integer(environment_variable("E2E_MEBIBYTES")).value_or(200);
  limit_operator();
  db.apply("{size: 1}");
  db.wait_until_settled();
  fill(mebibytes - 16);
  apply_backup(ns, "log", backup("continuous: true"));
  eventually("it has a snapshot", [&] { return ns.get(kBackups, "log")["status.succeeded"] == "true"; }, kLargeTimeout);
  const std::int64_t point = fill(16);
  wait_until_backed_up(ns, "log", write_key(db, "too late"));

  step("The next snapshot is verified, and compared with a replay");
  apply_backup(ns, "log", backup("continuous: true, verify: true, backupIntervalInSecond: 1"));
  Object log;
  eventually(
      "it is verified", [&] { return bool((log = ns.get(kBackups, "log")).condition("Verified")); }, kLargeTimeout);
  apply_backup(ns, "log", backup("continuous: true"));
  ASSERT_EQ(log.condition("Verified")["status"], "True") << log["status"];
  EXPECT_EQ(log["status.lastVerified.keys"], std::to_string(mebibytes + 1));
  step("A restore should take " + log["status.lastVerified.seconds"] + " s");
  eventually("its scratch pod is gone", [&] { return scratch_pods().empty(); });

  apply_restore(ns, "back",
                std::format("etcdCluster: {{name: copy, size: 1}}, backup: {{name: log}}, toRevision: {}", point));
  std::string killed;
  eventually("a replay is under way", [&] {
    for (const Object& pod : scratch_pods())
      if (pod["status.phase"] == "Running" && pod.name().starts_with("back-")) killed = pod.name();
    return !killed.empty();
  });
  EXPECT_GE(parse_integer(
                split(ns.get(kube::kPods, killed)["spec.containers.0.resources.requests.ephemeral-storage"], 'M')[0]),
            2 * mebibytes);
  kill_container(limited);
  wait_for_success(ns, kRestores, "back", kLargeTimeout);
  const Cluster copy(ns, "copy");
  expect_values(copy);
  EXPECT_EQ(value_of(copy, "key"), "");
  expect_operator_stayed_small(/*restarts=*/1);
}

TEST_F(Scratch, HoldsASurvivorsDataWhereThereIsNoStore) {
  limit_operator();
  db.apply("{size: 2}");
  db.wait_until_settled();
  fill(24);
  const std::string id = id_of(db);
  const Names members = names_of(db.pods());
  db.lose_pods({members[0]});
  db.wait_for("Recovering", "False/AwaitingConsent", "survivor " + members[1]);
  EXPECT_EQ(scratch_pods().size(), 1);

  step("That copy outlasts the survivor, and the operator's process");
  db.lose_pods({members[1]});
  kill_container(limited);
  db.patch("{recovery: {policy: Automatic}}");
  wait_for_other_id(db, id);
  expect_values(db);
  expect_operator_stayed_small(/*restarts=*/1);
}

TEST_F(Scratch, ThatAQuotaRefusesIsNamedAndTriedAgain) {
  apply_backup(ns, "log", backup("continuous: true"));
  db.apply("{size: 1}");
  wait_until_backed_up(ns, "log", write_key(db, "first"));
  wait_until_backed_up(ns, "log", write_key(db, "second"));
  ns.kubectl("create quota full --hard pods=2");
  eventually("the quota is counted",
             [&] { return ns.kubectl("get quota full -o jsonpath={.status.used.pods}") == "2"; });
  apply_restore(ns, "back", "etcdCluster: {name: copy, size: 1}, backup: {name: log}");
  const Object refused = wait_for_refusal(ns, kRestores, "back", "cannot start a scratch pod");
  EXPECT_THAT(refused["status.reason"], testing::HasSubstr("exceeded quota: full"));
  ns.kubectl("delete quota full");
  wait_for_success(ns, kRestores, "back");
  EXPECT_EQ(value_of({ns, "copy"}, "key"), "second");
}

}  // namespace
}  // namespace etcdop::e2e
