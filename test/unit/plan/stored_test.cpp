// What is stored in users' clusters: the annotations, and the objects that the operator makes. The samples never
// change.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/file.h"
#include "base/json.h"
#include "plan/manifests/manifests.h"
#include "plan/resources/resources.h"

namespace etcdop::plan {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

std::string sample(const std::string& name) { return read_file("test/unit/plan/samples/" + name + ".json").value(); }

// Nothing in the sample is lost on the way through the struct. A later release may add fields.
void expect_whole(const std::string& name, auto decode) {
  const auto decoded = decode(sample(name));
  ASSERT_TRUE(decoded) << name << ": " << decoded.error().message;
  const Json written = Json::parse(encode(*decoded));
  Json overlaid = written;
  overlaid.merge_patch(Json::parse(sample(name)));
  EXPECT_EQ(overlaid, written) << name;
}

TEST(Formats, EverySampleOpensWhole) {
  expect_whole("state-v1", decode_cluster_state);
  expect_whole("state-recovering-v1", decode_cluster_state);
  expect_whole("state-upgrading-v1", decode_cluster_state);
  expect_whole("member-v1", decode_member_metadata);
  expect_whole("restore-v1", decode_restore_request);
  expect_whole("orders-v1", api::decode_launcher_config);
  expect_whole("report-v1", api::decode_launcher_status);
  expect_whole("program-v1", api::decode_etcd_command);
}

TEST(Formats, ARecoveryThatIsYetToStartNeedsItsSeed) {
  ClusterState state = decode_cluster_state(sample("state-recovering-v1")).value();
  state.origin->served = false;
  for (Member& member : state.members) member.stage = Member::Stage::Bootstrapping;
  EXPECT_TRUE(decode_cluster_state(encode(state)));
  state.restore_snapshot.reset();
  EXPECT_TRUE(failed_with(decode_cluster_state(encode(state)), Code::Corrupt));
}

TEST(Formats, ANewerOneIsToldFromADamagedOne) {
  EXPECT_TRUE(failed_with(decode_cluster_state(R"({"version": 2})"), Code::Unsupported));
  for (const char* text : {"", "{}", "[1]", R"({"version": 1})", R"({"version": 1, "members": 5, "templates": [1]})"}) {
    EXPECT_TRUE(failed_with(decode_cluster_state(text), Code::Corrupt)) << text;
  }
}

// If these changed, upgrading the operator would restart every member.
TEST(Formats, TemplateHashesNeverChange) {
  EXPECT_EQ(Template{}.pod_id(), "79f2b210d88706a9");
  const Template stored = decode_cluster_state(sample("state-v1"))->templates.at("t");
  EXPECT_EQ(stored.pod_id(), "82686c2ed0cd8946");
  EXPECT_EQ(stored.id(), "308e354f73557f96");
  EXPECT_EQ(stored.pod.pvc->shape, "aea02b75d5aa1971");
}

Json pod_for(const char* policy, const Platform& platform = {"operator:1"}) {
  api::Findings findings;
  const Json json = Json::parse(policy);
  const CreatePod pod{.name = "db-a",
                      .from = {api::read_pod_policy({json, "pod", findings})},
                      .metadata = {.token = "t", .peer_url = "http://db-a.db.ns.svc:2380"},
                      .command = {"etcd:1", {5, 16}}};
  EXPECT_THAT(findings.errors, IsEmpty());
  return pod_manifest({"db", "uid"}, platform, pod);
}

TEST(Pod, KeepsLegacyNamesAndLabels) {
  const Json pod = pod_for(R"({"labels": {"tier": "data"}, "antiAffinity": true})");
  const auto labels = string_map_at(pod, {"metadata", "labels"});
  EXPECT_THAT(labels, testing::IsSupersetOf(api::StringMap{
                          {"app", "etcd"}, {"etcd_cluster", "db"}, {"etcd_node", "db-a"}, {"tier", "data"}}));
  EXPECT_EQ(pod["metadata"]["annotations"]["etcd.version"], "3.5.16");
  EXPECT_EQ(pod["spec"]["hostname"], "db-a");
  EXPECT_EQ(pod["spec"]["subdomain"], "db");
  EXPECT_EQ(pod["spec"]["affinity"]["podAntiAffinity"],
            Json::parse(R"({"requiredDuringSchedulingIgnoredDuringExecution":
      [{"labelSelector": {"matchLabels": {"etcd_cluster": "db"}}, "topologyKey": "kubernetes.io/hostname"}]})"));
  EXPECT_THAT(pod["spec"]["containers"][0]["command"], Contains("--data-dir=/var/etcd/data"));
}

TEST(Pod, NeverSaysInItsSpecThatTheClusterIsNew) {
  EXPECT_THAT(pod_for("{}")["spec"].dump(), testing::Not(testing::ContainsRegex("initial-cluster(-state)?=")));
}

TEST(Pod, LeavesItsUserToOpenShiftOrToTheSpec) {
  EXPECT_EQ(pod_for("{}")["spec"]["securityContext"]["runAsUser"], 65532);
  const Json assigned = pod_for("{}", {"operator:1", true})["spec"]["securityContext"];
  EXPECT_FALSE(assigned.contains("runAsUser") || assigned.contains("fsGroup"));
  EXPECT_EQ(pod_for(R"({"securityContext": {"runAsUser": 0}})")["spec"]["securityContext"]["runAsNonRoot"], false);
}

TEST(EtcdCommand, HasOnlyFlagsThatItsVersionKnows) {
  const auto flags = [](api::Version version, std::set<std::string> environment = {}) {
    return etcd_command_for({.pod = {.env_names = std::move(environment)}, .tls = {{"peer"}, true}},
                            {.version = std::move(version)})
        .flags;
  };
  const std::string skip = "--experimental-peer-skip-client-san-verification=true";
  for (const api::Version& old : {api::Version{1, 12}, {2, 27}, {3, 15}})
    EXPECT_THAT(flags(old), IsEmpty()) << old.text();
  for (const api::Version& newer : {api::Version{2, 28}, {3, 16}, {5, 16}})
    EXPECT_THAT(flags(newer), ElementsAre(skip));
  EXPECT_THAT(flags({4, 0}), ElementsAre("--pre-vote=true", skip));
  EXPECT_THAT(flags({4, 0}, {"ETCD_PRE_VOTE"}), ElementsAre(skip));
  EXPECT_THAT(flags({6, 0}), ElementsAre("--peer-skip-client-san-verification=true"));
}

}  // namespace
}  // namespace etcdop::plan
