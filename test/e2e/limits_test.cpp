// Objects that are far too large or too deep are refused, each alone.

#include <gmock/gmock.h>

#include "base/json.h"
#include "e2e/fixture.h"
#include "e2e/harness/oversized.h"

namespace etcdop::e2e {
namespace {

using Limits = OperatorTest;

TEST_F(Limits, ObjectsPastThemAreRefusedWhileAnotherClusterHeals) {
  ns.install_operator("--set resources.limits.memory=128Mi");
  const Cluster good = create("good", "{size: 3}");
  const Writer writer(good);

  for (const Oversized& object : oversized_clusters()) object.wait_for_refusal(object.post(ns));
  EXPECT_EQ(ns.leading_operator()["status.containerStatuses.0.restartCount"], "0");

  step("An operator that starts among them serves the others, also one that is edited past a limit");
  ns.stop_operator();
  must(kubernetes().patch(kClusters, ns.name(), "good",
                          {{"spec", {{"pod", {{"annotations", {{"filler", std::string(140'000, 'x')}}}}}}}}));
  ns.kubectl("delete pod " + good.follower().name());
  ns.start_operator();
  good.wait_for("Valid", "False/InvalidSpec", "the limit is 32768");
  eventually("three members are Ready", [&] { return std::ranges::count_if(good.pods(), &Object::ready) == 3; });
  good.patch("{pod: null}");
  good.wait_until_settled();
  writer.verify();
  EXPECT_EQ(ns.leading_operator()["status.containerStatuses.0.restartCount"], "0");
}

}  // namespace
}  // namespace etcdop::e2e
