#include <gtest/gtest.h>

#include "sim/history.h"

namespace etcdop::sim {
namespace {

TEST(Simulation, EveryRuleHoldsInEveryHistory) {
  constexpr std::uint64_t kHistories = 10'000;
  std::uint64_t lost = 0;
  for (std::uint64_t seed = 0; seed < kHistories; ++seed) {
    const Outcome outcome = run_history(seed);
    ASSERT_EQ(outcome.violation, "") << run_history(seed, /*tracing=*/true).steps
                                     << "\nTo see it again: ./dev soak sim 1 " << seed;
    lost += outcome.excuses[std::to_underlying(Excuse::UserRestores)] ? 1 : 0;
  }
  // The faults are harsh enough to destroy clusters, and mild enough that most must heal.
  EXPECT_GT(lost, kHistories / 100);
  EXPECT_LT(lost, kHistories / 3);
}

TEST(Simulation, ASeedAlwaysGivesTheSameHistory) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Outcome traced = run_history(seed, /*tracing=*/true);
    EXPECT_EQ(traced.steps, run_history(seed, /*tracing=*/true).steps);
    EXPECT_EQ(traced.reconciles, run_history(seed).reconciles);
  }
}

enum class Interruption { OperatorKilled, OldMembersReturn };

struct Interrupted {
  Outcome outcome;
  int calls = 0;  // that the operator made while it was recovering
  bool recovered = false;
};

// A cluster under `Automatic` loses a majority, and nothing else goes wrong but `what`, before call `at`.
Interrupted run_recovery(std::uint64_t seed, Interruption what, int at, bool tracing = false) {
  History history(seed, tracing);
  World& world = history.world;
  history.wish.size = std::max(history.wish.size, 3);
  history.wish.automatic = true;
  history.create();
  int calls = 0;
  history.between_calls = [&] {
    if (!world.object->state->recovering() || calls++ != at) return;
    if (what == Interruption::OperatorKilled) return history.controller.crash(/*in_new_pod=*/true);
    world.mishap();
    for (auto& [name, node] : world.nodes) node = {};
  };
  what == Interruption::OperatorKilled ? history.faults.destroy_majority() : history.faults.unplug_majority();
  const auto serves = [&] {
    // A majority that is only unplugged is given up on with the user's consent.
    if (const auto& incident = world.object->status.incident; incident && what == Interruption::OldMembersReturn)
      world.object->approval = incident->approve;
    return world.object->state->origin && world.object->state->origin->served();
  };
  const bool recovered = history.run_until(serves, 10min);
  return {history.finish(), calls, recovered};
}

class Recovery : public testing::TestWithParam<Interruption> {};

TEST_P(Recovery, KeepsTheRulesWhicheverStepIsInterrupted) {
  int recovered = 0;
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    const Interrupted undisturbed = run_recovery(seed, GetParam(), -1);
    recovered += undisturbed.recovered ? 1 : 0;
    for (int at = -1; at < undisturbed.calls; ++at) {
      ASSERT_EQ(run_recovery(seed, GetParam(), at).outcome.violation, "")
          << run_recovery(seed, GetParam(), at, /*tracing=*/true).outcome.steps << "\nseed " << seed << ", call " << at;
    }
  }
  EXPECT_GE(recovered, 8);
}

INSTANTIATE_TEST_SUITE_P(Simulation, Recovery,
                         testing::Values(Interruption::OperatorKilled, Interruption::OldMembersReturn));

// A standby is promoted, and nothing goes wrong but that the operator is killed before call `at`.
Interrupted run_promotion(std::uint64_t seed, int at, bool tracing = false) {
  History history(seed, tracing);
  history.make_standby();
  history.create();
  const std::uint64_t cluster_id = history.world.current_cluster()->id;
  int calls = 0;
  history.between_calls = [&] {
    if (history.world.object->state->standby && calls++ == at) history.controller.crash(/*in_new_pod=*/true);
  };
  history.faults.toggle_standby();
  history.run_until([&] { return !history.world.object->state->standby; });
  const Outcome outcome = history.finish();
  const Cluster& cluster = *history.world.current_cluster();
  return {outcome, calls,
          cluster.id == cluster_id && !cluster.is_standby() && std::ssize(cluster.started) == history.wish.size};
}

TEST(Simulation, APromotionKeepsEveryMemberWhereverTheOperatorIsKilled) {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    const int calls = run_promotion(seed, -1).calls;
    ASSERT_GT(calls, 5);
    for (int at = -1; at < calls; ++at) {
      const Interrupted promotion = run_promotion(seed, at);
      ASSERT_TRUE(promotion.recovered && promotion.outcome.violation.empty())
          << run_promotion(seed, at, /*tracing=*/true).outcome.steps << "\nseed " << seed << ", call " << at;
    }
  }
}

}  // namespace
}  // namespace etcdop::sim
