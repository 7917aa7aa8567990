// Edits to the pod, the image and the version, on each kind of storage.

#include <gmock/gmock.h>

#include <random>

#include "e2e/fixture.h"
#include "e2e/harness/departures.h"

namespace etcdop::e2e {
namespace {

using testing::Each;
using testing::HasSubstr;

using Rollout = OperatorTest;

const std::string kEdit = "{pod: {etcdEnv: [{name: ETCD_SNAPSHOT_COUNT, value: '5000'}]}}";

void expect_edited(const Cluster& cluster) {
  EXPECT_THAT(each(cluster.pods(), "spec.containers.0.env"), Each(HasSubstr("ETCD_SNAPSHOT_COUNT")));
}

void wait_for_failed_pull(const Cluster& cluster) {
  eventually("status says that the image cannot be pulled", [&] {
    const std::string conditions = cluster.object()["status.conditions"];
    return conditions.contains("ImagePull") || conditions.contains("pull");
  });
}

TEST_F(Rollout, OnPvcsGoesOneAtATimeAndStopsAtABadImage) {
  // As OpenShift would assign it.
  const std::string user = std::to_string(1'000'000'000 + (std::random_device()() % 100'000 * 10'000));
  const std::string context = "securityContext: {runAsUser: " + user + ", fsGroup: " + user + "}";
  const Cluster cluster = create("rolled", "{size: 3, pod: {" + kPvc + ", " + context + "}}");
  const Writer writer(cluster);
  const auto members = cluster.member_ids();
  const std::string volume = run("sandbox claim-dir " + ns.name() + " " + members.begin()->first);
  EXPECT_EQ(run("stat --format %u " + shell_word(volume + "/data/member/snap/db")), user);

  const Departures departures(cluster);
  cluster.patch(kEdit);
  cluster.wait_until_settled();
  expect_edited(cluster);
  EXPECT_EQ(departures.order().size(), 3);
  EXPECT_EQ(departures.fewest_standing(), 2);
  writer.verify();

  step("A downgrade is refused before a pod is touched");
  const Names processes = cluster.processes();
  cluster.patch("{version: 3.4.23}");
  cluster.wait_for("Valid", "False/UnsafeVersionChange", "spec.version");
  throughout(2s, "no member restarts", [&] { return cluster.processes() == processes; });

  step("A bad image costs one member at most, and going back heals");
  cluster.patch("{version: " + tested_version() + ", image: 'registry.invalid/etcd:missing'}");
  wait_for_failed_pull(cluster);
  throughout(5s, "two members are untouched", [&] {
    return std::ranges::count_if(cluster.processes(),
                                 [&](const auto& now) { return std::ranges::contains(processes, now); }) >= 2;
  });
  writer.wait_for_writes();
  cluster.patch("{image: null}");
  cluster.wait_until_settled();
  writer.verify();
  EXPECT_EQ(cluster.member_ids(), members);
}

TEST_F(Rollout, WithoutPvcsAReplacementJoinsFirstIfItCan) {
  const Cluster cluster = create("rolled", "{size: 3}");
  const Writer writer(cluster);
  const Departures with_room(cluster);
  cluster.patch("{pod: {resources: {requests: {memory: 32Mi}}}}");
  cluster.wait_until_settled();
  EXPECT_THAT(each(cluster.pods(), "spec.containers.0.resources.requests.memory"), Each("32Mi"));
  EXPECT_EQ(with_room.fewest_standing(), 3);
  writer.verify();
}

TEST_F(Rollout, AMemberLeavesFirstWhereItsReplacementHasNoRoom) {
  const Cluster cluster = create("tight", "{size: 3, pod: {antiAffinity: true}}");
  const Writer writer(cluster);
  const Departures departures(cluster);
  cluster.patch(kEdit);
  eventually("a replacement is Pending", [&] { return cluster.pods().size() == 4; });
  throughout(25s, "an autoscaler has time to add a node", [&] { return departures.order().empty(); });
  cluster.patch("{recovery: {afterSeconds: 5}}");
  cluster.wait_until_settled();
  expect_edited(cluster);
  EXPECT_EQ(departures.fewest_standing(), 2);
  writer.verify();
}

TEST_F(Rollout, OneMemberInMemoryKeepsItsData) {
  const Cluster cluster = create("single", "{size: 1, version: 3.4.23, pod: {inMemory: {sizeLimit: 512Mi}}}");
  EXPECT_THAT(cluster.pods().front()["spec.volumes"], HasSubstr(R"("medium":"Memory","sizeLimit":"512Mi")"));
  const Writer writer(cluster);
  cluster.patch(kEdit);
  cluster.wait_until_settled();
  expect_edited(cluster);
  writer.verify();

  step("A bad image never reaches the only member");
  const Names processes = cluster.processes();
  cluster.patch("{version: 3.5.16, image: 'registry.invalid/etcd:missing'}");
  wait_for_failed_pull(cluster);
  writer.wait_for_writes();
  EXPECT_THAT(cluster.processes(), testing::IsSupersetOf(processes));

  step("A mirror's tag needs no v");
  const std::string mirrored = "mirror.invalid/" + ns.name() + "/etcd:3.5.16";
  run("sandbox tag quay.io/coreos/etcd:v3.5.16 " + mirrored);
  cluster.patch("{image: '" + mirrored + "'}");
  cluster.wait_until_settled();
  EXPECT_EQ(cluster.pods().front()["spec.containers.0.image"], mirrored);
  writer.verify();
}

}  // namespace
}  // namespace etcdop::e2e
