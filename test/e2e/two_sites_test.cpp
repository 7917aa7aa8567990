// docs/standby.md, on two Kubernetes clusters. West is the sandbox of all tests, and east is this test's own.

#include <gmock/gmock.h>

#include <atomic>
#include <format>

#include "e2e/backed_up.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/laptop.h"
#include "e2e/harness/manual.h"
#include "e2e/harness/workload.h"

namespace etcdop::e2e {
namespace {

// The ends of the cable between the two. Their pods have the same addresses, so neither can reach the other's.
constexpr char kWestEnd[] = "10.202.0.1";
constexpr char kEastEnd[] = "10.202.0.2";

class EastSite {
 public:
  // With the operator, and a Service by which the test reaches the cluster "shop".
  explicit EastSite(const store::Secret& credentials) {
    step("East comes up");
    run(sandbox_ + " up --nodes 1 && " + sandbox_ + " load dist/etcd-operator.tar && " + sandbox_ +
        " load dist/etcd-launcher.tar");
    run(std::format("ip link set east-end netns $(<{}/control-plane/pid)", folder_));
    type(std::format(
        "ip address add {}/24 dev east-end; ip link set east-end up; nft 'add table ip cable; add chain ip "
        "cable out {{ type nat hook postrouting priority 100; }}; add rule ip cable out oif east-end masquerade'",
        kEastEnd));
    type("helm install etcd-operator deploy/helm/etcd-operator");
    type("kubectl apply -f - <<<" + shell_word(secret_manifest("aws", credentials)));
    type(
        std::format("kubectl apply -f - <<<'{{\"apiVersion\": \"v1\", \"kind\": \"Service\", \"metadata\": {{\"name\": "
                    "\"door\"}}, \"spec\": {{\"selector\": {{\"etcd_cluster\": \"shop\"}}, \"ports\": [{{\"port\": "
                    "2379}}], \"externalIPs\": [\"{}\"]}}}}'",
                    kEastEnd));
  }
  EastSite(const EastSite&) = delete;
  EastSite& operator=(const EastSite&) = delete;
  ~EastSite() {
    if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0)
      std::cerr << attempt(inside("kubectl get etcd,etcdbackups -o yaml; kubectl logs deploy/etcd-operator")).out;
    attempt(sandbox_ + " down");
  }

  std::string type(const std::string& script) const {
    step("east$ " + script);
    return run(inside(script), "y\n");
  }
  static etcd::Client client() { return etcd::Pool().client({kEastEnd}, 10s); }

 private:
  [[nodiscard]] std::string inside(const std::string& script) const {
    return "PATH=$PWD/build/bin:$PATH " + sandbox_ + " run bash -e -c " + shell_word(script);
  }

  std::string folder_ = sandbox_setting("SANDBOX_DIR") + ".2";
  std::string sandbox_ = "SANDBOX_DIR=" + folder_ + " sandbox/sandbox";
};

using TwoSites = OperatorTest;

TEST_F(TwoSites, FailOverAndBack) {
  // The store's address outlasts each cable.
  run(std::format("ip address replace {}/32 dev lo", kWestEnd));
  const auto lay_cable = [] {
    eventually("the last cable is gone", [] { return !attempt("ip link show west-end").ok; });
    run(std::format("ip link add west-end up type veth peer name east-end && ip address add {}/24 dev west-end",
                    kWestEnd));
  };
  const StoreServer minio(StoreServer::Kind::Minio, StoreServer::Transport::Plain, kWestEnd);
  const store::Config bucket = minio.config("");
  run(minio.curl("my-bucket") + "--request PUT");
  ns.apply(secret_manifest("aws", bucket.secret));
  const ManualPage page("docs/standby.md", {{"awsSecret: aws", "awsSecret: aws, endpoint: '" + bucket.endpoint + "'"}});
  const Laptop laptop(ns, 6);
  const Cluster west(ns, "shop");
  lay_cable();
  std::optional<EastSite> east(std::in_place, bucket.secret);
  east->type(page.command("Set up", 1));
  std::atomic<bool> is_west = false;
  Writer writer(west,
                {.interval = 20ms, .route = [&] { return is_west ? west.service_target() : etcd::Target{kEastEnd}; }});
  east->type("kubectl wait etcdbackup/shop --for condition=Streaming --timeout 3m");
  std::vector<etcd::KeyValue> watched;
  std::jthread watcher([&](const std::stop_token& stop) {
    const auto take = [&](const etcd::ChangeBatch& batch) {
      for (const etcd::Change& change : batch.changes) watched.push_back(change.item);
      return Result<>();
    };
    (void)EastSite::client().watch(etcd::KeyRange::all(), 1, take, stop);
  });
  for (const int block : {2, 3}) laptop.type(page.command("Set up", block));

  step("East is destroyed under the writer");
  const Time safe = parse_time(east->type("kubectl get etcdbackup shop -o jsonpath={.status.restorableTo}")).value();
  east.reset();
  watcher = {};
  is_west = true;
  EXPECT_THAT(laptop.type(page.command("Promote", 1)), testing::HasSubstr("May be lost: writes after revision"));

  step("West has all that reached the bucket, with the same revisions");
  const Folder out;
  export_backup(minio, "my-bucket/east/shop", out / "db");
  const std::int64_t stored =
      std::stoll(Object::parse(run("etcdutl snapshot status -w json " + out / "db"))["revision"]);
  EXPECT_EQ(west.object()["status.lastRecovery.revision"], std::to_string(stored));
  ASSERT_FALSE(watched.empty());
  const std::int64_t last_seen = watched.back().mod_revision;
  std::erase_if(watched, [&](const etcd::KeyValue& item) { return item.mod_revision > stored; });
  EXPECT_THAT(items_of(west.client()), testing::IsSupersetOf(watched));
  writer.wait_for_writes();
  step(std::format("{} acknowledged writes had not reached the bucket", writer.write_off(safe).writes));
  writer.verify();

  step("East's watcher is told that it has to list again");
  std::stop_source first_change;
  const auto end = [&](const etcd::ChangeBatch& batch) {
    if (!batch.changes.empty()) first_change.request_stop();
    return Result<>();
  };
  EXPECT_TRUE(failed_with(west.client().watch(etcd::KeyRange::all(), last_seen + 1, end, first_change.get_token()),
                          Code::Expired));

  step("A new east follows west, and takes over with no loss");
  lay_cable();
  east.emplace(bucket.secret);
  for (const int block : {1, 2}) east->type(page.command("Fail back", block));
  writer.wait_for_writes();
  writer.stop();
  east->type(std::format("kubectl wait etcdcluster/shop --for jsonpath={{.status.standby.revision}}={} --timeout 3m",
                         west.revision()));
  east->type(page.command("Fail back", 3));
  east->type("kubectl wait etcdcluster/shop --for jsonpath={.status.state}=Settled --timeout 3m");
  writer.verify_copy(EastSite::client(), /*serializable=*/false);
  EXPECT_TRUE(items_of(EastSite::client()) == items_of(west.client()));

  step("West is the standby again, and is asked nothing");
  east->type(page.command("Set up", 1));
  const std::int64_t revision = must(EastSite::client().put("back", "in east"));
  EXPECT_GT(revision, west.revision());
  laptop.type(page.command("Set up", 2));
  eventually("west has it", [&] { return west.object()["status.standby.revision"] == std::to_string(revision); });
  const Cluster standby(ns, "shop", {.root_secret = "shop-auto-standby"});
  standby.wait_until_settled();
  EXPECT_TRUE(items_of(standby.client(standby.leader())) == items_of(EastSite::client()));
}

}  // namespace
}  // namespace etcdop::e2e
