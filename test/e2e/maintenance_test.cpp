#include <gmock/gmock.h>
#include <format>

#include "api/releases.h"
#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/damage.h"
#include "kube/client.h"

namespace etcdop::e2e {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::Key;
using testing::Not;
using Maintenance = OperatorTest;

constexpr std::int64_t kMebibyte = 1 << 20;
const std::string kPrecious = "a value that is found in no other place";

// Overwrites one key, so that all but the last value is history.
void fill_until(const Cluster& cluster, const std::function<bool(const Result<std::int64_t>&)>& done) {
  const etcd::Client client = cluster.client(cluster.leader());
  for (int count = 0; !done(client.put("ballast", std::string(kMebibyte / 8, 'x'))); ++count)
    require(count < 1000, "the database does not fill");
}

std::int64_t size_of(const Cluster& cluster, const Object& pod) { return must(cluster.client(pod).status()).db_size; }

TEST_F(Maintenance, DefragmentsFreesAFullClusterAndReplacesACorruptLeader) {
  const bool renamed = api::why_ignored(api::version_in(tested_version()), "ETCD_CORRUPT_CHECK_TIME").empty();
  const Cluster cluster = create(
      "db",
      std::format(
          "{{size: 3, version: {}, maintenance: {{defragment: {{minSize: 3Mi}}, compactOnNoSpace: false}}, pod: {{{}, "
          "etcdEnv: ["
          "{{name: ETCD_QUOTA_BACKEND_BYTES, value: '16777216'}}, {{name: ETCD_{}CORRUPT_CHECK_TIME, value: 3s}}]}}}}",
          tested_version(), kPvc, renamed ? "" : "EXPERIMENTAL_"));
  const Writer writer(cluster);
  const Names processes = cluster.processes();
  const Object first_leader = cluster.leader();
  must(cluster.client(first_leader).put("precious", kPrecious));
  const auto metrics = [&] {
    return must(kube::http_get(ns.leading_operator()["status.podIP"], 8080, "/metrics", 10s));
  };

  step("The history is compacted, and leaves the files mostly empty");
  fill_until(cluster, [&](const auto&) { return size_of(cluster, first_leader) > 4 * kMebibyte; });
  must(cluster.client(first_leader).compact(must(cluster.client(first_leader).status()).revision));
  for (const Object& pod : cluster.pods()) {
    ns.wait_for_event("db", "Defragmented", pod.name());
    EXPECT_LT(size_of(cluster, pod), kMebibyte);
  }
  EXPECT_THAT(ns.log(ns.leading_operator().name()),
              ContainsRegex("moving leadership to [^ ]+ before " + first_leader.name()));

  step("It fills up, and the operator may not drop history");
  fill_until(cluster, [&](const auto&) { return size_of(cluster, first_leader) > 13 * kMebibyte; });
  ns.wait_for_event("db", "NearQuota", "16Mi");
  // Defragmenting may win a little room at first, and then that is filled too.
  eventually("defragmenting no longer helps", [&] {
    fill_until(cluster, [](const auto& written) { return !written; });
    const Object object = cluster.object();
    const bool at_rest = object.condition("Progressing")["status"] == "False";
    return at_rest && object.condition("Degraded")["reason"] == "NoSpace" &&
           join(ns.events("db"), " ").contains("NothingGained");
  });
  cluster.wait_for("Degraded", "True/NoSpace", "set spec.maintenance.compactOnNoSpace");
  EXPECT_EQ(cluster.object()["status.alarms.0.type"], "NOSPACE");
  EXPECT_THAT(metrics(), ContainsRegex("etcd_operator_cluster_alarm.alarm=\"NOSPACE\"[^ ]* 1"));
  EXPECT_FALSE(cluster.client(first_leader).put("more", "x"));

  cluster.patch("{maintenance: {compactOnNoSpace: true}}");
  cluster.wait_for("HasSpace", "True");
  cluster.wait_until_settled();
  writer.verify();
  EXPECT_EQ(cluster.processes(), processes);
  EXPECT_EQ(cluster.object()["status.memberDetails.0.quota"], "16Mi");
  EXPECT_THAT(metrics(), ContainsRegex("etcd_operator_member_db_quota_bytes[^ ]* 16777216"));

  step("The leader's disk rots, for which etcd blames a follower");
  const Object corrupt = cluster.leader();
  auto sound = cluster.member_ids();
  sound.erase(corrupt.name());
  ASSERT_TRUE(rot(run("sandbox claim-dir " + ns.name() + " " + corrupt.name()) + "/data/member/snap/db", kPrecious));
  ns.wait_for_event("db", "ReplacingCorruptMember", corrupt.name());
  ns.wait_for_event("db", "AlarmDisarmed", "corrupt member has left");
  cluster.wait_for("Consistent", "True");
  cluster.wait_until_settled();
  writer.verify();
  EXPECT_THAT(cluster.member_ids(), Not(Contains(Key(corrupt.name()))));
  EXPECT_THAT(cluster.member_ids(), testing::IsSupersetOf(sound));
  for (const Object& pod : cluster.pods())
    EXPECT_EQ(must(cluster.client(pod).range({"precious"})).items.at(0).value, kPrecious);
}

}  // namespace
}  // namespace etcdop::e2e
