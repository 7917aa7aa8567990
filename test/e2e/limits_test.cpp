// Objects that are far too large or too deep are refused, each alone.

#include <gmock/gmock.h>

#include <format>

#include "api/names.h"
#include "base/json.h"
#include "e2e/fixture.h"

namespace etcdop::e2e {
namespace {

using Limits = OperatorTest;

std::string nested_lists(std::size_t levels) { return std::string(levels, '[') + std::string(levels, ']'); }

std::string map_of_maps(int keys) {
  std::string map = "{";
  for (int key = 0; key < keys; ++key) map += std::format(R"("{}":{{}},)", key);
  map.back() = '}';
  return map;
}

// Straight to the API server, since kubectl would copy the object into an annotation.
Cluster post(const Namespace& ns, const std::string& name, const std::string& pod, const std::string& state = "") {
  const std::string annotations = state.empty() ? "" : std::format(R"("{}":"{}")", api::kStateAnnotation, state);
  const std::string object = std::format(
      R"({{"apiVersion":"{}","kind":"EtcdCluster","metadata":{{"name":"{}","annotations":{{{}}}}},"spec":{{"size":1,"pod":{}}}}})",
      api::kApiVersion, name, annotations, pod);
  must(kubernetes().send({"POST", kClusters.path(ns.name()), object}));
  return {ns, name};
}

TEST_F(Limits, ObjectsPastThemAreRefusedWhileAnotherClusterHeals) {
  ns.install_operator("--set resources.limits.memory=128Mi");
  const Cluster good = create("good", "{size: 3}");
  const Writer writer(good);
  const std::string filler = R"({"annotations":{"filler":")" + std::string(140'000, 'x') + R"("}})";

  post(ns, "state", "{}", nested_lists(120'000)).wait_for("Progressing", "False/Blocked", "128 levels deep");
  post(ns, "deep", R"({"affinity":{"values":)" + nested_lists(9000) + "}}")
      .wait_for("Valid", "False/InvalidSpec", "32 levels deep");
  post(ns, "wide", R"({"affinity":)" + map_of_maps(60'000) + "}")
      .wait_for("Valid", "False/InvalidSpec", "the limit is 32768");
  post(ns, "large", filler).wait_for("Valid", "False/InvalidSpec", "the limit is 32768");
  EXPECT_EQ(ns.leading_operator()["status.containerStatuses.0.restartCount"], "0");

  step("An operator that starts among them serves the others, also one that is edited past a limit");
  ns.stop_operator();
  must(kubernetes().patch(kClusters, ns.name(), "good", {{"spec", {{"pod", Json::parse(filler)}}}}));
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
