#include <gmock/gmock.h>

#include "plan/maintenance/policy.h"

namespace etcdop::plan {
namespace {

using api::Reason;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = Operation::Kind;
using Type = api::ConditionType;

constexpr std::int64_t kMi = 1 << 20;

// Three healthy members, of which `a` leads, whose etcd does as it is told.
class Maintenance : public testing::Test {
 protected:
  Maintenance() {
    for (const std::uint64_t id : {1, 2, 3}) {
      input.voters.push_back({std::string(1, static_cast<char>('a' + id - 1)), id, true, id == 1, true});
      input.databases.databases.push_back({id, 200 * kMi, 200 * kMi, 1000 * kMi, 50});
    }
  }

  void set_sizes(std::int64_t size, std::int64_t in_use) {
    for (Database& database : input.databases.databases) {
      database.size = size * kMi;
      database.in_use = in_use * kMi;
    }
  }

  void set_hashes(std::vector<Fingerprint> hashes) {
    input.databases.earlier_fingerprints = std::exchange(input.databases.fingerprints, std::move(hashes));
  }

  void obey(const Operation& operation) {
    for (Voter& voter : input.voters)
      if (operation.kind == Kind::MoveLeader) voter.leader = voter.id == operation.replacement;
    for (Database& database : input.databases.databases)
      if (operation.kind == Kind::Compact) database.in_use = live;
    if (operation.kind == Kind::Disarm) std::erase(input.databases.alarms, operation.alarm);
  }

  // What is done during `span`, with a reconcile each ten seconds.
  std::vector<std::string> run(Duration span = 5min) {
    std::vector<std::string> done;
    for (const Time end = input.now + span; input.now < end; input.now += 10s) {
      const MaintenanceDecision decision = decide_maintenance(input);
      if (decision.log) input.log = *decision.log;
      if (decision.operation) obey(*decision.operation);
      for (Database& database : input.databases.databases)
        if (database.member == decision.defragment && defragmenting_works) database.size = database.in_use;
      if (decision.operation || decision.defragment != 0) done.push_back(decision.reason);
      if (decision.expel != 0) done.push_back("expelling " + input.name_of(decision.expel));
      std::erase_if(input.voters, [&](const Voter& voter) { return voter.id == decision.expel; });
    }
    return done;
  }

  [[nodiscard]] api::Condition condition(Type type) const {
    api::ClusterStatus status;
    describe_maintenance(input, status);
    return *api::find_condition(status.conditions, type);
  }

  MaintenanceInput input{.policy = api::MaintenancePolicy{}, .now = Time(1000h), .quiet = true, .may_replace = true};
  bool defragmenting_works = true;
  std::int64_t live = 10 * kMi;
};

TEST_F(Maintenance, DefragmentsWhenItPaysWithTheLeaderLast) {
  set_sizes(200, 111);
  EXPECT_THAT(run(), IsEmpty());
  set_sizes(99, 1);
  EXPECT_THAT(run(), IsEmpty());
  set_sizes(200, 0);  // before 3.4
  EXPECT_THAT(run(), IsEmpty());
  set_sizes(200, 110);
  EXPECT_THAT(
      run(), ElementsAre("defragmenting b", "defragmenting c", HasSubstr("moving leadership to b"), "defragmenting a"));
  set_sizes(200, 10);
  EXPECT_THAT(run(50min), IsEmpty());
  input.now += 10min;
  EXPECT_THAT(
      run(), ElementsAre("defragmenting a", "defragmenting c", HasSubstr("moving leadership to a"), "defragmenting b"));
}

TEST_F(Maintenance, DefragmentsOnlyAHealthyClusterAtRestThatAllowsIt) {
  set_sizes(200, 10);
  const MaintenanceInput willing = input;
  for (const auto hinder :
       std::vector<void (*)(MaintenanceInput&)>{[](MaintenanceInput& one) { one.voters[2].healthy = false; },
                                                [](MaintenanceInput& one) { one.quiet = false; },
                                                [](MaintenanceInput& one) { one.policy->defragment = false; },
                                                [](MaintenanceInput& one) { one.policy.reset(); }}) {
    hinder(input = willing);
    EXPECT_THAT(run(), IsEmpty());
  }
}

TEST_F(Maintenance, FollowsEachRequestOnceWhateverThePolicy) {
  input.policy->defragment = false;
  input.request = {"1"};
  EXPECT_THAT(
      run(), ElementsAre("defragmenting b", "defragmenting c", HasSubstr("moving leadership to b"), "defragmenting a"));
  EXPECT_EQ(input.log.request, "1");
  EXPECT_THAT(run(24h), IsEmpty());
  input.request = {"2", "c"};
  EXPECT_THAT(run(), ElementsAre("defragmenting c"));
}

TEST_F(Maintenance, WaitsForADefragmentationThatTakesLong) {
  set_sizes(200, 10);
  input.log = *decide_maintenance(input).log;
  input.databases.databases.erase(input.databases.databases.begin() + 1);
  EXPECT_THAT(run(20min), IsEmpty());
  EXPECT_EQ(decide_maintenance(input).waiting, "b to finish defragmenting");
  EXPECT_THAT(run(20min), IsEmpty());
  EXPECT_FALSE(input.log.excuses(2, input.now));
}

TEST_F(Maintenance, GivesUpDefragmentingThatGainsNothing) {
  defragmenting_works = false;
  set_sizes(200, 100);
  EXPECT_EQ(std::ranges::count(run(24h), "defragmenting b"), 3);
  EXPECT_THAT(run(24h), IsEmpty());
  set_sizes(900, 100);
  EXPECT_EQ(std::ranges::count(run(24h), "defragmenting b"), 1);
}

class History : public Maintenance {
 protected:
  History() {
    input.policy = {.defragment = false, .compact = true};
    input.databases.samples = {{input.now - 2h, 10}, {input.now - 30min, 40}};
  }
  // Zero if nothing is compacted.
  [[nodiscard]] std::int64_t compacted_at_size(std::int64_t size) {
    set_sizes(size, size);
    return decide_maintenance(input).operation.value_or(Operation{}).revision;
  }
};

TEST_F(History, TheFullerTheDatabaseTheLessIsKept) {
  EXPECT_EQ(compacted_at_size(499), 0);
  EXPECT_EQ(compacted_at_size(501), 10);
  input.log.compacted_to = 10;
  EXPECT_EQ(compacted_at_size(649), 0);
  EXPECT_EQ(compacted_at_size(651), 30);
  EXPECT_EQ(compacted_at_size(851), 50);
  input.policy->compact_on_no_space = false;
  EXPECT_EQ(compacted_at_size(851), 0);
}

TEST_F(History, WhatAWorkingChangeLogHasNotStoredIsKept) {
  input.change_logs = {{.revision = 7, .follows = true, .checked = input.now}};
  EXPECT_EQ(compacted_at_size(900), 7);
  input.change_logs[0].follows = false;
  EXPECT_EQ(compacted_at_size(900), 10);
}

TEST_F(History, GoesFirstWhenTheDatabaseIsFull) {
  input.policy->defragment = true;
  input.databases.alarms = {{Alarm::Kind::NoSpace, 1}};
  set_sizes(1000, 900);
  EXPECT_THAT(run().front(), HasSubstr("compacting"));
  EXPECT_TRUE(condition(Type::HasSpace).holds);
  set_sizes(900, 10);
  run();
  EXPECT_TRUE(condition(Type::HasSpace).holds) << "a file near its quota does not wait an hour";
}

TEST_F(History, IsCompactedThroughAnotherMemberWhileOneDefragments) {
  input.databases.samples.clear();
  input.log.defragmentations = {{.member = 1, .started = input.now}};
  input.databases.databases.erase(input.databases.databases.begin());
  set_sizes(900, 900);
  EXPECT_EQ(decide_maintenance(input).operation.value().member, 2);
  set_sizes(900, 10);
  EXPECT_EQ(decide_maintenance(input).waiting, "a to finish defragmenting");
}

TEST_F(History, GapsThatBusyClientsAreAboutToFillAreNotDefragmented) {
  input.databases.samples.clear();
  input.policy->defragment = true;
  input.log.pressed_at = input.now;
  set_sizes(900, 10);
  EXPECT_THAT(run(2min), IsEmpty());
  EXPECT_THAT(run(), testing::Contains("defragmenting b"));
}

TEST_F(History, IsLeftAloneOnceLiveKeysAreSeenToTakeTheRoom) {
  input.databases.samples.clear();
  set_sizes(700, 700);
  live = 700 * kMi;
  EXPECT_EQ(run(1h).size(), 1);
}

TEST_F(Maintenance, MayNeedCompactionOnceAnyMemberUsesHalfItsQuota) {
  set_sizes(900, 499);
  EXPECT_FALSE(may_need_compaction(input.databases));
  input.databases.databases.back().in_use = 500 * kMi;
  EXPECT_TRUE(may_need_compaction(input.databases));
}

TEST_F(Maintenance, WarnsBeforeTheQuota) {
  set_sizes(799, 799);
  EXPECT_TRUE(condition(Type::HasSpace).holds);
  set_sizes(801, 801);
  EXPECT_EQ(condition(Type::HasSpace).reason, Reason::NearQuota);
}

TEST_F(Maintenance, KeepsTheHistoryOfAFullClusterIfDefragmentingIsEnough) {
  input.policy->compact_on_no_space = true;
  input.databases.alarms = {{Alarm::Kind::NoSpace, 1}, {Alarm::Kind::NoSpace, 99}};
  set_sizes(1000, 900);
  EXPECT_THAT(run(), ElementsAre("defragmenting b", "defragmenting c", HasSubstr("moving"), "defragmenting a",
                                 HasSubstr("disarming"), HasSubstr("disarming")));
}

TEST_F(Maintenance, CompactsAFullClusterOnlyWithConsentAndOnlyOnce) {
  input.databases.alarms = {{Alarm::Kind::NoSpace, 1}};
  set_sizes(1000, 1000);
  EXPECT_THAT(run(1h), testing::Each(testing::Not(testing::ContainsRegex("^(compacting|disarming)"))));
  EXPECT_THAT(run(24h), IsEmpty());
  EXPECT_THAT(condition(Type::HasSpace).message, HasSubstr("set spec.maintenance.compactOnNoSpace"));

  input.policy->compact_on_no_space = true;
  live = 1000 * kMi;
  EXPECT_EQ(std::ranges::count(run(1h), "compacting the history before revision 50"), 1);
  EXPECT_THAT(run(24h), IsEmpty());
  EXPECT_THAT(condition(Type::HasSpace).message, HasSubstr("delete keys"));

  live = 10 * kMi;
  for (Database& database : input.databases.databases) ++database.revision;
  EXPECT_THAT(run().back(), HasSubstr("disarming"));
}

TEST_F(Maintenance, CompactsWhenTheAlarmOfAnEtcdThatHidesItsQuotaComesBack) {
  input.policy->compact_on_no_space = true;
  set_sizes(1000, 900);
  for (Database& database : input.databases.databases) database.quota = 0;
  input.databases.alarms = {{Alarm::Kind::NoSpace, 1}};
  EXPECT_THAT(run(), testing::Each(testing::Not(HasSubstr("compacting"))));
  ASSERT_THAT(input.databases.alarms, IsEmpty());
  input.databases.alarms = {{Alarm::Kind::NoSpace, 1}};
  EXPECT_THAT(run(), testing::Contains(HasSubstr("compacting")));
}

TEST_F(Maintenance, DisarmsOnceTheQuotaIsRaised) {
  input.databases.alarms = {{Alarm::Kind::NoSpace, 1}};
  EXPECT_THAT(run(), ElementsAre("disarming the NOSPACE alarm of a"));
}

TEST_F(Maintenance, ReplacesAMemberThatDiffersTwiceButNotTwoInAnHour) {
  set_hashes({{1, 7}, {2, 7}, {3, 8}});
  EXPECT_THAT(run(), IsEmpty());
  set_hashes({{1, 5}, {2, 5}, {3, 6}});
  EXPECT_THAT(condition(Type::Consistent).message, HasSubstr("member c is corrupt"));
  EXPECT_THAT(run(), ElementsAre("expelling c"));

  input.voters.push_back({"d", 4, true});
  for (int round = 0; round < 2; ++round) set_hashes({{1, 5}, {2, 5}, {4, 6}});
  EXPECT_THAT(run(50min), IsEmpty());
  EXPECT_THAT(run(10min), ElementsAre("expelling d"));
}

TEST_F(Maintenance, LetsHashesOverruleTheAlarm) {
  input.databases.alarms = {{Alarm::Kind::Corrupt, 2}};
  EXPECT_THAT(run(), IsEmpty());
  for (int round = 0; round < 2; ++round) set_hashes({{1, 8}, {2, 7}, {3, 7}});
  EXPECT_THAT(run(), ElementsAre("expelling a", "disarming the CORRUPT alarm"));
  EXPECT_TRUE(condition(Type::Consistent).holds);
}

TEST_F(Maintenance, ReplacesTheMemberThatTheAlarmNamesIfTheOthersAgree) {
  input.databases.alarms = {{Alarm::Kind::Corrupt, 2}};
  set_hashes({{1, 7}, {2, 7}, {3, 7}});
  EXPECT_THAT(run(), ElementsAre("expelling b", "disarming the CORRUPT alarm"));
}

TEST_F(Maintenance, RemovesNothingWithoutAMajorityOrFromAnotherOwnersCluster) {
  set_sizes(200, 10);
  input.databases.alarms = {{Alarm::Kind::Corrupt, 2}};
  for (int round = 0; round < 2; ++round) set_hashes({{1, 7}, {2, 8}, {3, 9}});
  EXPECT_THAT(run(), IsEmpty());
  EXPECT_EQ(condition(Type::Consistent).reason, Reason::MembersDisagree);

  input.may_replace = false;
  for (int round = 0; round < 2; ++round) set_hashes({{1, 7}, {2, 7}, {3, 9}});
  EXPECT_THAT(run(), IsEmpty());
  EXPECT_THAT(condition(Type::Consistent).message, HasSubstr("member c is corrupt"));
}

}  // namespace
}  // namespace etcdop::plan
