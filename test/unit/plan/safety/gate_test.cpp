#include <gmock/gmock.h>

#include "unit/plan/safety/gate_scenarios.h"

namespace etcdop::plan {
namespace {

TEST(SafetyGate, Scenarios) {
  for (const GateScenario& scenario : gate_scenarios)
    EXPECT_THAT(scenario.outcome(), testing::StartsWith(std::string(scenario.verdict))) << scenario.name;
}

TEST(SafetyGate, AMembersPodIsNeverDiscarded) {
  const GateRig rig;
  EXPECT_ANY_THROW(std::ignore = may_discard(rig.view(), "db-a", "uid"));
}

static_assert(!std::is_constructible_v<Permit, Permit::Terms> && !std::is_default_constructible_v<RemoveMember>);

}  // namespace
}  // namespace etcdop::plan
