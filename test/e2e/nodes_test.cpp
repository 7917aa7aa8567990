// Faults of whole nodes. These tests run alone, and each fault hits several kinds of cluster at once.

#include <gmock/gmock.h>

#include <deque>

#include "base/text.h"
#include "e2e/backed_up.h"

namespace etcdop::e2e {
namespace {

const std::string kOnNode1 = R"(--set 'nodeSelector.kubernetes\.io/hostname=node1')";

void sandbox(const std::string& arguments) {
  step("$ sandbox " + arguments);
  run("sandbox " + arguments);
}

void wait_for_node(const std::string& node, const std::string& ready) {
  eventually(node + " has Ready=" + ready, [&] {
    const Object object = get_global(kube::kNodes, node);
    return object.condition("Ready")["status"] == ready && (ready != "True" || object["spec.taints"].empty());
  });
}

class Nodes : public NamespaceTest {
 protected:
  void SetUp() override { install_definitions(); }

  void TearDown() override {
    NamespaceTest::TearDown();
    for (const std::string& node : kNodes) {
      sandbox("power-on " + node);
      sandbox("replug " + node);
      eventually(node + " is registered", [&] { return bool(get_global(kube::kNodes, node)); });
      run("kubectl patch node " + node + " --patch 'spec: {unschedulable: false, taints: null}'");
      wait_for_node(node, "True");
    }
  }

  // Creates the clusters side by side, each with a writer.
  void create_all(const std::map<std::string, std::string>& specs) {
    for (const auto& [name, spec] : specs) clusters.emplace_back(ns, name).apply(spec);
    for (const Cluster& cluster : clusters) {
      cluster.wait_until_settled();
      writers.emplace_back(cluster);
    }
  }

  void all_take_writes() const {
    for (const Writer& writer : writers) writer.wait_for_writes();
  }

  void all_settle_with_nothing_lost() const {
    for (const Cluster& cluster : clusters) cluster.wait_until_settled();
    for (const Writer& writer : writers) writer.verify();
  }

  std::vector<Cluster> clusters;
  std::deque<Writer> writers;
};

TEST_F(Nodes, AreDrainedOneAfterAnother) {
  ns.install_operator();
  create_all({{"claims", "{size: 3, pod: {" + kPvc + "}}"},
              {"scratch", "{size: 3}"},
              {"single-claim", "{size: 1, pod: {" + kPvc + "}}"},
              {"single-scratch", "{size: 1}"}});
  const Cluster pvcs(ns, "claims");
  const auto members = pvcs.member_ids();

  // The leader's node is first. Nothing but the PDBs holds the next drain back.
  Names order = kNodes;
  std::iter_swap(order.begin(), std::ranges::find(order, pvcs.leader()["spec.nodeName"]));
  for (const std::string& node : order) {
    ns.kubectl("drain " + node + " --delete-emptydir-data --timeout 240s");
    ns.kubectl("uncordon " + node);
  }
  all_settle_with_nothing_lost();
  EXPECT_EQ(pvcs.member_ids(), members);
}

TEST_F(Nodes, TakeTheLeaderOfAStandbyWithThem) {
  ns.install_operator(kOnNode1);
  const Cluster source(ns, "db");
  source.apply("{size: 1, pod: {nodeSelector: {kubernetes.io/hostname: node1}}}");
  const Cluster twin(ns, "twin", {.root_secret = "twin-auto-standby"});
  twin.apply("{size: 3, pod: {antiAffinity: true, " + kPvc + "}, standby: {etcdCluster: {name: db}}}");
  twin.wait_for("Following", "True");
  twin.wait_until_settled();
  must(twin.client(twin.leader()).move_leader(twin.member_ids().at(twin.pod_on("node2").name())));
  // So that the worker writes to that member, whichever it started with.
  ns.stop_operator();
  ns.start_operator();
  const auto follows = [&](const std::string& value) {
    const std::int64_t revision = write_key(source, value);
    eventually("the standby has it",
               [&] { return twin.object()["status.standby.revision"] == std::to_string(revision); });
  };
  follows("before");

  sandbox("unplug node2");
  follows("during");
  write_key(source, "last");
  twin.patch("{standby: null}");
  const Cluster promoted(ns, "twin");
  eventually("it is promoted",
             [&] { return promoted.object()["status.lastRecovery.source"].contains("by promotion"); });
  sandbox("replug node2");
  promoted.wait_until_settled();
  EXPECT_EQ(must(promoted.client().range({"key"})).items.at(0).value, "last");
}

TEST_F(Nodes, LosePowerAndTheirNetwork) {
  ns.install_operator(kOnNode1);
  create_all({{"claims", "{size: 3, pod: {antiAffinity: true, " + kPvc + "}}"},
              {"scratch", "{size: 3, pod: {antiAffinity: true}}"},
              {"memory", "{size: 3, pod: {antiAffinity: true, inMemory: {sizeLimit: 512Mi}}}"}});
  const Cluster pvcs(ns, "claims");
  const Cluster memory(ns, "memory");
  const auto members = pvcs.member_ids();
  const etcd::MemberId forgetful = memory.member_ids().at(memory.pod_on("node2").name());

  // A member that has its data needs no operator to come back.
  ns.stop_operator();
  sandbox("power-off node2");
  all_take_writes();
  sandbox("power-on node2");
  eventually("the member on node2 is back", [&] {
    const etcd::Target target = pvcs.target(pvcs.pod_on("node2"));
    return must(etcd::Pool().client(target, 2s).status()).member_id == members.at(pvcs.pod_on("node2").name());
  });
  ns.start_operator();
  all_settle_with_nothing_lost();
  EXPECT_EQ(pvcs.member_ids(), members);
  EXPECT_THAT(memory.member_ids(), testing::Each(testing::Pair(testing::_, testing::Ne(forgetful))));

  // Its pods keep running and writing to their PVCs, so none of them may be taken for dead.
  const Object cut_off = pvcs.pod_on("node3");
  sandbox("unplug node3");
  wait_for_node("node3", "Unknown");
  pvcs.wait_for("Degraded", "True/MemberDown", cut_off.name());
  all_take_writes();
  throughout(5s, "the unreachable pod is left alone", [&] {
    const Object pod = ns.get(kube::kPods, cut_off.name());
    return pod.uid() == cut_off.uid() && !pod.terminating();
  });
  EXPECT_EQ(pvcs.object().condition("Available")["status"], "True");
  sandbox("replug node3");
  all_settle_with_nothing_lost();
  EXPECT_EQ(pvcs.member_ids(), members);
}

TEST_F(Nodes, TwoAreCutOffAndReturn) {
  ns.install_operator(kOnNode1);
  const auto spec = [](int seconds) {
    return "{size: 3, recovery: {policy: Automatic, afterSeconds: " + std::to_string(seconds) +
           "}, pod: {antiAffinity: true}}";
  };
  create_all({{"hasty", spec(2)}, {"patient", spec(600)}});
  const Cluster hasty(ns, "hasty");
  const Cluster patient(ns, "patient");
  const std::uint64_t old_id = hasty.id();
  const Names processes = patient.processes();
  Writer& writer = writers.front();
  writer.verify();

  const Time cut = wall_time();
  sandbox("unplug node2 && sandbox unplug node3");
  hasty.wait_for("Recovering", "False/AwaitingConsent", "may still serve clients");
  run(hasty.object()["status.incident.command"]);
  ns.wait_for_event("hasty", "Recovered", "survivor");
  EXPECT_THAT(hasty.object()["status.lastRecovery.loss"], testing::HasSubstr("members on unreachable nodes"));
  writer.wait_for_writes();
  patient.wait_for("Available", "False/QuorumLost");

  // The two old members have had a quorum of their own all the while.
  sandbox("replug node2 && sandbox replug node3");
  hasty.wait_until_settled();
  writer.write_off(cut - 1s);
  all_settle_with_nothing_lost();
  EXPECT_NE(hasty.id(), old_id);
  EXPECT_EQ(patient.processes(), processes);
  EXPECT_EQ(patient.object()["status.lastRecovery"], "");
}

class NodesWithDisks : public Nodes {
 protected:
  void add_volume(const std::string& name, const std::string& node) const {
    sandbox("local-volume " + ns.name() + "-" + name + " " + node);
  }

  // With one member on each node.
  Cluster create_local() {
    for (const std::string& node : kNodes) add_volume(node, node);
    create_all({{"local", R"({size: 3, recovery: {policy: Automatic, afterSeconds: 5}, pod: {persistentVolumeClaimSpec:
                               {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}})"}});
    return clusters.front();
  }

  void TearDown() override {
    Nodes::TearDown();
    run("kubectl label --overwrite node node2 topology.kubernetes.io/zone=zone2");
    ns.kubectl("delete persistentvolume --ignore-not-found --wait=false " + ns.name() + "-{node1,node2,node3,spare}");
  }
};

TEST_F(NodesWithDisks, LoseDataOnlyOnTheWordOfVolumesAndNodes) {
  run("kubectl label --overwrite node node2 topology.kubernetes.io/zone=zone1");
  ns.install_operator(kOnNode1 + " --set rbac.readNodes=true");
  const Cluster local = create_local();
  local.wait_for("Spread", "False/QuorumInOneZone", "zone zone1 runs 2 of 3");
  const auto members = local.member_ids();
  const std::string last = local.pod_on("node3").name();

  step("Two nodes that are only tainted still have their volumes");
  ns.kubectl("taint node node2 node3 maintenance=true:NoSchedule");
  local.kill_pods({local.pod_on("node2").name(), last});
  eventually("the taint is named", [&] { return local.object()["status.message"].contains("untolerated taint"); });
  throughout(20s, "nothing is given up", [&] { return local.object()["status.state"] == "QuorumLost"; });
  ns.kubectl("taint node node2 node3 maintenance-");
  all_settle_with_nothing_lost();
  EXPECT_EQ(local.member_ids(), members);

  step("A cordoned node does not hide that another is gone");
  add_volume("spare", "node1");
  ns.kubectl("cordon node2");
  sandbox("wipe node3");
  local.kill_pods({last});
  eventually("the member is replaced", [&] { return !local.member_ids().contains(last); });
  all_settle_with_nothing_lost();
}

TEST_F(NodesWithDisks, GoForGood) {
  ns.install_operator(kOnNode1);
  const Cluster local = create_local();
  const std::string stranded = local.pod_on("node3").name();
  add_volume("spare", "node1");

  // The Node stays, unreachable, as when a machine dies. Its pod goes only once someone declares it dead.
  sandbox("wipe node3 --keep-object");
  eventually("the stranded member is replaced", [&] {
    const auto members = local.member_ids();
    return members.size() == 3 && !members.contains(stranded) && !members.contains("");
  });
  ns.kubectl("taint node node3 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute");
  all_settle_with_nothing_lost();
  local.wait_for("Spread", "False");
}

TEST_F(Nodes, LoseTwoOfThreeCopiesAndNoEmptyClusterForms) {
  ns.install_operator(kOnNode1);
  create_all({{"scratch", "{size: 3, version: 3.4.23, pod: {antiAffinity: true}}"},
              {"memory", "{size: 3, pod: {antiAffinity: true, inMemory: {sizeLimit: 512Mi}}}"}});
  // With the writers stopped, the one survivor of each cluster is known to hold every write.
  for (Writer& writer : writers) writer.stop();
  all_settle_with_nothing_lost();
  std::vector<Object> before;
  for (const Cluster& cluster : clusters) std::ranges::copy(cluster.pods(), std::back_inserter(before));

  // The pods come back with their old specs and annotations, but empty.
  ns.stop_operator();
  sandbox("wipe node2 --keep-object && sandbox wipe node3 --keep-object");
  sandbox("power-on node2 && sandbox power-on node3");
  const auto restarted = [&](const Object& old) {
    const Object now = ns.get(kube::kPods, old.name());
    return now["status.containerStatuses.0.containerID"] != old["status.containerStatuses.0.containerID"] &&
           !now["status.containerStatuses.0.state.running"].empty();
  };
  eventually("the emptied pods run again", [&] { return std::ranges::count_if(before, restarted) == 4; });

  const auto only_survivors_answer = [&] {
    return std::ranges::none_of(clusters, [](const Cluster& cluster) {
      return std::ranges::any_of(cluster.pods(), [&](const Object& pod) {
        const std::string address = pod["status.podIP"];
        return pod["spec.nodeName"] != "node1" && !address.empty() && cluster.client(pod).status().has_value();
      });
    });
  };
  throughout(8s, "no empty member serves", only_survivors_answer);
  ns.start_operator();
  for (const Cluster& cluster : clusters) cluster.wait_for("Available", "False/DataLost");
  throughout(5s, "no empty member serves", only_survivors_answer);
  for (std::size_t i = 0; i < clusters.size(); ++i)
    writers[i].verify_copy(clusters[i].client(clusters[i].pod_on("node1")), true);
}

}  // namespace
}  // namespace etcdop::e2e
