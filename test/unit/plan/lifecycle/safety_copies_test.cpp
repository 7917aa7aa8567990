// When the snapshots and PVCs that a restore leaves behind are deleted.

#include <gmock/gmock.h>

#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

// A week ago, cluster 7 took the place of cluster 6, whose PVC is still there.
class SafetyCopies : public Rules {
 protected:
  void SetUp() override {
    run({5, 16});
    observed.state->ancestors = {{6}};
    observed.state->safety_copies = {{.pvc = "db-old", .cluster_id = 6, .since = now}};
    observed.pvcs = {{.name = "db-old", .metadata = MemberMetadata{.token = "earlier"}}};
    observed.recovery = {.scope = "expiry", .current_backups = {"log"}};
    prove(TaskResult{{.revision = 100}});
    now += 24h * 7;
  }

  void prove(Result<TaskResult> result) { observed.recovery.outcomes = {{ProveBackup{"log", 7}, std::move(result)}}; }
  bool deletes_pvc() {
    return std::ranges::any_of(decision().steps,
                               [](const Step& step) { return std::holds_alternative<DeletePvc>(step.action); });
  }
};

TEST_F(SafetyCopies, APvcGoesOnlyOnceItIsDueAndALaterBackupHasBeenRead) {
  EXPECT_TRUE(deletes_pvc());
  now -= 1s;
  EXPECT_FALSE(deletes_pvc());
  EXPECT_EQ(decision().status.safety_copies, (std::vector<api::SafetyCopy>{{"", "db-old", now + 1s}}));
  now += 1s;
  prove(fail(Code::Corrupt, "it is truncated"));
  EXPECT_FALSE(deletes_pvc());
  observed.recovery.outcomes.clear();
  EXPECT_FALSE(deletes_pvc());
}

TEST_F(SafetyCopies, WhatNoEpochHasReplacedIsListedAndStays) {
  const std::vector<api::SafetyCopy> for_good{{.pvc = "db-old"}};
  observed.state->ancestors = {{6, 0}};
  EXPECT_FALSE(deletes_pvc());
  EXPECT_EQ(decision().status.safety_copies, for_good);

  // As after a restore by release 0.10.
  observed.state->ancestors = {{6}};
  observed.state->safety_copies.clear();
  EXPECT_FALSE(deletes_pvc());
  EXPECT_EQ(decision().status.safety_copies, for_good);
}

TEST_F(SafetyCopies, ASnapshotWaitsForABackupThatReachesAsFarAndIsListedUntilItIsGone) {
  observed.pvcs.clear();
  observed.state->safety_copies = {{.snapshot = "b/db.survivor", .cluster_id = 7, .revision = 101}};
  const AsyncTask deletion = DeleteSnapshot{"b/db.survivor"};
  EXPECT_THAT(decision().tasks.wanted, testing::Not(testing::Contains(deletion)));
  prove(TaskResult{{.revision = 101}});
  EXPECT_THAT(decision().tasks.wanted, testing::Contains(deletion));
  observed.recovery.outcomes.push_back({deletion, fail(Code::Forbidden, "access denied")});
  EXPECT_EQ(decision().status.safety_copies.size(), 1);
  observed.recovery.outcomes.back().result = {};
  EXPECT_THAT(decision().status.safety_copies, testing::IsEmpty());
}

}  // namespace
}  // namespace etcdop::plan
