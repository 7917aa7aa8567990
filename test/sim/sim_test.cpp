#include <gtest/gtest.h>

#include "sim/history.h"

namespace etcdop::sim {
namespace {

using plan::Safeguard;

constexpr std::uint64_t kHistories = 10'000;

TEST(Simulation, EveryRuleHoldsInEveryHistory) {
  std::uint64_t restored = 0;
  for (std::uint64_t seed = 0; seed < kHistories; ++seed) {
    const Outcome outcome = run_history(seed);
    ASSERT_EQ(outcome.violation, "") << run_history(seed, {}, /*tracing=*/true).steps
                                     << "\nTo see it again: ./dev soak sim 1 " << seed;
    restored += outcome.needed_restore ? 1 : 0;
  }
  // The faults are harsh enough to destroy clusters, and mild enough that most must heal.
  EXPECT_GT(restored, kHistories / 100);
  EXPECT_LT(restored, kHistories / 3);
}

TEST(Simulation, ASeedAlwaysGivesTheSameHistory) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Outcome traced = run_history(seed, {}, /*tracing=*/true);
    EXPECT_EQ(traced.steps, run_history(seed, {}, /*tracing=*/true).steps);
    EXPECT_EQ(traced.reconciles, run_history(seed).reconciles);
  }
}

class Recovery : public testing::TestWithParam<Interruption> {};

TEST_P(Recovery, KeepsTheRulesWhicheverStepIsInterrupted) {
  int recovered = 0;
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    const Outcome undisturbed = run_recovery(seed, GetParam(), -1);
    recovered += undisturbed.recovered ? 1 : 0;
    for (int at = -1; at < undisturbed.steps_of_recovery; ++at) {
      const Outcome outcome = run_recovery(seed, GetParam(), at);
      ASSERT_EQ(outcome.violation, "") << run_recovery(seed, GetParam(), at, /*tracing=*/true).steps << "\nseed "
                                       << seed << ", step " << at;
    }
  }
  EXPECT_GE(recovered, 8);
}

INSTANTIATE_TEST_SUITE_P(Simulation, Recovery,
                         testing::Values(Interruption::OperatorKilled, Interruption::OldMembersReturn));

struct Mutation {
  const char* name;
  Safeguard switched_off;
  const char* caught_by;
};

class WithoutSafeguard : public testing::TestWithParam<Mutation> {};

TEST_P(WithoutSafeguard, ARuleIsSeenToBreak) {
  // Some safeguards matter in only one history of several thousand.
  for (std::uint64_t seed = 0; seed < 10 * kHistories; ++seed) {
    if (run_history(seed, GetParam().switched_off).violation.starts_with(GetParam().caught_by)) {
      EXPECT_EQ(run_history(seed).violation, "") << "seed " << seed << " fails with the safeguard too";
      return;
    }
  }
  FAIL() << "no history shows that it is needed";
}

INSTANTIATE_TEST_SUITE_P(
    Simulation, WithoutSafeguard,
    testing::Values(Mutation{"FreshView", Safeguard::FreshView, "rule 1"},
                    Mutation{"QuorumCheck", Safeguard::QuorumCheck, "rule 1"},
                    Mutation{"BudgetHandshake", Safeguard::PdbHandshake, "rule 1"},
                    Mutation{"OneGrant", Safeguard::OneStartToken, "rule 4"},
                    Mutation{"DeleteAfterRemoval", Safeguard::DeleteAfterRemoval, "rule 3"},
                    Mutation{"Learners", Safeguard::Learners, "rule 2"},
                    Mutation{"Revival", Safeguard::Revival, "rule 4"},
                    Mutation{"VersionFloor", Safeguard::VersionFloor, "upgrades: a member is taken below"},
                    Mutation{"OneMinorAtATime", Safeguard::OneMinorAtATime, "upgrades: a minor"},
                    Mutation{"StopAtFirstFailure", Safeguard::StopAtFirstFailure, "rollouts"},
                    Mutation{"PositiveEvidence", Safeguard::PositiveEvidence, "rule 5: a new epoch"},
                    Mutation{"Consent", Safeguard::Consent, "rule 5: writes may be dropped"},
                    Mutation{"TrustBeforeUse", Safeguard::TrustBeforeUse, "TLS: one member"}),
    [](const auto& info) { return info.param.name; });

// All beyond the first 10,000.
TEST(Simulation, KeepsTheRulesInHistoriesThatOnceBrokeThem) {
  for (const std::uint64_t seed : {10889, 12767, 13132, 13566, 14208, 14880,  15533,  15957,  16664,  16701, 21967,
                                   22030, 24761, 36151, 36818, 40698, 43612,  51903,  53098,  55296,  56406, 59893,
                                   77920, 78828, 80100, 88386, 98299, 104294, 108280, 110967, 111353, 119308}) {
    EXPECT_EQ(run_history(seed).violation, "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace etcdop::sim
