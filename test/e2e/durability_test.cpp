// Members on PVCs: lost pods, lost volumes, evictions, and what can be done with the volumes on purpose.

#include <gmock/gmock.h>

#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/damage.h"

namespace etcdop::e2e {
namespace {

using testing::HasSubstr;

using Durability = OperatorTest;
using Guard = OperatorTest;
using Storage = OperatorTest;

const std::string kThreeOnPvcs = "{size: 3, pod: {" + kPvc + "}}";

void force_delete(const Namespace& ns, const Names& pods) {
  ns.kubectl("delete pod --force --grace-period 0 " + join(pods, " "));
}

void wait_until_replaced(const Cluster& cluster, etcd::MemberId old) {
  eventually("member " + to_hex(old) + " is gone", [&] {
    return std::ranges::none_of(cluster.member_ids(), [&](const auto& member) { return member.second == old; });
  });
  cluster.wait_until_settled();
  eventually("only members have PVCs", [&] { return names_of(cluster.pvcs()) == names_of(cluster.pods()); });
}

TEST_F(Durability, PodsComeBackAndLostVolumesAreReplaced) {
  const Cluster cluster = create("durable", kThreeOnPvcs);
  const Writer writer(cluster);
  const std::uint64_t id = cluster.id();
  const auto members = cluster.member_ids();
  const Names pvcs = uids_of(cluster.pvcs());

  for (const std::size_t count : {1, 2, 3}) {
    Names doomed = names_of(cluster.pods());
    std::iter_swap(doomed.begin(), std::ranges::find(doomed, cluster.leader().name()));
    doomed.resize(count);
    force_delete(ns, doomed);
    cluster.wait_until_settled();
    writer.verify();
    EXPECT_EQ(cluster.member_ids(), members);
    EXPECT_EQ(uids_of(cluster.pvcs()), pvcs);
  }

  step("A database file is damaged");
  const std::string damaged = cluster.follower().name();
  const std::string database = run("sandbox claim-dir " + ns.name() + " " + damaged) + "/data/member/snap/db";
  // A new file under the old name, or the running etcd would write good pages over the damage.
  run("db=" + shell_word(database) +
      R"(; head -c 65536 /dev/urandom >"$db.new"; chown --reference "$db" "$db.new"; mv "$db.new" "$db")");
  force_delete(ns, {damaged});
  wait_until_replaced(cluster, members.at(damaged));
  writer.verify();

  step("A PVC is deleted under its running pod");
  const std::string leader = cluster.leader().name();
  const etcd::MemberId leader_id = cluster.member_ids().at(leader);
  ns.kubectl("delete persistentvolumeclaim --wait=false " + leader);
  wait_until_replaced(cluster, leader_id);
  writer.verify();
  EXPECT_EQ(cluster.id(), id);
}

TEST_F(Durability, MembersJoinThoughTheLeaderReportsAPeerAsDisconnected) {
  const Cluster cluster = create("one-way", kThreeOnPvcs);
  const Writer writer(cluster);
  const Object leader = cluster.leader();
  const Object peer = cluster.follower();
  // The leader can dial no new address, but the connections that its peers make carry everything.
  for (const std::string& address : each(cluster.pods(), "status.podIP"))
    run_in_network_of(leader, "ip rule add priority 1 lookup main to " + address);
  run_in_network_of(leader, "ip rule add priority 2 prohibit ipproto tcp dport 2380");
  ns.kubectl("delete pod " + peer.name());
  cluster.wait_until_settled();
  const std::string inactive = "Remote=\"" + to_hex(cluster.member_ids().at(peer.name())) + "\"} 0\n";
  eventually("the leader has given up on that peer", [&] {
    return run("curl --silent http://" + host_and_port(leader["status.podIP"], 2379) + "/metrics").contains(inactive);
  });
  // From now on only that peer is out of reach. The leader may have to dial a new member, to send it a snapshot.
  const std::string moved = ns.get(kube::kPods, peer.name())["status.podIP"];
  run_in_network_of(leader, "ip rule add priority 3 prohibit ipproto tcp dport 2380 to " + moved);
  run_in_network_of(leader, "ip rule del priority 2");
  cluster.patch("{size: 4}");
  cluster.wait_until_settled();
  EXPECT_EQ(cluster.member_ids().size(), 4);
  writer.verify();
}

TEST_F(Durability, TheLastCopyIsMovedOffAPvcThatIsBeingDeleted) {
  const Cluster cluster = create("only", "{size: 1, pod: {" + kPvc + "}}");
  const Writer writer(cluster);
  const auto [name, id] = *cluster.member_ids().begin();
  ns.kubectl("delete persistentvolumeclaim --wait=false " + name);
  wait_until_replaced(cluster, id);
  writer.verify();
}

// As `kubectl drain` asks.
Outcome evict(const Namespace& ns, const std::string& pod) {
  return ns.try_kubectl("create --raw " + kube::kPods.path(ns.name(), pod) + "/eviction --filename -",
                        R"({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": ")" + pod + R"("}})");
}

void wait_until_pdb_allows(const Cluster& cluster, const std::string& disruptions) {
  eventually("the PDB allows " + disruptions, [&] {
    const Object pdb = cluster.ns().get(kube::kPdbs, cluster.name());
    return pdb["status.observedGeneration"] == pdb["metadata.generation"] &&
           pdb["status.disruptionsAllowed"] == disruptions;
  });
}

TEST_F(Guard, LetsOneMemberGoAtATimeAndRespectsOtherPdbs) {
  step("An unowned PDB with our name, for our pods only, is taken over");
  ns.kubectl("create poddisruptionbudget guarded --selector app=etcd,etcd_cluster=guarded --max-unavailable 2");
  const Cluster cluster = create("guarded", kThreeOnPvcs);
  const Writer writer(cluster);
  cluster.wait_for("QuorumGuarded", "True");
  const Object pdb = ns.get(kube::kPdbs, "guarded");
  EXPECT_EQ(pdb["spec.minAvailable"], "2");
  EXPECT_EQ(pdb["metadata.ownerReferences.0.uid"], cluster.object().uid());
  EXPECT_THAT(each(cluster.pods(), "spec.nodeName"), testing::ElementsAre("node1", "node2", "node3"));

  step("The PDB guards while the operator is down");
  ns.stop_operator();
  const Names pods = names_of(cluster.pods());
  eventually("the first eviction passes", [&] { return evict(ns, pods[0]).ok; });
  wait_until_pdb_allows(cluster, "0");
  EXPECT_THAT(evict(ns, pods[1]).errors, HasSubstr("disruption budget"));
  writer.wait_for_writes();

  ns.start_operator();
  cluster.wait_until_settled();
  eventually("the second eviction passes", [&] { return evict(ns, pods[1]).ok; });
  cluster.wait_until_settled();
  writer.verify();

  step("Two PDBs would make every eviction fail, so ours makes way");
  ns.kubectl("create poddisruptionbudget platform --selector app=etcd --max-unavailable 1");
  cluster.wait_for("QuorumGuarded", "False", "platform");
  eventually("only the other PDB is left", [&] { return names_of(ns.list(kube::kPdbs)) == Names{"platform"}; });
  ns.kubectl("delete poddisruptionbudget platform");
  wait_until_pdb_allows(cluster, "1");

  cluster.patch("{quorumGuard: {enabled: false}}");
  eventually("there is no PDB", [&] { return ns.list(kube::kPdbs).empty(); });
}

TEST_F(Storage, ExpandsMovesHibernatesAndOutlivesTheCluster) {
  const Cluster cluster = create("stored", kThreeOnPvcs);
  const Writer writer(cluster);
  const std::uint64_t id = cluster.id();
  const auto reach_spec = [&] {
    cluster.wait_until_settled();
    writer.verify();
    EXPECT_EQ(cluster.id(), id);
  };

  const Names processes = cluster.processes();
  cluster.patch("{pod: {persistentVolumeClaimSpec: {resources: {requests: {storage: 2Gi}}}}}");
  eventually("the PVCs are larger", [&] { return each(cluster.pvcs(), "status.capacity.storage") == Names(3, "2Gi"); });
  reach_spec();
  EXPECT_EQ(cluster.processes(), processes);

  cluster.patch("{pod: {persistentVolumeClaimSpec: {storageClassName: fixed}}}");
  reach_spec();
  eventually("all PVCs are of the new class",
             [&] { return each(cluster.pvcs(), "spec.storageClassName") == Names(3, "fixed"); });

  const auto members = cluster.member_ids();
  const Names pvcs = uids_of(cluster.pvcs());
  cluster.patch("{hibernate: true}");
  cluster.wait_for("Available", "False/Hibernated");
  cluster.wait_until_no_pods();
  cluster.patch("{hibernate: false}");
  reach_spec();
  EXPECT_EQ(cluster.member_ids(), members);

  step("The same manifest revives a deleted cluster from its PVCs");
  const std::string spec = cluster.object()["spec"];
  cluster.remove();
  cluster.wait_until_no_pods();
  EXPECT_EQ(uids_of(cluster.pvcs()), pvcs);
  cluster.apply(spec);
  reach_spec();
  EXPECT_EQ(cluster.member_ids(), members);

  cluster.patch("{volumeRetention: Delete}");
  cluster.wait_until_settled();
  cluster.remove();
  eventually("the PVCs are gone", [&] { return cluster.pvcs().empty(); });
}

}  // namespace
}  // namespace etcdop::e2e
