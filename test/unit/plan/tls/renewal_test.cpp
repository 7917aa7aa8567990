#include <gmock/gmock.h>

#include "plan/tls/issuing.h"
#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

using Renewal = Rules;

TEST_F(Renewal, GivesWayToOtherClustersOnlyForSoLong) {
  run({6, 18});
  observed.spec.tls.automatic = {.validity = 120h, .ca_validity = 1200h};
  const Time issued = now;
  observed.authority = {
      .name = "db-auto-ca", .owner = Owner::Us, .content = Authority{.issued = issued, .expiry = issued + 1200h}};
  observed.leaves = {{.name = "db-client-tls"}};
  const auto steps_at = [&](Duration age, bool busy) {
    now = issued + age;
    observed.issuer_is_busy = busy;
    std::vector<Step> steps;
    sync_secrets(view(), steps);
    return steps;
  };
  const auto first = std::get<IssueCertificate>(steps_at(0h, /*busy=*/true).at(0).action);
  observed.leaves[0].content = {.request = first.request, .issued = issued, .expiry = issued + 120h};
  EXPECT_EQ(steps_at(79h, false).size(), 0);
  EXPECT_EQ(steps_at(80h, false).size(), 1);
  EXPECT_EQ(steps_at(89h, true).size(), 0);
  EXPECT_EQ(steps_at(90h, true).size(), 1);

  observed.leaves.clear();
  EXPECT_EQ(steps_at(800h, false).size(), 1);
  EXPECT_EQ(steps_at(899h, true).size(), 0);
  EXPECT_EQ(steps_at(900h, true).size(), 1);
}

}  // namespace
}  // namespace etcdop::plan
