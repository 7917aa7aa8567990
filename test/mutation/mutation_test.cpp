// Shows that the checks can fail: each safeguard of the planner is taken out in turn, and must be missed.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "mutation/mutant.h"
#include "sim/history.h"
#include "sim/mishaps.h"
#include "unit/plan/safety/gate_scenarios.h"

namespace etcdop::mutation {
namespace {

bool gate_scenarios_hold() {
  return std::ranges::all_of(plan::gate_scenarios,
                             [](const plan::GateScenario& one) { return one.outcome().starts_with(one.verdict); });
}

// In a process of its own, since some checks guard a pointer.
bool is_missed(const std::string& check) {
  const pid_t child = fork();
  if (child == 0) {
    mutant = check;
    std::_Exit(gate_scenarios_hold() ? 0 : 1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status != 0;
}

TEST(SafetyGate, AScenarioFailsWithoutAnyOneOfItsChecks) {
  ASSERT_FALSE(is_missed("none"));
  int checks = 0;
  for (const std::string file : {"gate.cpp", "down.cpp"}) {
    const std::vector<std::string> lines = split(read_file("src/plan/safety/" + file).value(), '\n');
    for (std::size_t index = 0; index < lines.size(); ++index) {
      if (!lines[index].contains(" if (")) continue;
      ++checks;
      EXPECT_TRUE(is_missed(file + ":" + std::to_string(index + 1))) << file << ": " << lines[index];
    }
  }
  EXPECT_GE(checks, 30);
}

// A rollout has failed on one member, when another goes down. Random faults all but never arrange that.
std::string second_member_fails_in_a_bad_rollout() {
  sim::History history(0, /*tracing=*/false);
  history.wish = {.size = 5, .version = {5, 37}, .storage_class = "standard"};
  history.create();
  history.wish.flaw = sim::Wish::Flaw::CrashingPod;
  sim::apply(history.world, history.wish);
  history.run_until([] { return false; }, 1min);
  history.world.mishap();
  std::ranges::find_if(history.world.pods, &sim::Pod::runs_etcd)->command.image = sim::kCrashingImage;
  history.run_until([] { return false; }, 1min);
  return history.finish().violation;
}

TEST(Rollout, IsSeenToSpreadIfItDoesNotStopAtItsFirstFailure) {
  mutant = "StopAtFirstFailure";
  EXPECT_TRUE(second_member_fails_in_a_bad_rollout().starts_with("rollouts"));
  mutant = {};
  EXPECT_EQ(second_member_fails_in_a_bad_rollout(), "");
}

// A worker has just been sent to a standby's leader for the last changes, when that one's node is cut off.
std::string leader_is_lost_in_a_promotion(std::uint64_t seed) {
  sim::History history(seed, /*tracing=*/false);
  sim::World& world = history.world;
  history.wish = {.version = {5, 37}, .storage_class = "standard", .anti_affinity = true};
  history.make_standby();
  history.create();
  const sim::Cluster& cluster = *world.current_cluster();
  const std::string node = world.process_of(cluster, cluster.leader)->node;
  world.source->revision += 100;
  history.wish.standby = false;
  sim::apply(world, history.wish);
  world.pace = 0;
  history.controller.reconcile();
  sim::set_node(world, node, sim::Node::State::Unplugged);
  world.pace = 100;
  const bool is_promoted = history.run_until([&] { return !world.object->state->standby; });
  if (!is_promoted) return world.violation.empty() ? "it is not promoted" : world.violation;
  if (world.object->state->last_recovery->revision < world.source->owed) return "changes are left unread";
  return history.finish().violation;
}

TEST(Promotion, IsSeenToDropChangesIfItsWorkerStaysWithALostLeader) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    mutant = "WorkerFollowsLeader";
    const std::string violation = leader_is_lost_in_a_promotion(seed);
    mutant = {};
    EXPECT_TRUE(violation.starts_with("standby: a promotion gives up")) << seed << ": " << violation;
    EXPECT_EQ(leader_is_lost_in_a_promotion(seed), "") << seed;
  }
}

struct Safeguard {
  const char* name;
  const char* rule;
};

class WithoutSafeguard : public testing::TestWithParam<Safeguard> {
 protected:
  void TearDown() override { mutant = {}; }
};

TEST_P(WithoutSafeguard, ItsRuleIsSeenToBreak) {
  // Some safeguards matter in only one history of several thousand.
  for (std::uint64_t seed = 0; seed < 100'000; ++seed) {
    mutant = GetParam().name;
    if (!sim::run_history(seed).violation.starts_with(GetParam().rule)) continue;
    mutant = {};
    EXPECT_EQ(sim::run_history(seed).violation, "") << "seed " << seed << " fails with the safeguard too";
    return;
  }
  FAIL() << "no history shows that it is needed";
}

INSTANTIATE_TEST_SUITE_P(Simulation, WithoutSafeguard,
                         testing::ValuesIn(std::vector<Safeguard>{{"FreshView", "rule 1"},
                                                                  {"QuorumCheck", "rule 1"},
                                                                  {"PdbHandshake", "rule 1"},
                                                                  {"Learners", "rule 2"},
                                                                  {"DeleteAfterRemoval", "rule 3"},
                                                                  {"OneStartToken", "rule 4"},
                                                                  {"Revival", "rule 4"},
                                                                  {"PositiveEvidence", "rule 5: a new epoch"},
                                                                  {"Consent", "rule 5: writes may be dropped"},
                                                                  {"VerifyFirst", "rule 6"},
                                                                  {"QuorumBeforeSuccess", "status: a restore"},
                                                                  {"VersionFloor", "upgrades: a member is taken below"},
                                                                  {"OneMinorAtATime", "upgrades: a minor"},
                                                                  {"TrustBeforeUse", "TLS: one member"}}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace etcdop::mutation
