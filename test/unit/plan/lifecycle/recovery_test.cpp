// Which source a recovery takes, what it says could be lost, and when it asks.

#include <gmock/gmock.h>

#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

using testing::HasSubstr;

// Two of the three pods are gone. A quorum was last seen at revision 100, five seconds ago.
class Recovery : public Rules {
 protected:
  void SetUp() override {
    run({5, 16});
    observed.spec.recovery = {.automatic = true, .backup = "log"};
    observed.recovery.samples = {{now - 15s, 90}, {now - 5s, 100}};
    observed.pods.resize(1);
    Pod& pod = observed.pods.front();
    pod.ready = pod.launcher_status->serving = pod.etcd->linearizable = false;
    pod.etcd->leader = 0;
    pod.etcd->revision = 100;
  }

  [[nodiscard]] Result<TaskResult> outcome(const AsyncTask& task) const {
    const auto* rescue = std::get_if<RescueSurvivor>(&task);
    const auto* survey = std::get_if<SurveyBackup>(&task);
    const auto* prepare = std::get_if<PrepareBackup>(&task);
    if ((survey != nullptr && survey->backup != "log") || (prepare != nullptr && prepare->backup != "log"))
      return other_backup;
    if (rescue == nullptr) return backup;
    return TaskResult{{Copy::Place::Backup, "saved", rescue->survivor, 7, observed.pods.front().etcd->revision},
                      {"sha"}};
  }

  [[nodiscard]] TaskResult backup_at(std::int64_t revision, Duration age, std::uint64_t cluster_id = 7) const {
    return {{.key = "log", .cluster_id = cluster_id, .revision = revision, .time = now - age}, {"sha"}};
  }

  // Runs reconciles and their tasks until nothing more happens.
  api::ClusterStatus settle() {
    for (int round = 0; round < 10; ++round) {
      const AsyncTasks tasks = decision().tasks;
      RecoveryInput& recovery = observed.recovery;
      if (std::exchange(recovery.scope, tasks.scope) != tasks.scope) recovery.outcomes.clear();
      for (const AsyncTask& task : tasks.wanted)
        if (!std::ranges::contains(recovery.outcomes, task, &RecoveryInput::Outcome::task))
          recovery.outcomes.push_back({task, outcome(task)});
    }
    return decision().status;
  }

  std::string source() { return settle().last_recovery.value_or(api::Recovery{}).source; }

  Result<TaskResult> backup = TaskResult{};
  TaskResult other_backup;
};

TEST_F(Recovery, TakesTheBackupWhereThatIsFurther) {
  backup = backup_at(101, 1s);
  EXPECT_EQ(source(), "EtcdBackup log");
}

TEST_F(Recovery, PrefersASurvivorToAnotherClustersBackup) {
  backup = backup_at(5000, 1s, /*cluster_id=*/8);
  EXPECT_THAT(source(), HasSubstr("survivor"));
}

TEST_F(Recovery, AsksBeforeItTakesAnotherClustersBackup) {
  observed.pods.clear();
  backup = backup_at(5000, 1s, /*cluster_id=*/8);
  EXPECT_EQ(settle().incident->loss, "writes after revision 5000");
  EXPECT_THAT(condition(Type::Recovering).message, HasSubstr("that data is of cluster ID 8"));
}

TEST_F(Recovery, ConsidersEveryBackupOfTheCluster) {
  observed.pods.clear();
  observed.recovery.other_backups = {{"hourly"}};
  backup = backup_at(50, 1h);
  other_backup = backup_at(90, 1min);
  other_backup.copy.backup = "hourly";
  EXPECT_EQ(source(), "EtcdBackup hourly");
  EXPECT_EQ(observed.state->last_recovery->loss, "writes after revision 90: at most the last 16s");
  EXPECT_EQ(observed.state->ancestors, std::vector<protocol::Ancestor>{{7}});
}

TEST_F(Recovery, AsksBeforeAnOlderBackupStandsInForOneThatMayReturn) {
  observed.pods.clear();
  observed.recovery.other_backups = {{"hourly"}};
  backup = fail(Code::Unavailable, "no answer");
  other_backup = backup_at(90, 1min);
  other_backup.copy.backup = "hourly";
  settle();
  now += 300s;
  EXPECT_EQ(source(), "");
  EXPECT_EQ(condition(Type::Recovering).reason, Reason::AwaitingConsent);
  backup = fail(Code::Corrupt, "it is truncated");
  observed.recovery.outcomes.clear();
  EXPECT_EQ(source(), "EtcdBackup hourly");
}

TEST_F(Recovery, AQuorumThatMayHaveReturnedUnseenWidensTheBound) {
  observed.state->incident = {"recover-1", now, observed.recovery.samples};
  now += 100s;
  EXPECT_THAT(settle().last_recovery->loss, HasSubstr("at most the last 1m46s"));
}

TEST_F(Recovery, StartingEmptyTakesThePlaceOfNoData) {
  observed.pods.clear();
  observed.approval = settle().incident->approve;
  EXPECT_EQ(source(), kEmptySource);
  EXPECT_EQ(observed.state->ancestors, (std::vector<protocol::Ancestor>{{7, 0}}));
}

TEST_F(Recovery, DoubtsARebuiltStateUntilASurvivorSaysWhoVotes) {
  for (Member& member : observed.state->members) member.id = 0;
  const auto listed = std::exchange(observed.pods.front().etcd->members, {});
  EXPECT_EQ(source(), "");
  observed.pods.front().etcd->members = listed;
  EXPECT_THAT(source(), HasSubstr("survivor"));
}

TEST_F(Recovery, WaitsOnlySoLongForAStoreThatIsDown) {
  backup = fail(Code::Unavailable, "no answer");
  EXPECT_EQ(source(), "");
  EXPECT_THAT(condition(Type::Recovering).message, HasSubstr("EtcdBackup log cannot be read: no answer"));
  now += 300s;
  EXPECT_THAT(source(), HasSubstr("survivor"));
}

TEST_F(Recovery, AsksWhenMoreThanTheLimitCouldBeLost) {
  observed.pods.front().etcd->revision = 95;
  observed.spec.recovery.max_loss = 15s;
  EXPECT_EQ(settle().incident->loss, "writes after revision 95: at most the last 16s");
  EXPECT_EQ(condition(Type::Recovering).reason, Reason::AwaitingConsent);
  observed.spec.recovery.max_loss = 16s;
  EXPECT_THAT(source(), HasSubstr("survivor"));
}

TEST_F(Recovery, AnIdleClustersOldBackupLosesLittle) {
  observed.pods.clear();
  backup = backup_at(100, 24h);
  observed.spec.recovery.max_loss = 6s;
  EXPECT_EQ(source(), "EtcdBackup log");
}

TEST_F(Recovery, ConsentCoversNoWorseStateThanItNames) {
  observed.spec.recovery.automatic = false;
  const api::IncidentStatus incident = *settle().incident;
  for (const std::string& other :
       {incident.id, incident.id + "-r101", incident.id + "-empty", std::string("recover-1-r100")}) {
    observed.approval = other;
    EXPECT_EQ(source(), "") << other;
  }
  observed.approval = incident.approve;
  EXPECT_EQ(settle().last_recovery->revision, 100);
}

TEST_F(Recovery, ANewClusterStartsEmptyOnlyIfTheStoreSaysSo) {
  observed.state.reset();
  observed.pods.clear();
  backup = fail(Code::Forbidden, "access denied");
  EXPECT_EQ(settle().phase, api::ClusterPhase::Creating);
  now += 24h;
  settle();
  EXPECT_FALSE(observed.state);

  observed.recovery.outcomes.clear();
  backup = TaskResult{};
  settle();
  EXPECT_FALSE(observed.state.value().restore_snapshot);
}

}  // namespace
}  // namespace etcdop::plan
