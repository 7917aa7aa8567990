// What a spec gets for the fields that it leaves out.

#include <gmock/gmock.h>

#include "api/quantity.h"
#include "base/json.h"
#include "plan/model/quota.h"
#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

using testing::HasSubstr;

class SpecDefaults : public Rules {
 protected:
  void ask(const std::string& spec) { observed.spec = api::read_cluster_spec(Json::parse(spec), observed.findings); }

  std::string quota_under(const std::string& pod) {
    observed = {.fresh = true, .name = "db", .namespace_name = "ns", .uid = "uid"};
    ask(R"({"size": 1, "pod": {)" + pod + "}}");
    observed.state = std::get<SaveState>(plan().steps.at(0).action).state;
    const View seen = view();
    return api::format_quantity(fitted_space(seen, seen.members.at(0)).quota);
  }

  // Empty if none is written.
  std::string network_policy() {
    observed.may_use_network_policies = true;
    for (const Step& step : decision().resource_steps)
      if (const auto* apply = std::get_if<ApplyNetworkPolicy>(&step.action)) return apply->spec;
    return "";
  }
};

TEST_F(SpecDefaults, TheQuotaFitsTheVolumeAndTheMemory) {
  const auto pvc = [](const std::string& size) {
    return R"("persistentVolumeClaimSpec": {"resources": {"requests": {"storage": ")" + size + R"("}}})";
  };
  const std::vector<std::pair<std::string, std::string>> rows{
      {"", "3Gi"},
      {pvc("1Gi"), "384Mi"},
      {pvc("1Ti"), "8Gi"},
      {R"("resources": {"limits": {"memory": "1Gi"}})", "512Mi"},
      {R"("emptyDir": {})", "2Gi"},
      {R"("emptyDir": {"sizeLimit": "1Gi"})", "384Mi"},
      {R"("emptyDir": {}, "resources": {"limits": {"ephemeral-storage": "1Gi"}})", "336Mi"},
      {R"("inMemory": {"sizeLimit": "256Mi"})", "32Mi"},
      {R"("inMemory": {"sizeLimit": "8Gi"}, "resources": {"limits": {"memory": "3Gi"}})", "768Mi"}};
  for (const auto& [pod, quota] : rows) EXPECT_EQ(quota_under(pod), quota) << pod;
}

TEST_F(SpecDefaults, ARunningClusterKeepsItsStorage) {
  run({5, 37});
  observed.state->spec.omits_storage = true;
  ask(R"({"size": 3, "version": "3.5.37"})");
  EXPECT_FALSE(view().spec.pod.pvc);
  EXPECT_EQ(condition(Type::Durable).reason, api::Reason::DataInPods);
  ask(R"({"size": 3, "version": "3.5.37", "hibernate": true})");
  EXPECT_THAT(condition(Type::Valid).message, HasSubstr("would lose the data"));
}

TEST_F(SpecDefaults, StorageThatTheStateHasDamagedIsNamed) {
  run({5, 37});
  observed.state->spec.pod.pvc = api::PvcPolicy{.json = "{}"};
  for (auto& [id, stored] : observed.state->templates) stored.pod.pvc = observed.state->spec.pod.pvc;
  ask(R"({"size": 3, "version": "3.5.37"})");
  EXPECT_FALSE(condition(Type::Valid).holds);
  EXPECT_THAT(condition(Type::Valid).message, HasSubstr("on the PVCs that it has or gets"));
}

TEST_F(SpecDefaults, OnlyABackupThatWorksNowMakesPodsDurable) {
  run({5, 37});
  observed.change_logs = {{.backup = "log", .follows = true, .restorable = true, .checked = now}};
  EXPECT_TRUE(condition(Type::Durable).holds);
  now += 6min;
  EXPECT_FALSE(condition(Type::Durable).holds);
}

TEST_F(SpecDefaults, TheNetworkPolicyNeverCutsOffOrLetsInMoreThanBefore) {
  run({5, 37});
  EXPECT_EQ(network_policy(), "") << "it would shut out an operator that has no pod";
  settings.operator_pods = {"system", {{"app", "operator"}}};
  EXPECT_THAT(network_policy(), HasSubstr(R"({"from":[{"podSelector":{}}]})"));
  observed.network_policies = {{.name = "deny-all", .owner = Owner::Another}};
  EXPECT_EQ(network_policy(), "");
  observed.network_policies.clear();
  observed.state->defaults = {};
  EXPECT_EQ(network_policy(), "") << "a cluster of an earlier release has clients already";
  observed.spec.network_policy = {true, "[]"};
  EXPECT_EQ(Json::parse(network_policy())["ingress"].size(), 2) << "an empty list must not mean everyone";
}

}  // namespace
}  // namespace etcdop::plan
