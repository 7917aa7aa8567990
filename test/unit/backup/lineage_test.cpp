// Which epoch "the latest" means, where several have stored their data at one path.

#include <gmock/gmock.h>

#include "base/text.h"
#include "protocol/lineage.h"

namespace etcdop::protocol {
namespace {

using enum Requester::Purpose;

StoredEpoch at(Lineage lineage, std::int64_t revision) { return {std::move(lineage), revision, Time(1s * revision)}; }

TEST(Lineage, ChoosesTheOneThatIsMeantOrAsks) {
  const Lineage production{1, "prod/db", "p"};
  const Lineage restored{2, "prod/db", "p", {{1}}};
  const Lineage drill{3, "drill/db", "d", {{1, 100}}};
  const Lineage reborn{4, "prod/db", "r", {{1, 100}}};
  const Lineage newcomer{5, "prod/db", "n"};
  const Lineage started_empty{6, "prod/db", "p", {{1, 0}}};
  const Lineage unborn{.name = "prod/db"};
  struct Case {
    std::string_view name;
    std::vector<StoredEpoch> store;
    Requester requester;
    std::string_view chosen;
  };
  // clang-format off
  const std::vector<Case> cases{
      {"nothing is stored", {}, {unborn}, "none"},
      {"another namespace takes the only line", {at(production, 200)}, {{.name = "new/db"}}, "1"},
      {"a recovery ignores a drill", {at(production, 200), at(drill, 900)}, {production, Recovery}, "1"},
      {"so does a restore", {at(production, 200), at(drill, 900)}, {production}, "1"},
      {"also after a restore in place", {at(production, 200), at(restored, 500), at(drill, 900)}, {restored}, "2"},
      {"and after a rebirth", {at(production, 100), at(reborn, 500), at(drill, 900)}, {reborn}, "4"},
      {"a cluster with no state cannot tell a drill from a move", {at(production, 100), at(drill, 900)}, {unborn}, "asks"},
      {"the cluster that has moved can", {at(production, 100), at(drill, 900)}, {{.name = "drill/db"}}, "3"},
      {"a drill could mean itself or its source", {at(production, 200), at(drill, 900)}, {drill}, "asks"},
      {"a restore in place outranks what it replaced", {at(production, 900), at(restored, 500)}, {unborn}, "2"},
      {"even for an outdated state", {at(production, 900), at(restored, 500)}, {production, Recovery}, "2"},
      {"a rebirth outranks its source", {at(production, 100), at(reborn, 500)}, {unborn}, "4"},
      {"unless that has gone on", {at(production, 101), at(reborn, 500)}, {unborn}, "asks"},
      {"old PVCs do not outrank a rebirth", {at(production, 100), at(reborn, 500)}, {production}, "asks"},
      {"a newcomer does not bury the good backup", {at(production, 200), at(newcomer, 2)}, {newcomer}, "asks"},
      {"but recovers its own data", {at(production, 200), at(newcomer, 2)}, {newcomer, Recovery}, "5"},
      {"nor does starting empty", {at(production, 200), at(started_empty, 900)}, {started_empty}, "asks"},
      {"an empty cluster is no candidate", {at(production, 200), at(newcomer, 1)}, {unborn}, "1"},
      {"the user names one", {at(production, 200), at(newcomer, 2)}, Requester::of_epoch(1), "1"},
      {"or one that is not there", {at(production, 200)}, Requester::of_epoch(9), "none"},
      {"release 0.10 restored in place", {at({7, "", "p"}, 200), at({8, "", "p"}, 500)}, {unborn}, "8"},
      {"or left two clusters", {at({7, "", "p"}, 200), at({8, "", "q"}, 500)}, {unborn}, "asks"},
      {"an adopted cluster outranks the legacy snapshots", {at({}, 50), at({1, "prod/db", "p", {{0}}}, 200)}, {unborn}, "1"},
  };
  // clang-format on
  for (const Case& one : cases) {
    const auto chosen = choose_epoch(one.store, one.requester);
    EXPECT_EQ(!chosen              ? "asks"
              : *chosen == nullptr ? "none"
                                   : to_hex((*chosen)->lineage.cluster_id),
              one.chosen)
        << one.name;
  }
  EXPECT_THAT(choose_epoch({at(production, 200), at(drill, 900)}, {unborn}).error().message,
              testing::HasSubstr(
                  "cluster ID 1 (prod/db) up to revision 200, of 1970-01-01T00:03:20Z; cluster ID 3 (drill/db)"));
}

TEST(Lineage, AStandbyFollowsItsLineAndNeverItsOwnPast) {
  const Lineage east{1, "prod/db", "e"};
  const Lineage restored{2, "prod/db", "e", {{1}}};
  const Lineage west{3, "prod/db", "w", {{1, 100}}};
  const Lineage drill{4, "drill/db", "d", {{1, 100}}};
  const Lineage standby{9, "prod/db", "s"};
  const auto chosen = [](const std::vector<StoredEpoch>& store, const Lineage& who, const FollowedLine& line) {
    const auto source = choose_source(store, who, line);
    if (!source) return std::string(source.error().code == Code::Conflict ? "asks" : "none");
    return to_hex(source->epoch.lineage.cluster_id) + (source->doubt.empty() ? "" : " in doubt");
  };
  EXPECT_EQ(chosen({}, standby, {}), "none");
  EXPECT_EQ(chosen({at(east, 200), at(restored, 500)}, standby, {1}), "2");
  EXPECT_EQ(chosen({at(east, 100), at(west, 500)}, standby, {1}), "3");
  EXPECT_EQ(chosen({at(east, 200), at(drill, 500)}, standby, {}), "asks");
  EXPECT_EQ(chosen({at(east, 200), at(drill, 500)}, standby, {1}), "1 in doubt");
  EXPECT_EQ(chosen({at(east, 200), at(restored, 300), at(drill, 500)}, standby, {.named = 1}), "2");
  EXPECT_EQ(chosen({at(east, 200)}, standby, {.named = 4}), "none");
  EXPECT_EQ(chosen({at(east, 200)}, east, {}), "none");
  EXPECT_EQ(chosen({at(east, 200), at(west, 500)}, east, {}), "3");
}

}  // namespace
}  // namespace etcdop::protocol
