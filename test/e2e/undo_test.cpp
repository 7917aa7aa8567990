// docs/undo.md: history, diff, and the restore of a key prefix.

#include <gmock/gmock.h>

#include <format>

#include "e2e/backed_up.h"
#include "e2e/harness/laptop.h"
#include "e2e/harness/manual.h"
#include "e2e/harness/workload.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;
using testing::Not;

class Undo : public BackedUpTest {
 protected:
  // Each key's value is its number.
  static void fill(const etcd::Client& client, const std::string& prefix, int count) {
    constexpr int kAtOnce = 2'000;
    for (int first = 0; first < count; first += kAtOnce) {
      std::vector<etcd::Operation> puts;
      for (int index = first; index < std::min(first + kAtOnce, count); ++index)
        puts.push_back(etcd::Operation::put(std::format("{}{:06}", prefix, index), std::to_string(index)));
      must(client.commit(puts));
    }
  }
  static std::map<std::string, std::string> values(const etcd::Client& client, const std::string& prefix) {
    std::map<std::string, std::string> found;
    for (const auto& item : must(client.range(etcd::KeyRange::prefix(prefix))).items) found[item.key] = item.value;
    return found;
  }
};

TEST_F(Undo, BringsBackATenthOfAMillionKeysWhileOthersAreWritten) {
  const Cluster shop = create("shop", "{size: 1, etcd: {extraArgs: [--max-txn-ops=2000]}, pod: {" + kPvc + "}}");
  const etcd::Client client = etcd::Pool().client(shop.target(shop.leader()), 2min);
  fill(client, "/others/", 900'000);
  apply_backup(ns, "log",
               "etcdCluster: {name: shop}, createBucket: true, backupPolicy: {continuous: true}, " +
                   storage(minio, "vault/shop"));
  wait_for_success(ns, kBackups, "log");
  fill(client, "/orders/", 100'000);
  const auto orders = values(client, "/orders/");
  const Names processes = shop.processes();
  const Writer writer(shop, {.timeout = 30s});
  const std::int64_t mistake = must(client.commit({etcd::Operation::erase(etcd::KeyRange::prefix("/orders/"))}));
  wait_until_backed_up(ns, "log", mistake);

  const ManualPage page("docs/undo.md", {{"81233", std::to_string(mistake - 1)}, {"81234", std::to_string(mistake)}});
  const Laptop laptop(ns, 7);
  const auto type = [&](const std::string& command) {
    const std::string printed = laptop.type("/usr/bin/time -f %M -o peak " + command);
    const int kibibytes = std::stoi(run(laptop.there("cat peak")));
    step(std::format("It took {} MiB", kibibytes / 1024));
    EXPECT_LT(kibibytes, 128 * 1024) << command;
    return printed;
  };
  EXPECT_THAT(type(page.command("Find it", 1)),
              testing::ContainsRegex(std::format("\n{} +[^ ]+ +delete +/orders/000042\n", mistake)));
  EXPECT_TRUE(type("kubectl etcd history shop --prefix /orders/").contains("200000 changes"));
  EXPECT_TRUE(type(page.command("Find it", 3)).contains("0 added, 0 changed, 100000 removed"));
  const std::string restored = type(page.command("Bring the keys back", 1));
  EXPECT_THAT(restored, HasSubstr("100000 keys to bring back, 0 to change back, 0 to delete"));
  EXPECT_THAT(restored, HasSubstr("keys put: 100000, deleted: 0"));
  EXPECT_TRUE(values(client, "/orders/") == orders);
  EXPECT_EQ(must(client.range(etcd::KeyRange::prefix("/others/"), {.count_only = true})).count, 900'000);
  writer.verify();
  EXPECT_EQ(writer.last_error(), "");
  EXPECT_EQ(shop.processes(), processes);
}

TEST_F(Undo, ResumesSparesWhatHasChangedAndIsUndone) {
  const Cluster shop = create("shop", "{size: 1, etcd: {extraArgs: [--max-txn-ops=2000]}}");
  const etcd::Client client = shop.client(shop.leader());
  const etcd::LeaseId lease = must(client.grant_lease(1h));
  must(client.put("/orders/leased", "x", lease));
  const Laptop laptop(ns, 8);
  EXPECT_THAT(laptop.refusal("history shop --key k"), HasSubstr("shop has no continuous backup"));
  apply_backup(ns, "log",
               "etcdCluster: {name: shop}, createBucket: true, backupPolicy: {continuous: true}, " +
                   storage(minio, "vault/shop"));
  wait_for_success(ns, kBackups, "log");
  fill(client, "/orders/", 20'000);
  const std::int64_t good = must(client.put("/orders/odd\x1b[2J\xff", "secret\n\x1b]0;title\a"));
  const auto orders = values(client, "/orders/");
  must(client.revoke_lease(lease));
  must(client.erase(etcd::KeyRange::prefix("/orders/")));
  must(client.put("/orders/000007", "overwritten"));
  const std::int64_t damaged = must(client.put("/orders/new", "x"));
  wait_until_backed_up(ns, "log", damaged);

  step("Keys and values stay text, and values are shown only when asked for");
  EXPECT_THAT(laptop.etcd("history shop --prefix /orders/odd"), Not(HasSubstr("secret")));
  const std::string shown = laptop.etcd("history shop --prefix /orders/odd --values");
  EXPECT_THAT(shown, HasSubstr("secret"));
  EXPECT_EQ(shown.find_first_of("\x1b\a\xff"), std::string::npos);
  const Object changed = laptop.json(std::format("diff shop --from {} --key /orders/000007 --values", good));
  EXPECT_EQ(changed["items.0.earlierValue"] + " " + changed["items.0.value"], "7 overwritten");
  EXPECT_EQ(laptop.json("history shop --prefix /orders/odd")["items.1.keyBase64"], "L29yZGVycy9vZGQbWzJK/w==");
  eventually("the queries leave nothing behind",
             [&] { return ns.kubectl("get etcdqueries,pods -o name | { grep -E 'query|scratch' || true; }").empty(); });

  step("A client changes a key meanwhile, and the operator is killed once it has begun to write");
  const std::int64_t meanwhile = must(client.put("/orders/new", "changed meanwhile"));
  const auto damage = values(client, "/orders/");
  const std::string spec = std::format(
      "etcdCluster: {{name: shop}}, backup: {{name: log}}, keyPrefix: /orders/, toRevision: {}, unchangedSince: {}",
      good, damaged);
  const Object first_operator = ns.leading_operator();
  apply_restore(ns, "first", spec);
  std::stop_source begun;
  const auto kill_it = [&](const etcd::ChangeBatch& batch) -> Result<> {
    if (batch.changes.empty() || !begun.request_stop()) return {};
    return kubernetes().remove(kube::kPods, ns.name(), first_operator.name(), {.grace_seconds = 0});
  };
  must(client.watch(etcd::KeyRange::all(), meanwhile + 1, kill_it, begun.get_token()));
  const Object first = wait_for_refusal(ns, kRestores, "first", "Left alone");
  EXPECT_EQ(first["status.keys"], R"({"conflicts":1,"put":20002,"withLease":1})");
  auto expected = orders;
  expected["/orders/new"] = "changed meanwhile";
  EXPECT_TRUE(values(client, "/orders/") == expected);
  EXPECT_EQ(must(client.range({"/orders/000000"})).items.at(0).version, 1);
  EXPECT_EQ(must(client.range({"/orders/leased"})).items.at(0).lease, lease);
  EXPECT_EQ(must(client.lease_lifetime(lease)), 1h);

  step("It is undone, done again from the manual, and undone again");
  laptop.etcd("restore shop --undo first --yes");
  EXPECT_TRUE(values(client, "/orders/") == damage);
  const ManualPage page("docs/undo.md", {{"81233", std::to_string(good)}});
  EXPECT_THAT(laptop.type(page.command("Bring the keys back", 1)), HasSubstr("1 are on their leases again"));
  EXPECT_TRUE(values(client, "/orders/") == orders);
  EXPECT_THAT(laptop.etcd(std::format("restore shop --prefix /orders/ --to-revision {}", good)),
              HasSubstr("Nothing to do"));
  laptop.type(page.command("Take it back", 1));
  EXPECT_TRUE(values(client, "/orders/") == damage);

  step("Applied again, an EtcdRestore writes nothing");
  ns.kubectl("delete etcdrestore first");
  apply_restore(ns, "first", spec);
  EXPECT_EQ(wait_for_refusal(ns, kRestores, "first", "nothing was done")["status.phase"], "AlreadyDone");
  EXPECT_TRUE(values(client, "/orders/") == damage);
}

}  // namespace
}  // namespace etcdop::e2e
