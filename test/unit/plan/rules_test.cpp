// Single decisions that the simulator's checks cannot tell from other safe ones.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plan/model/names.h"
#include "plan/safety/pdb.h"
#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

using testing::HasSubstr;
using Names = std::vector<std::string>;

TEST_F(Rules, AnEditThatIsRefusedChangesNoPassword) {
  run({5, 37});
  observed.state->spec.root_secret = "old";
  observed.spec.root_secret = "new";
  observed.spec.version = {4, 23};
  EXPECT_EQ(spec_in_force(observed, settings, now).root_secret, "old");

  const auto changes_password = [&](const char* read_from) {
    observed.auth = {.state = Auth::State::OldPassword, .secret = read_from};
    return std::ranges::any_of(decision().resource_steps, [](const Step& step) {
      return std::holds_alternative<ChangeRootPassword>(step.action);
    });
  };
  EXPECT_FALSE(changes_password("new"));
  EXPECT_TRUE(changes_password("old"));
}

TEST_F(Rules, EditsDuringARolloutCannotOutgrowTheState) {
  run({5, 37});
  const auto pod_of = [](char filler) { return R"({"annotations":{"a":")" + std::string(30'000, filler) + R"("}})"; };
  observed.state->templates["first"].pod.json = pod_of('1');
  observed.spec.pod.json = pod_of('2');
  const auto valid = [&] { return *api::find_condition(plan().status.conditions, Type::Valid); };
  EXPECT_TRUE(valid().holds);
  observed.state->templates["second"].pod.json = pod_of('2');
  observed.spec.pod.json = pod_of('3');
  EXPECT_THAT(valid().message, HasSubstr("too large to store"));
  observed.spec.pod.json = pod_of('1');
  EXPECT_TRUE(valid().holds);
}

TEST_F(Rules, NoMemberIsRiskedOnImagesThatTheOperatorsFlagsMove) {
  const std::string digest = "sha256:" + std::string(64, 'a');
  const std::vector<std::pair<api::ImageSource, std::string>> cases{
      {{.registry = "mirror.test"}, "mirror.test/coreos/etcd:v3.5.16"},
      {{.digests = {{{5, 16}, digest}}}, "quay.io/coreos/etcd:v3.5.16@" + digest}};
  for (const auto& [source, image] : cases) {
    settings.images = {};
    run({5, 16});
    settings.images = source;
    const Plan waiting = decision();
    EXPECT_TRUE(waiting.steps.empty());
    const auto step = std::ranges::find_if(
        waiting.resource_steps, [](const Step& one) { return std::holds_alternative<CreatePreflightPod>(one.action); });
    ASSERT_NE(step, waiting.resource_steps.end());
    const auto& preflight = std::get<CreatePreflightPod>(step->action);
    EXPECT_EQ(preflight.command.image, image);

    observed.preflight = {.command = preflight.command, .pod_id = preflight.from.pod_id(), .passed = true};
    EXPECT_FALSE(plan().steps.empty());
  }
}

TEST_F(Rules, TheLeaderIsRestartedAndRemovedLast) {
  run({5, 16});
  observed.spec.version = {5, 17};
  EXPECT_NE(std::get<SetEtcdCommand>(decision().steps.at(1).action).permit->name, observed.pods[0].name);
  observed.spec.size = 2;
  EXPECT_NE(std::get<RemoveMember>(decision().steps.at(0).action).permit->id, 1);
}

TEST_F(Rules, ALeaderThatMustGoHandsOverFirst) {
  run({5, 16});
  observed.spec.size = 2;
  observed.declared_gone = {observed.pods[0].name};
  EXPECT_EQ(std::get<MoveLeader>(decision().steps.at(0).action).via, observed.pods[0].name);
}

TEST_F(Rules, ARemovalThatOneMemberRefusesIsPutToTheNext) {
  run({5, 16}, 5);
  observed.spec.size = 4;
  const Plan removing = decision();
  const auto& removal = std::get<RemoveMember>(removing.steps.at(0).action);
  const auto asked_if_all_answer = [&](Code code) {
    Names asked;
    EXPECT_FALSE(removal.via.ask([&](const std::string& pod) -> Result<> {
      asked.push_back(pod);
      return fail(code, "no");
    }));
    return asked;
  };
  EXPECT_THAT(asked_if_all_answer(Code::NotReady),
              testing::AllOf(testing::SizeIs(4), testing::Not(testing::Contains(removal.permit->name))));
  EXPECT_EQ(asked_if_all_answer(Code::Unavailable).size(), 1) << "it may have been carried out";
}

TEST_F(Rules, ThePdbCountsOnNoMemberThatHasBeenToldToRestart) {
  run({5, 16});
  isolate(2);
  EXPECT_EQ(resting_min_available(view()), 2);
  pod(2).config.tls.start_id = "next";
  EXPECT_EQ(resting_min_available(view()), 3);
  silence(2);
  pod(2).node = "node";
  pod(2).stranded_since = now;
  EXPECT_EQ(resting_min_available(view()), 3) << "it may come back with the restart still ahead";
}

TEST_F(Rules, AConfigThatHasNotArrivedIsSentAgain) {
  run({5, 16});
  const auto send_config = [&] {
    Names sent;
    for (const Step& step : decision().resource_steps) {
      const auto* set = std::get_if<SetLauncherConfig>(&step.action);
      if (set == nullptr) continue;
      std::ranges::find(observed.pods, set->name, &Pod::name)->config = set->config;
      sent.push_back(set->name);
    }
    return sent;
  };
  EXPECT_EQ(send_config().size(), 3);
  observed.pods[1].config_hash = 1;
  EXPECT_EQ(send_config(), Names{});
  for (Pod& pod : observed.pods) pod.config.sent -= 2s;
  EXPECT_EQ(send_config(), Names{observed.pods[1].name});
}

TEST_F(Rules, StatusNamesAHostThatDoesNotResolve) {
  run({5, 16});
  observed.pods[1].launcher_status->unresolved_host = "db-b.db.ns.svc.wrong.test";
  EXPECT_THAT(condition(Type::Degraded).message, HasSubstr("db-b.db.ns.svc.wrong.test does not resolve"));
}

TEST_F(Rules, StatusSaysWhenOneNodeOrZoneHoldsTheQuorum) {
  run({5, 16});
  EXPECT_TRUE(condition(Type::Spread).unknown);
  for (Pod& one : observed.pods) one.zone = "of-" + one.node;
  EXPECT_TRUE(condition(Type::Spread).holds);
  observed.pods[2].zone = "of-node1";
  EXPECT_THAT(condition(Type::Spread).message, HasSubstr("zone of-node1 runs 2 of 3"));
  observed.pods[1].node = "node1";
  EXPECT_THAT(condition(Type::Spread).message, HasSubstr("node node1 runs 2 of 3"));
}

TEST_F(Rules, AMemberThatOnlyTheOperatorCannotReachIsNotReplaced) {
  run({5, 16});
  observed.spec.replace_after = 0s;
  observed.pods[2].etcd.reset();
  EXPECT_TRUE(decision().steps.empty());
  EXPECT_EQ(observed.state->members[2].missing_since, std::nullopt);
}

TEST_F(Rules, ALostStateIsRebuiltFromThePods) {
  run({5, 16});
  const ClusterState lost = *std::exchange(observed.state, std::nullopt);
  for (Pod& pod : observed.pods) pod.config.cluster_id = 7;
  EXPECT_TRUE(decision().steps.empty());
  EXPECT_EQ(observed.state->token, lost.token);
  EXPECT_EQ(observed.state->members.size(), 3);
}

TEST_F(Rules, AClusterThatHasRunIsNotFoundedAgainButAnExportedManifestIs) {
  run({5, 16});
  observed.pods.clear();
  observed.cluster_id_in_status = 7;
  observed.uid = "elsewhere";
  EXPECT_EQ(plan().steps.at(0).reason, "planning a new cluster");
  observed.state.reset();
  EXPECT_TRUE(plan().steps.empty());
  EXPECT_THAT(plan().status.reason, HasSubstr("has run before"));
}

TEST_F(Rules, LegacyMembersAreLeftAlone) {
  run({2, 17});
  observed.state.reset();
  for (Pod& pod : observed.pods) pod.metadata.reset();
  EXPECT_TRUE(plan().steps.empty() && plan().resource_steps.empty());
  EXPECT_THAT(plan().status.reason, HasSubstr("another operator"));
}

}  // namespace
}  // namespace etcdop::plan
