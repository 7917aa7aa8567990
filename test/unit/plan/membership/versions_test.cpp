// Upgrades and downgrades, step by step.

#include "plan/model/versions.h"

#include <gmock/gmock.h>

#include "plan/model/first_revision.h"
#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::VariantWith;

class Versions : public Rules {
 protected:
  void go(const api::Version& from, const api::Version& to) {
    run(from);
    observed.spec.version = to;
    observed.spec.source = "edited";
    ran.clear();
  }

  // Runs reconciles and their tasks, up to a decision that does more than that.
  Plan settle() {
    for (int round = 0; round < 10; ++round) {
      Plan next = decision();
      observed.recovery = {next.tasks.scope};
      for (const AsyncTask& task : next.tasks.wanted) {
        observed.recovery.outcomes.push_back({task, result_of(task)});
        if (!std::ranges::contains(ran, task)) ran.push_back(task);
      }
      if (!next.steps.empty()) break;
    }
    return decision();
  }

  std::string next_version() {
    const Plan next = settle();
    return next.steps.empty() ? "none" : std::get<SetEtcdCommand>(next.steps.at(1).action).command.version.text();
  }
  api::Condition upgrading() { return *api::find_condition(settle().status.conditions, Type::Upgrading); }
  void approve() {
    const std::string question = upgrading().message;
    observed.approval = question.substr(question.rfind('=') + 1);
  }
  void move(std::size_t index, const api::Version& version) {
    Pod& pod = observed.pods[index];
    MemberSpec& spec = observed.state->members[index].spec;
    pod.command.version = pod.launcher_status->version = spec.version = version;
    pod.command.image = pod.launcher_status->image = spec.image = api::etcd_image(observed.spec, version, {});
  }
  // What each member's etcd reports.
  void show(int downgrade_to, const std::array<int, 3>& storage) {
    for (std::size_t index = 0; index < storage.size(); ++index) {
      observed.pods[index].etcd->downgrade_to = downgrade_to;
      observed.pods[index].etcd->cluster_minor = downgrade_to != 0 ? downgrade_to : storage[index];
      observed.pods[index].etcd->storage_minor = storage[index];
    }
  }
  template <typename Action>
  bool does() {
    const Plan next = settle();
    return !next.steps.empty() && std::holds_alternative<Action>(next.steps.front().action);
  }

  Result<TaskResult> result_of(const AsyncTask& task) {
    const auto* asked = std::get_if<MemberTask>(&task);
    return asked == nullptr ? snapshot : results[*asked];
  }

  Result<TaskResult> snapshot;
  std::map<MemberTask, Result<TaskResult>> results;
  std::vector<AsyncTask> ran;
};

TEST_F(Versions, AnUpgradePassesEachMinorAndItsPatchFloor) {
  const std::vector<std::tuple<api::Version, api::Version, std::string>> ways{
      {{4, 23}, {7, 5}, "3.5.37"}, {{5, 16}, {6, 4}, "3.5.37"}, {{5, 32}, {6, 4}, "3.6.4"}, {{5, 32}, {7, 5}, "3.6.18"},
      {{6, 10}, {7, 1}, "3.6.18"}, {{6, 11}, {7, 1}, "3.7.1"},  {{6, 18}, {6, 4}, "3.6.4"}};
  for (const auto& [from, to, first_step] : ways) {
    go(from, to);
    EXPECT_EQ(next_version(), first_step) << from.text() << " to " << to.text();
    EXPECT_EQ(upgrade_path(from, to, settings).front().text(), first_step);
  }
}

TEST_F(Versions, AnUpgradeThatIsCalledOffGoesBackTheSameWay) {
  go({5, 33}, {5, 16});
  move(1, {6, 4});
  EXPECT_EQ(std::get<SetEtcdCommand>(decision().steps.at(1).action).permit->name, observed.pods[1].name);
  EXPECT_EQ(next_version(), "3.5.33");
}

TEST_F(Versions, AnUpgradeThatMayHaveEndedUnseenIsNotUndone) {
  run({4, 23});
  for (Member& member : observed.state->members) member.spec.version = {5, 16};
  observed.pods.clear();
  EXPECT_THAT(condition(Type::Valid).message, HasSubstr("cannot be downgraded from 3.5"));
}

TEST_F(Versions, AChangeWithNoWayIsRefusedBeforeItsFirstStep) {
  settings.upgrade_via[5] = {5, 16};
  const std::vector<std::tuple<api::Version, api::Version, std::string>> refusals{
      {{3, 15}, {6, 4}, "3.5.32 or a later 3.5"},
      {{5, 37}, {4, 45}, "restore a snapshot from before the upgrade"},
      {{7, 5}, {5, 37}, "only by one minor version at a time"},
      {{7, 5}, {8, 0}, "knows etcd up to 3.7"}};
  for (const auto& [from, to, cause] : refusals) {
    go(from, to);
    EXPECT_THAT(condition(Type::Valid).message, HasSubstr(cause));
    EXPECT_EQ(next_version(), "none");
  }
}

TEST_F(Versions, OnlyANewClusterGetsTheDefault) {
  run({2, 17});
  observed.spec.version.reset();
  EXPECT_TRUE(decision().steps.empty());
  EXPECT_EQ(decision().status.target_version, "");
  observed = {.fresh = true, .name = "db", .uid = "uid", .spec = {.size = 1}};
  EXPECT_EQ(std::get<SaveState>(plan().steps.at(0).action).state.settled_version.text(), "3.6.18");
}

TEST_F(Versions, TheLogIsFlushedAndASnapshotKeptBeforeTheFirstRestart) {
  snapshot = TaskResult{.finding = "bucket/before"};
  go({6, 18}, {7, 5});
  EXPECT_TRUE(decision().steps.empty());
  EXPECT_EQ(next_version(), "3.7.5");
  EXPECT_THAT(ran,
              ElementsAre(VariantWith<MemberTask>(MemberTask::FlushLog), VariantWith<KeepSnapshot>(KeepSnapshot{7})));
  EXPECT_EQ(decision().status.snapshot_before_version_change, "bucket/before");
}

TEST_F(Versions, WithoutItsSnapshotAStepWaitsForConsentThatCountsOnce) {
  snapshot = fail(Code::Unavailable, "the store is down");
  go({6, 18}, {7, 5});
  EXPECT_THAT(upgrading().message, HasSubstr("a snapshot has failed: the store is down"));
  EXPECT_EQ(next_version(), "none");
  approve();
  EXPECT_EQ(next_version(), "3.7.5");

  observed.spec.version = {6, 18};
  EXPECT_EQ(next_version(), "none");
  observed.spec.version = {7, 5};
  EXPECT_EQ(upgrading().reason, Reason::PreparationFailed);
}

TEST_F(Versions, AStepWaitsForEveryMember) {
  go({6, 18}, {7, 5});
  observed.pods[2].etcd.reset();
  EXPECT_EQ(upgrading().reason, Reason::AwaitingMembers);
  EXPECT_THAT(ran, testing::IsEmpty());
}

TEST_F(Versions, AnUpgradeAsksBeforeItSilencesASetting) {
  const api::PodPolicy pod{.env_names = {"ETCD_EXPERIMENTAL_CORRUPT_CHECK_TIME", "ETCD_SNAPSHOT_CONT", "GOMAXPROCS"}};
  go({6, 18}, {7, 5});
  observed.spec.pod = pod;
  EXPECT_EQ(condition(Type::Valid).message, "ignored: spec.pod.etcdEnv: ETCD_SNAPSHOT_CONT is no setting of etcd");
  EXPECT_THAT(upgrading().message, AllOf(HasSubstr("is gone from etcd 3.7, which has ETCD_CORRUPT_CHECK_TIME"),
                                         testing::Not(HasSubstr("SNAPSHOT_CONT"))));
  EXPECT_EQ(next_version(), "none");
  approve();
  EXPECT_EQ(next_version(), "3.7.5");
  EXPECT_THAT(ignored_settings({.env_names = {"ETCD_MAX_LEARNERS"}}, {5, 37}),
              ElementsAre(HasSubstr("needs etcd 3.6")));
}

TEST_F(Versions, AnUpgradeAsksBeforeItHidesV2Keys) {
  results[MemberTask::FindV2Keys] = TaskResult{.finding = "there are v2 keys"};
  go({3, 15}, {4, 23});
  EXPECT_THAT(upgrading().message, HasSubstr("there are v2 keys, which etcd 3.4 serves only with ETCD_ENABLE_V2"));
  approve();
  EXPECT_EQ(next_version(), "3.4.23");
  go({3, 15}, {6, 18});
  EXPECT_EQ(upgrading().reason, Reason::V2KeysExist);
}

TEST_F(Versions, ABadRepositoryCanBeFixedWhileADowngradeWaitsForAQuorum) {
  go({7, 5}, {6, 18});
  observed.spec.repository = "mistyped";
  for (std::size_t index = 0; index < observed.pods.size(); ++index) {
    move(index, {7, 5});
    Pod& pod = observed.pods[index];
    pod.ready = false;
    pod.problem = "image mistyped:v3.7.5 cannot be pulled";
    pod.launcher_status.reset();
    pod.etcd.reset();
  }
  observed.spec.repository = "fixed";
  const Plan next = settle();
  ASSERT_FALSE(next.steps.empty());
  EXPECT_EQ(std::get<SetEtcdCommand>(next.steps.back().action).command.image, "fixed:v3.7.5");
}

TEST_F(Versions, TheStepTo35UnderAuthAsksChangesNoPasswordAndChecksTheLogins) {
  go({4, 23}, {5, 37});
  observed.spec.root_secret = "root";
  for (Pod& pod : observed.pods) pod.etcd->auth_enabled = true;
  EXPECT_THAT(upgrading().message, HasSubstr("add no user and change no password"));
  approve();
  EXPECT_EQ(next_version(), "3.5.37");

  observed.auth = {.state = Auth::State::OldPassword, .secret = "root"};
  const auto changes_password = [&] {
    return std::ranges::any_of(decision().resource_steps, [](const Step& step) {
      return std::holds_alternative<ChangeRootPassword>(step.action);
    });
  };
  move(1, {5, 37});
  EXPECT_FALSE(changes_password());
  for (const std::size_t index : {0, 2}) move(index, {5, 37});
  EXPECT_TRUE(changes_password());

  observed.pods[0].etcd->cluster_minor = 5;
  results[MemberTask::CheckLogins] = TaskResult{.finding = "alice has an empty password"};
  settle();
  EXPECT_EQ(condition(Type::Degraded).reason, Reason::EmptyPasswordAccepted);
  results[MemberTask::CheckLogins] = TaskResult{};
  settle();
  EXPECT_FALSE(condition(Type::Degraded).holds);
  EXPECT_FALSE(observed.state->minor_change.logins_unchecked);
}

TEST_F(Versions, ADowngradeRestartsNoMemberUntilAllHaveRewrittenTheirData) {
  go({7, 5}, {6, 18});
  show(0, {7, 7, 7});
  EXPECT_TRUE(does<EnableDowngrade>());
  EXPECT_THAT(ran, ElementsAre(VariantWith<KeepSnapshot>(KeepSnapshot{6})));
  show(6, {6, 7, 6});
  EXPECT_EQ(next_version(), "none");
  show(6, {6, 6, 6});
  EXPECT_EQ(next_version(), "3.6.18");
  EXPECT_EQ(upgrading().reason, Reason::ClusterDowngrading);
}

TEST_F(Versions, ADowngradeIsCancelledWhenItIsCalledOffOrAMemberMustJoin) {
  for (const bool called_off : {true, false}) {
    go({7, 5}, {6, 18});
    show(6, {6, 6, 6});
    ASSERT_EQ(next_version(), "3.6.18");
    if (called_off) observed.spec.version = {7, 5};
    if (!called_off) observed.spec.size = 4;
    EXPECT_TRUE(does<CancelDowngrade>());
    EXPECT_EQ(observed.state->cluster_minor, 7);
  }
}

TEST_F(Versions, DataFromBeforeADowngradeStartsOnItsOwnMinor) {
  run({6, 18});
  observed.restore = {.id = "id", .name = "back", .restore_snapshot = {.sha256 = "sha", .minor = 7}};
  decision();
  EXPECT_EQ(observed.state->members.at(0).spec.version.text(), "3.7.5");
}

TEST(VersionSupported, NamesTheTroubleAndTheVersionToGoTo) {
  const auto said = [](const api::Version& version) {
    return name_of(version_supported(version).reason) + ": " + version_supported(version).message;
  };
  EXPECT_EQ(said({4, 45}), "EndOfLife: etcd 3.4 gets no more fixes; upgrade to 3.6.18");
  EXPECT_EQ(said({5, 16}), "KnownDefect: etcd 3.5.16 can apply part of a transaction; upgrade to 3.5.37");
  EXPECT_THAT(said({6, 13}), HasSubstr("upgrade to 3.6.18"));
  for (const api::Version& good : {api::Version{5, 33}, {6, 14}, {7, 1}, {7, 99}})
    EXPECT_TRUE(version_supported(good).holds);
  EXPECT_TRUE(version_supported({8, 0}).unknown);
}

constexpr std::int64_t kTenToThe14 = 100'000'000'000'000;

TEST(FirstRevision, PassesWhatAnyEarlierRestoreReachedWithinFourteenDigits) {
  for (const char* text : {"2027-01-15T10:20:00Z", "2056-01-01T00:00:00Z"}) {
    const Time now = *parse_time(text);
    const std::int64_t first = first_revision_after(900, now);
    EXPECT_LT(first, kTenToThe14);
    // A minute and a million writes later the cluster is gone, and the same snapshot is restored again.
    EXPECT_GT(first_revision_after(500, now + 1min), first + 1'000'000);
    EXPECT_GT(first_revision_after(first + 5, now), first + 5);
    EXPECT_LT(first_revision_after(first + 5, now), kTenToThe14);
  }
  EXPECT_GT(first_revision_after(900, Time(0s)), 900);
}

TEST(FirstRevision, StaysAboveAClusterThatTheFirstReleaseRestored) {
  const Time restored = *parse_time("2026-12-01T00:00:00Z");
  const ClusterState state{.last_recovery = api::Recovery{restored, "EtcdRestore back"}};
  const std::int64_t started_at = restored.time_since_epoch().count() * 100;
  const std::int64_t next = first_revision_after(state.least_revision(), restored + 1h);
  EXPECT_GT(next, started_at + 100'000'000);
  EXPECT_LT(next, std::int64_t{1} << 53);
  EXPECT_EQ((ClusterState{.first_revision = 77, .last_recovery = state.last_recovery}).least_revision(), 77);
}

}  // namespace
}  // namespace etcdop::plan
