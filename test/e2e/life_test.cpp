// A cluster's whole life: created, grown, upgraded, healed, shrunk and deleted, under a writer.

#include <gmock/gmock.h>

#include <iostream>
#include <random>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/workload.h"

namespace etcdop::e2e {
namespace {

using Life = NamespaceTest;

void live(const Cluster& cluster) {
  const std::uint64_t id = cluster.id();
  const Writer writer(cluster);
  const auto reach_spec = [&] {
    cluster.wait_until_settled();
    writer.verify();
    EXPECT_EQ(cluster.id(), id);
  };

  cluster.patch("{size: 5}");
  reach_spec();

  const auto members = cluster.member_ids();
  cluster.patch("{version: 3.5.16}");
  reach_spec();
  EXPECT_EQ(cluster.member_ids(), members);

  cluster.ns().kubectl("delete pod " + cluster.leader().name());
  reach_spec();

  const Names processes = cluster.processes();
  cluster.ns().kubectl("scale etcdcluster " + cluster.name() + " --replicas 3");
  reach_spec();
  EXPECT_THAT(cluster.processes(), testing::IsSubsetOf(processes));
}

void end_life(const Cluster& cluster) {
  cluster.remove();
  cluster.wait_until_no_pods();
  eventually("nothing of it is left", [&] {
    const std::string labels = "etcd_cluster=" + cluster.name();
    return cluster.ns().list(kube::kServices, labels).empty() && cluster.pvcs().empty() &&
           !cluster.ns().get(kube::kPdbs, cluster.name());
  });
}

// What scripts and certificates made for coreos/etcd-operator rely on.
void expect_the_legacy_shape(const Cluster& cluster) {
  const Object object = cluster.object();
  EXPECT_EQ(object["status.phase"], "Running");
  EXPECT_EQ(object["status.serviceName"], "life-client");
  EXPECT_EQ(object["status.clientPort"], "2379");
  EXPECT_EQ(cluster.ns().get(kube::kServices, "life")["spec.clusterIP"], "None");
  for (const Object& pod : cluster.pods()) {
    EXPECT_THAT(pod.name(), testing::MatchesRegex("life-[bcdfghjklmnpqrstvwxz2456789]{10}"));
    EXPECT_EQ(pod.label("etcd_node"), pod.name());
    EXPECT_EQ(pod.annotation("etcd.version"), "3.4.23");
    EXPECT_EQ(pod["spec.containers.0.name"], "etcd");
    EXPECT_EQ(pod["metadata.ownerReferences.0.uid"], object.uid());
  }
  for (const etcd::Member& member : must(cluster.client(cluster.leader()).members()).members) {
    EXPECT_THAT(member.peer_urls,
                testing::ElementsAre("http://" + member.name + ".life." + cluster.ns().name() + ".svc:2380"));
  }
}

TEST_F(Life, FromEtcd34To35UnderRestrictedPodSecurity) {
  install_definitions();
  ns.install_operator();
  const Cluster cluster = create("life", "{size: 3, version: 3.4.23}");
  expect_the_legacy_shape(cluster);

  live(cluster);

  const std::string pod = cluster.pods().front().name();
  EXPECT_FALSE(ns.try_kubectl("exec " + pod + " -- sh -c true").ok) << "this is meant to be an image with no shell";
  for (const char* reason : {"New Member Added", "Member Upgraded", "Replacing Dead Member", "Member Removed"})
    ns.wait_for_event("life", reason);
  EXPECT_EQ(cluster.object()["spec"], R"({"size":3,"version":"3.5.16"})") << "the operator wrote to the spec";
  end_life(cluster);
}

// Runs the operator outside a pod, where it can be killed far more often than the kubelet would restart it.
class DoomedOperator {
 public:
  DoomedOperator(const Namespace& ns, unsigned seed)
      : command_(
            "MY_POD_NAME=doomed exec build/bin/etcd-operator --create-crd=false --listen-addr=127.0.0.1:0 "
            "--namespace=" +
            ns.name() + " --launcher-image=" + kOperatorImage),
        random_(seed),
        thread_([this](const std::stop_token& stop) { kill_until(stop); }) {}

  [[nodiscard]] int kills() const { return kills_; }

 private:
  // A life is counted in actions, not in seconds, so that a slow machine sees as many kills and as much progress.
  void kill_until(const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++kills_) {
      const int actions = std::uniform_int_distribution(1, 4)(random_);
      Process process(command_);
      const auto is_action = [](const std::string& line) { return line.contains(" cluster="); };
      while (!stop.stop_requested() && std::ranges::count_if(split(process.errors(), '\n'), is_action) < actions)
        std::this_thread::sleep_for(10ms);
      std::this_thread::sleep_for(Duration(std::uniform_int_distribution(0, 100)(random_)));
      process.kill();
      std::cerr << process.errors();
    }
  }

  const std::string command_;
  std::mt19937 random_;
  std::atomic<int> kills_ = 0;
  std::jthread thread_;
};

TEST_F(Life, WithTheOperatorKilledAtRandomMoments) {
  install_definitions();
  const DoomedOperator doomed(ns, chosen_seed());

  const Cluster cluster = create("life", "{size: 3, version: 3.4.23, volumeRetention: Delete, pod: {" + kPvc + "}}");
  live(cluster);
  eventually("only members have PVCs", [&] { return names_of(cluster.pvcs()) == names_of(cluster.pods()); });
  end_life(cluster);
  step("the operator was killed " + std::to_string(doomed.kills()) + " times");
  EXPECT_GE(doomed.kills(), 10);
}

}  // namespace
}  // namespace etcdop::e2e
