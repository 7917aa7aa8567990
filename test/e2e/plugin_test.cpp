// `kubectl etcd`, run through kubectl from a machine that can reach only the API server.

#include <gmock/gmock.h>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/laptop.h"

namespace etcdop::e2e {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Each;
using testing::HasSubstr;
using testing::Not;

void expect_status(const Laptop& laptop, const Cluster& cluster) {
  EXPECT_THAT(
      laptop.etcd("status"),
      AllOf(HasSubstr("Healthy, 3 of 3 members serving"), ContainsRegex(cluster.leader().name() + " +leader +node"),
            HasSubstr("% of 384 MiB"), ContainsRegex("server +vault-.* expires in 89d"), Not(HasSubstr("\x1b"))));
  const Object status = laptop.json("status vault");
  EXPECT_EQ(status["source"], "members");
  EXPECT_EQ(each(status.items("members"), "name"), names_of(cluster.pods()));
  EXPECT_THAT(each(status.items("members"), "lag"), Each(ContainsRegex("^[0-9]+$")));
  EXPECT_THAT(run(laptop.there("TERM=xterm NO_COLOR= script -qec 'kubectl etcd status -n " + cluster.ns().name() +
                               "' /dev/null")),
              HasSubstr("\x1b[32mHealthy"));

  step("a user who may only read gets the operator's word");
  cluster.ns().kubectl("create role reader --verb get,list --resource etcdclusters,pods,pvc,services,secrets");
  cluster.ns().kubectl("create rolebinding reader --role reader --user reader");
  EXPECT_THAT(
      laptop.etcd("status --as reader"),
      AllOf(HasSubstr("Healthy, 3 of 3"), HasSubstr("As the operator last saw it"), HasSubstr("pods/portforward")));
  EXPECT_THAT(laptop.etcd("doctor --as reader"), HasSubstr("resources: [pods/exec], verbs: [create]"));
}

void expect_plans(const Laptop& laptop, const Cluster& cluster, const std::string& rest_of_spec) {
  const std::string generation = cluster.object()["metadata.generation"];
  const std::string later = tested_version().substr(0, 4) + "99";
  EXPECT_THAT(laptop.etcd("plan"), HasSubstr("the operator has nothing to do"));
  EXPECT_THAT(
      laptop.etcd("plan -f -", cluster.manifest("{size: 5, version: " + later + ", " + rest_of_spec)),
      AllOf(ContainsRegex("spec.size +3 → 5"), HasSubstr("Add 2 members"),
            HasSubstr("Upgrade from " + tested_version() + " to " + later), HasSubstr("planning member vault-")));
  EXPECT_THAT(laptop.refusal("plan -f -", cluster.manifest("{size: 3, version: 3.4.23, " + rest_of_spec)),
              HasSubstr("cannot be downgraded"));
  EXPECT_THAT(laptop.etcd("plan -f -", Cluster(cluster.ns(), "other").manifest("{size: 1}")),
              HasSubstr("Create a cluster of 1 member"));
  EXPECT_EQ(cluster.object()["metadata.generation"], generation);
  EXPECT_EQ(cluster.ns().list(kClusters).size(), 1);
}

void expect_maintenance(const Laptop& laptop, const Cluster& cluster) {
  Process watch(laptop.plugin("status --watch"));
  eventually("the watch shows the leader", [&] { return watch.out().contains("leader"); });
  const std::string next = cluster.follower().name();
  laptop.etcd("move-leader --to " + next);
  EXPECT_EQ(cluster.leader().name(), next);
  eventually("the watch shows the next", [&] { return watch.out().contains(next + "  leader"); });
  watch.kill();

  const etcd::Client client = cluster.client();
  for (int i = 0; i < 4; ++i) must(client.put("waste", std::string(1 << 20, 'w')));
  must(client.erase({"waste"}));
  must(client.compact(must(client.put("after-waste", ""))));
  for (const Object& pod : cluster.pods()) {
    eventually(pod.name() + " has compacted", [&] {
      return must(cluster.client(pod).put("after-waste", "")) > 0 &&
             must(cluster.client(pod).status()).db_size_in_use < 1 << 20;
    });
  }
  EXPECT_THAT(laptop.etcd("defrag"), ContainsRegex(next + " +[0-9.]+ MiB → [0-9.]+ KiB$"));
  for (const Object& pod : cluster.pods()) EXPECT_LT(must(cluster.client(pod).status()).db_size, 1 << 20);
}

class Plugin : public NamespaceTest {
 protected:
  void SetUp() override {
    install_definitions();
    ns.install_operator("--set 'extraArgs={--backup-store-dir=/tmp}'");
  }
};

TEST_F(Plugin, LooksAfterAClusterWithTlsAndAuth) {
  const Laptop laptop(ns, 1);
  ns.kubectl("create secret generic root --from-literal 'password=s3 $ecret:'");
  const std::string rest_of_spec = "TLS: {auto: {}}, auth: {rootSecret: root}, pod: {" + kPvc + "}}";
  const Cluster cluster =
      create("vault", "{size: 3, version: " + tested_version() + ", " + rest_of_spec, {"vault-client-tls", "root"});
  const std::string dial = "exec 3</dev/tcp/" + cluster.leader()["status.podIP"] + "/2379";
  run(dial);
  ASSERT_THAT(attempt(laptop.there(dial)).errors, HasSubstr("Network is unreachable"));
  ASSERT_FALSE(ns.try_kubectl("exec " + cluster.leader().name() + " -- sh -c true").ok);

  laptop.etcd("ctl -i -- put motd", "from the laptop");
  EXPECT_EQ(value_of(cluster, "motd"), "from the laptop");
  EXPECT_EQ(laptop.etcd("ctl vault -- user list"), "root");
  EXPECT_THAT(laptop.refusal("ctl -- get motd --user root:wrong"), HasSubstr("authentication failed"));

  const Names processes = cluster.processes();
  expect_status(laptop, cluster);
  expect_plans(laptop, cluster, rest_of_spec);
  expect_maintenance(laptop, cluster);
  EXPECT_THAT(laptop.etcd("doctor"),
              AllOf(ContainsRegex("✓ +permissions +the operator may do all"), ContainsRegex("✓ +version"),
                    ContainsRegex("✓ +DNS"), ContainsRegex("! +backups +none is scheduled")));
  EXPECT_EQ(cluster.processes(), processes);

  const Object saved = laptop.json("snapshot save vault vault.db");
  EXPECT_EQ(run(laptop.there("sha256sum <vault.db")), saved["sha256"] + "  -");
  EXPECT_EQ(run(laptop.there("grep -aom1 'from the laptop' vault.db && stat -c %a *")), "from the laptop\n600");
  EXPECT_THAT(laptop.refusal("snapshot save vault.db"), HasSubstr("vault.db exists"));

  Writer writer(cluster);
  const auto ids = cluster.member_ids();
  const Names pods = uids_of(cluster.pods());
  laptop.etcd("restart");
  EXPECT_THAT(uids_of(cluster.pods()), Each(Not(testing::AnyOfArray(pods))));
  EXPECT_EQ(cluster.member_ids(), ids);
  writer.verify();
}

TEST_F(Plugin, BringsDataBack) {
  const Laptop laptop(ns, 2);
  const Cluster cluster = create("cache", "{size: 1, version: 3.4.23}");
  laptop.etcd("ctl -- put state first");
  EXPECT_THAT(laptop.etcd("backup --name first"), HasSubstr("Stored cache at revision 2"));
  EXPECT_THAT(laptop.etcd("backups"), ContainsRegex("first +cache +once +[0-9]+s ago +2 "));
  must(cluster.client().put("state", "second"));

  EXPECT_THAT(laptop.refusal("restore", "n\n"), AllOf(HasSubstr("replaces all data"), HasSubstr("cancelled")));
  EXPECT_TRUE(ns.list(kRestores).empty());
  EXPECT_THAT(laptop.etcd("restore --name back", "y\n"), HasSubstr("--undo back"));
  EXPECT_EQ(value_of(cluster, "state"), "first");
  laptop.etcd("restore --undo back --yes");
  EXPECT_EQ(value_of(cluster, "state"), "second");

  step("the only copy of the data is in the pod that restarts");
  cluster.wait_until_settled();
  const Names before = names_of(cluster.pods());
  cluster.patch("{size: 2}");
  laptop.etcd("restart");
  cluster.wait_until_settled();
  EXPECT_THAT(names_of(cluster.pods()), Each(Not(testing::AnyOfArray(before))));
  EXPECT_EQ(value_of(cluster, "state"), "second");

  EXPECT_THAT(laptop.etcd("recover"), HasSubstr("nothing to recover"));
  must(cluster.client().put("state", "third"));
  const std::string survivor = cluster.leader().name();
  ns.stop_operator();
  ns.kubectl("delete pod --force --grace-period 0 " + cluster.follower().name());
  eventually("the quorum is lost", [&] { return !cluster.client(ns.get(kube::kPods, survivor)).health(); });
  EXPECT_THAT(laptop.refusal("restart"), HasSubstr("cache has no quorum"));
  EXPECT_THAT(laptop.refusal("doctor"),
              AllOf(ContainsRegex("✗ +quorum"), HasSubstr("etcd 3.4 gets no more fixes; upgrade to 3.6")));
  ns.start_operator();
  cluster.wait_for("Recovering", "False/AwaitingConsent");
  EXPECT_THAT(laptop.refusal("recover"),
              AllOf(ContainsRegex("Survivors +" + survivor), HasSubstr("May be lost"), HasSubstr("nobody answered")));
  EXPECT_EQ(cluster.object().annotation("etcd.database.coreos.com/approve"), "");
  EXPECT_THAT(laptop.etcd("recover", "yes\n"), HasSubstr("serves again"));
  EXPECT_EQ(value_of(cluster, "state"), "third");

  step("what needs no cluster, and what a shell asks");
  EXPECT_EQ(laptop.etcd("images -f - --image-registry mirror.test", cluster.manifest("{size: 1, version: 3.4.23}")),
            "mirror.test/coreos/etcd:v3.4.23\nmirror.test/etcd-operator:dev");
  run(laptop.there("kubectl etcd completion kubectl | install /dev/stdin kubectl_complete-etcd"));
  EXPECT_THAT(run(laptop.there("PATH=$PWD:$PATH kubectl __complete etcd restore -n " + ns.name() + " --from ''")),
              testing::StartsWith("first\n"));
  EXPECT_EQ(run(laptop.there("source <(kubectl etcd completion bash); COMP_LINE='kubectl-etcd -n " + ns.name() +
                             " status c'; COMP_POINT=${#COMP_LINE}; _kubectl_etcd; echo \"${COMPREPLY[@]}\"")),
            "cache");
}

}  // namespace
}  // namespace etcdop::e2e
