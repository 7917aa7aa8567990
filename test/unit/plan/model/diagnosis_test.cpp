// The failures that the sandbox cannot bring about, and which of several makes the headline.

#include <gmock/gmock.h>

#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

using api::Reason;
using testing::HasSubstr;

class Diagnosis : public Rules {
 protected:
  Diagnosis() { run({5, 37}, 3, Volumes::Pvcs); }
  [[nodiscard]] api::Headline headline() const { return *plan().status.headline; }
};

TEST_F(Diagnosis, NamesANodeWhoseClockIsOff) {
  pod(1).clock_offset = 30s;
  EXPECT_THAT(plan().status.problems, testing::IsEmpty());
  pod(1).clock_offset = -10min;
  EXPECT_EQ(headline().state, Reason::ClockSkew);
  EXPECT_THAT(headline().message, HasSubstr("node node2 is 10m behind"));
}

TEST_F(Diagnosis, QuotesTheKubeletThatEvictedAMember) {
  silence(2);
  pod(2).finished = true;
  pod(2).problem = "Evicted: The node was low on resource: ephemeral-storage.";
  EXPECT_EQ(headline().state, Reason::Evicted);
  EXPECT_THAT(headline().message, HasSubstr("low on resource: ephemeral-storage"));
}

TEST_F(Diagnosis, OutlastsANewMemberThatWasGivenUp) {
  make_last_a_joiner();
  silence(2);
  pod(2).problem = "image etcd cannot be pulled";
  member(2).missing_since = now;
  now += 1h;
  decision();
  const ClusterState stored{.spec = {.source = R"({"size":3})"}, .join_problem = observed.state->join_problem};
  EXPECT_THAT(encode(stored), HasSubstr(R"("reason":"ImageUnavailable")"));
  ASSERT_EQ(observed.state->members.size(), 2);
  EXPECT_EQ(headline().state, Reason::ImageUnavailable);
}

TEST_F(Diagnosis, ALostQuorumComesFirstAndGivesItsCause) {
  lose_quorum();
  for (const std::size_t place : {1, 2}) {
    silence(place);
    pod(place).problem = "MountVolume.SetUp failed for volume \"data\"";
  }
  EXPECT_EQ(headline().state, Reason::QuorumLost);
  EXPECT_THAT(headline().message, HasSubstr("MountVolume.SetUp failed"));
  EXPECT_THAT(headline().next_step, HasSubstr("Repair the volume"));
}

TEST_F(Diagnosis, AClusterThatServesButRefusesTheOperatorIsNotHealthy) {
  observed.spec.root_secret = observed.state->spec.root_secret = "root";
  observed.auth = {.state = Auth::State::Refused, .secret = "root"};
  EXPECT_EQ(headline().state, Reason::LoginRefused);
}

}  // namespace
}  // namespace etcdop::plan
