// The objects that the operator makes.

#include <gmock/gmock.h>

#include "base/json.h"
#include "plan/resources/manifests.h"
#include "plan/resources/resources.h"

namespace etcdop::plan {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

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

TEST(Pod, TakesTheSmallImageUnlessItStartsFromASnapshot) {
  const auto image_of = [](const Platform& platform, const CreatePod& pod) {
    return pod_manifest({"db", "uid"}, platform, pod)["spec"]["initContainers"][0]["image"];
  };
  const Platform both{.launcher_image = "operator:1", .init_image = "launcher:1"};
  CreatePod pod{.name = "db-a", .command = {"etcd:1", {6, 18}}};
  EXPECT_EQ(image_of({"operator:1"}, pod), "operator:1");
  EXPECT_EQ(image_of(both, pod), "launcher:1");
  pod.config.restore_snapshot.emplace();
  EXPECT_EQ(image_of(both, pod), "operator:1");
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

TEST(Pod, RunsOnlyWhereTheLauncherCanUnlessTheSpecSaysWhere) {
  const auto architecture = [](const char* policy, const char* of_the_image) {
    return string_at(pod_for(policy, {.architecture = of_the_image}), {"spec", "nodeSelector", "kubernetes.io/arch"});
  };
  EXPECT_EQ(architecture("{}", "amd64"), "amd64");
  EXPECT_EQ(architecture("{}", ""), "");
  EXPECT_EQ(architecture(R"({"nodeSelector": {"kubernetes.io/arch": "arm64"}})", "amd64"), "arm64");
}

TEST(Pod, TakesOverridesAsKubernetesMergesThem) {
  const Json plain = pod_for("{}")["spec"];
  const Json spec = pod_for(R"({"overrides": {"securityContext": {"fsGroup": 7}, "volumes": [{"name": "own"}],
      "containers": [{"name": "side", "image": "a"}, {"name": "etcd", "volumeMounts": [{"mountPath": "/own"}]}]}})")
      ["spec"];
  EXPECT_EQ(spec["securityContext"]["fsGroup"], 7);
  EXPECT_EQ(spec["securityContext"]["runAsUser"], 65532);
  EXPECT_EQ(spec["volumes"].size(), plain["volumes"].size() + 1);
  Json etcd = plain["containers"][0];
  etcd["volumeMounts"].push_back({{"mountPath", "/own"}});
  EXPECT_THAT(spec["containers"], ElementsAre(etcd, Json{{"name", "side"}, {"image", "a"}}));
}

// The annotation is stored on users' objects, so this sample never changes.
TEST(CommonMetadata, TakesAwayOnlyWhatItHasGiven) {
  Json object = Json::parse(R"({"metadata": {"labels": {"team": "a", "own": "x"}, "annotations": {"note": "b",
      "etcd.database.coreos.com/common": "{\"version\":1,\"labels\":[\"team\"],\"annotations\":[\"note\"]}"}}})");
  EXPECT_EQ(common_metadata_of(object), (api::Metadata{{{"team", "a"}}, {{"note", "b"}}}));
  object["metadata"].merge_patch(common_metadata_patch(common_metadata_of(object), {}));
  EXPECT_EQ(object["metadata"], Json::parse(R"({"labels": {"own": "x"}, "annotations": {}})"));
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
