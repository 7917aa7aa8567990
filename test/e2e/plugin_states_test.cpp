// Each command of `kubectl etcd`, against a cluster in each state in which a user can find one.

#include <gmock/gmock.h>

#include "e2e/fixture.h"
#include "e2e/harness/laptop.h"
#include "e2e/harness/legacy.h"

namespace etcdop::e2e {
namespace {

// In place of @ comes the cluster's name. Each is answered "no" if it asks.
const Names kEveryCommand{"status @",         "plan @",
                          "doctor @",         "backup @ --name of-@",
                          "backups @",        "restore @ --from some",
                          "recover @",        "snapshot save @ @.db",
                          "ctl @ -- get key", "move-leader @",
                          "defrag @",         "restart @ --no-wait"};

// Regular expressions for what the commands print, after "fails: " if that is their exit status.
struct ClusterInState {
  std::string name;
  std::string usually;
  std::map<std::string, std::string> by_command;
};

// The other tests of the plugin have a healthy cluster, and one that recovers from a survivor.
// clang-format off
const std::vector<ClusterInState> kEveryState{
    {"missing", "fails: .*has no etcd cluster called missing", {
        {"backups", "has no EtcdBackup of missing"},
    }},
    {"unseen", "fails: .*no operator has reported on unseen", {
        {"status", "Unavailable, 0 of 0.*has not yet seen"},
        {"plan", "Create a cluster of 1 member"},
        {"backup", "fails: .*not done after"},
        {"backups", "has no EtcdBackup"},
        {"restore", "fails: .*replaces all data in .*/unseen.*cancelled"},
    }},
    {"invalid", "fails: .*invalid is not valid: spec.hibernate", {
        {"status", "InvalidSpec +spec.hibernate"},
        {"plan", "fails: .*would refuse this spec"},
        {"backup", "fails: .*not done after"},
        {"backups", "has no EtcdBackup"},
        {"restore", "fails: .*replaces all data.*cancelled"},
    }},
    {"creating", "fails: .*creating has yet to start: .*node", {
        {"status", "Unschedulable, 0 of 1 member serving.*node"},
        {"plan", "waiting for creating-.* to start"},
        {"snapshot", "fails: .*no member gives a snapshot.*node"},
        {"backup", "fails: .*not done after"},
        {"backups", "has no EtcdBackup"},
        {"restore", "fails: .*replaces all data.*cancelled"},
    }},
    {"growing", "", {
        {"status", "Unschedulable, 3 of 4 members serving.*Scaling"},
        {"plan", "waiting for growing-.* to start"},
        {"doctor", "fails: .*quorum +a majority.*members +growing-.*anti-affinity"},
        {"backup", "Stored growing at revision"},
        {"backups", "growing +once"},
        {"restore", "fails: .*replaces all data.*cancelled"},
        {"recover", "nothing to recover"},
        {"snapshot", "Saved revision"},
        {"defrag", "fails: .*not every member of growing is healthy"},
        {"move-leader", "leads, instead of"},
        {"restart", "Asked the operator"},
        {"ctl", "^key\nvalue"},
    }},
    {"degraded", "", {
        {"status", "Degraded, 2 of 3 members serving.*Paused"},
        {"plan", "paused"},
        {"doctor", "quorum +a majority.*its pod, which held its data, is gone"},
        {"backup", "Stored degraded at revision"},
        {"backups", "degraded +once"},
        {"restore", "fails: .*replaces all data.*cancelled"},
        {"recover", "nothing to recover"},
        {"snapshot", "Saved revision"},
        {"defrag", "fails: .*spec.paused is true"},
        {"move-leader", "leads, instead of"},
        {"restart", "fails: .*spec.paused is true"},
        {"ctl", "^key\nvalue"},
    }},
    {"asleep", "fails: .*asleep is hibernating", {
        {"status", "Hibernated, 0 of 1"},
        {"plan", "nothing to do"},
        {"doctor", "quorum +hibernating"},
        {"backup", "fails: .*not done after"},
        {"backups", "has no EtcdBackup"},
        {"restore", "fails: .*replaces all data.*cancelled"},
    }},
    {"stopped", "fails: .*stopped has no quorum", {
        {"status", "QuorumLost, 0 of 1.*it has no pod"},
        {"plan", "paused"},
        {"snapshot", "fails: .*no member gives a snapshot.*it has no pod"},
        {"recover", "fails: .*while spec.paused is true"},
        {"backup", "fails: .*not done after"},
        {"backups", "has no EtcdBackup"},
        {"restore", "fails: .*replaces all data.*cancelled"},
    }},
    {"lost", "fails: .*lost has no quorum", {
        {"status", "AwaitingConsent, 0 of 1.*recovery needs consent"},
        {"plan", "starting empty loses all data"},
        {"doctor", "fails: .*lost has no quorum.*etcd recover lost"},
        {"snapshot", "fails: .*no member gives a snapshot.*is gone"},
        {"recover", "fails: .*nothing is left to recover from"},
        {"backup", "fails: .*not done after"},
        {"backups", "has no EtcdBackup"},
        {"restore", "fails: .*replaces all data.*cancelled"},
    }},
    {"legacy", "", {
        {"status", "Healthy, 1 of 1"},
        {"plan", "[Aa]dopt|[Tt]ake"},
        {"doctor", "quorum +a majority"},
        {"backup", "fails: .*waiting for EtcdCluster legacy to be taken over"},
        {"backups", "has no EtcdBackup"},
        {"restore", "fails: .*replaces all data.*cancelled"},
        {"recover", "nothing to recover"},
        {"snapshot", "Saved revision"},
        {"defrag", "fails: .*has not taken legacy over"},
        {"move-leader", "fails: .*no healthy follower"},
        {"restart", "fails: .*has not taken legacy over"},
        {"ctl", "^key\nvalue"},
    }},
    {"external", "fails: .*external is an ExternalEtcd", {
        {"status", "ExternalEtcd .*/external: Healthy, 1 of 1"},
        {"doctor", "quorum +a majority"},
        {"backup", "Stored external at revision"},
        {"backups", "external +once"},
    }},
};
// clang-format on

class PluginStates : public NamespaceTest {
 protected:
  // For an operator other than this namespace's.
  void set_aside(const std::string& name) const {
    ns.kubectl("annotate etcdcluster " + name + " etcd.database.coreos.com/scope=clusterwide");
  }

  void SetUp() override {
    install_definitions();
    const Cluster legacy(ns, "legacy");
    legacy.apply("{size: 1, version: 3.3.15}");
    build_as_legacy(legacy, {.size = 1});
    Cluster(ns, "unseen").apply("{size: 1}");
    set_aside("legacy");
    set_aside("unseen");
    ns.install_operator("--set 'extraArgs={--backup-store-dir=/tmp}'");

    const std::map<std::string, std::string> specs{{"invalid", "{size: 1, hibernate: true}"},
                                                   {"creating", "{size: 1, pod: {nodeSelector: {pool: none}}}"},
                                                   {"growing", "{size: 3, pod: {antiAffinity: true}}"},
                                                   {"degraded", "{size: 3}"},
                                                   {"asleep", "{size: 1, pod: {" + kPvc + "}}"},
                                                   {"stopped", "{size: 1, pod: {" + kPvc + "}}"},
                                                   {"lost", "{size: 1}"}};
    for (const auto& [name, spec] : specs) Cluster(ns, name).apply(spec);
    const auto settled = [&](const std::string& name, const std::string& patch) {
      const Cluster cluster(ns, name);
      cluster.wait_until_settled();
      must(cluster.client().put("key", "value"));
      cluster.patch(patch);
      return cluster;
    };
    must(legacy.client().put("key", "value"));
    settled("growing", "{size: 4}").wait_for("Progressing", "True", "anti-affinity");
    settled("asleep", "{hibernate: true}").wait_for("Progressing", "False/Hibernated");
    for (const auto& [name, condition, state] :
         {std::tuple("degraded", "Degraded", "True"), {"stopped", "Available", "False/QuorumLost"}}) {
      const Cluster cluster = settled(name, "{paused: true}");
      cluster.wait_for("Progressing", "False/Paused");
      ns.kubectl("delete pod " + (cluster.pods().size() == 1 ? cluster.leader() : cluster.follower()).name());
      cluster.wait_for(condition, state);
    }
    const Cluster lost = settled("lost", "{}");
    lost.lose_pods(names_of(lost.pods()));
    lost.wait_for("Recovering", "False/AwaitingConsent");
    ns.kubectl("wait etcd/creating etcd/growing --for jsonpath={.status.state}=Unschedulable --timeout 2m");
    ns.apply(
        "{apiVersion: etcd.database.coreos.com/v1beta2, kind: ExternalEtcd, metadata: {name: external}, spec: "
        "{endpoints: ['http://legacy-client." +
        ns.name() + ".svc:2379']}}");
    ns.kubectl("wait externaletcd/external --for condition=Available --timeout 2m");
  }
};

TEST_F(PluginStates, EachCommandSaysSomethingTrueOfEach) {
  const Laptop laptop(ns, 3);
  for (const ClusterInState& cluster : kEveryState) {
    for (const std::string& form : kEveryCommand) {
      const std::string command = form.substr(0, form.find(' '));
      const std::string expected =
          cluster.by_command.contains(command) ? cluster.by_command.at(command) : cluster.usually;
      // A backup would wait for a cluster that does not serve.
      const std::string limit = command == "backup" && expected.starts_with("fails") ? " --timeout 2s" : "";
      const Outcome outcome = laptop.shown(join(split(form, '@'), cluster.name) + limit, "n\n");
      EXPECT_THAT((outcome.ok ? "" : "fails: ") + outcome.errors + outcome.out, testing::ContainsRegex(expected))
          << command << " " << cluster.name;
      if (command == "backup" && !outcome.ok) ns.kubectl("delete etcdbackup --ignore-not-found of-" + cluster.name);
      EXPECT_TRUE(outcome.ok || expected.starts_with("fails")) << command << " " << cluster.name;
    }
  }
}

}  // namespace
}  // namespace etcdop::e2e
