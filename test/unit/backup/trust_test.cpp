// What a continuous backup says of itself is true.

#include <format>
#include <ranges>

#include "e2e/harness/workload.h"
#include "unit/backup/continuous.h"

namespace etcdop::backup {
namespace {

namespace fs = std::filesystem;
using e2e::items_of;
using e2e::must;
using testing::AllOf;
using testing::HasSubstr;

using Trust = Continuous;

TEST_F(Trust, DamageIsReportedAndRepaired) {
  const Etcd etcd;
  const Follower follower({location, Follow{.snapshots = task_for(etcd).backup(), .check_interval = 200ms}});
  const auto in_store = [&](const std::string& name) { return folder / "b/" + name; };
  const auto own = [&](const std::string& timeline) { return files("etcd_log/" + timeline + "/*"); };
  const std::vector<std::pair<std::string, std::function<void(const std::string&)>>> damages{
      {"is missing", [&](const std::string&) { fs::remove(in_store(follower.snapshots().back().key)); }},
      {"is missing", [&](const std::string& timeline) { fs::remove(in_store(own(timeline).front())); }},
      {"is missing", [&](const std::string& timeline) { fs::remove(in_store(own(timeline).back())); }},
      {"has 20 bytes", [&](const std::string& timeline) { fs::resize_file(in_store(own(timeline).front()), 20); }},
      {"is missing", [&](const std::string&) { fs::remove_all(in_store("etcd_log")); }}};
  std::size_t snapshots = 0;
  for (const auto& [cause, damage] : damages) {
    ++snapshots;
    follower.wait_until("it has a snapshot", [&](const LogState& state) {
      return follower.snapshots().size() == snapshots && state.checked && state.damage.empty();
    });
    for (int segment = 0; segment < 2; ++segment) follower.wait_for(etcd.fill(1, 100));
    const std::string timeline = follower.state().timeline;
    damage(timeline);
    follower.wait_until("it is repaired",
                        [&](const LogState& state) { return state.timeline != timeline && state.checked; });
    EXPECT_THAT(follower.damage(), HasSubstr(cause)) << snapshots;
    EXPECT_TRUE(items_of(Restored(exported()).client) == items_of(etcd.client)) << snapshots;
  }
}

TEST_F(Trust, ALogThatHasGoneIsNotTakenForItsSnapshot) {
  const Etcd etcd;
  {
    const Follower follower(task_for(etcd));
    follower.catch_up();
    follower.wait_for(location.reported_revision = etcd.fill(3, 10));
    location.reported_timeline = follower.state().timeline;
  }
  fs::remove_all(folder / "b/etcd_log");
  EXPECT_THAT(refusal(inspect_at({})), HasSubstr("is missing"));
  EXPECT_THAT(must(inspect_at({}, /*settle=*/true)).damage, HasSubstr("is missing"));
}

TEST_F(Trust, OlderVolumesDoNotBuryTheLog) {
  const Etcd etcd;
  etcd.fill(1, 10);
  must(run(backup_of(etcd, place("plain"))));
  const Restored current(folder / "b/plain");
  const Restored older(folder / "b/plain");
  const auto task_on = [&](const Restored& one) {
    return Task{location, Backup{{one.client.target()}, {.owner = "uid"}}};
  };
  {
    const Follower follower(task_on(current));
    follower.catch_up();
    follower.wait_for(must(current.client.put("later", "x")));
  }
  EXPECT_THAT(Follower(task_on(older)).end(), HasSubstr("at revision 2, and its backup at 3"));
  EXPECT_EQ(survey().revision, 3);

  const auto back_up = [&](const Restored& one, const Location& to) {
    return run({to, Backup{.members = {one.client.target()}, .lineage = {.owner = "uid"}, .retention = {1}}});
  };
  must(back_up(current, place("once")));
  EXPECT_THAT(refusal(back_up(older, place("once"))), HasSubstr("at revision 2, and b/once at 3"));
  for (const Restored* one : {&current, &older}) must(back_up(*one, place("often", true)));
  EXPECT_EQ(must(inspect(place("often", true))).revision, 3);
}

TEST_F(Trust, AnOutageOfTheLogHasNoTimesAndMovesNoBound) {
  const Etcd etcd;
  std::optional<Follower> follower(task_for(etcd));
  follower->catch_up();
  follower->wait_for(etcd.fill(1, 10));
  follower.reset();
  // More than one segment holds.
  const Time stopped = wall_time();
  const std::int64_t last = etcd.fill(12, 1 << 20);
  e2e::eventually("the outage is long enough to matter", [&] { return wall_time() > stopped + 4s; });
  const Time within = wall_time();
  EXPECT_TRUE(must(inspect_at({.time = within})).log_ends_early);

  follower.emplace(task_for(etcd));
  follower->wait_for(last);
  follower->catch_up();
  follower.reset();
  EXPECT_THAT(refusal(inspect_at({.time = within})),
              AllOf(HasSubstr("before it is revision 2,"), HasSubstr("after it is revision 3,")));
  EXPECT_EQ(must(inspect_at({.time = wall_time()})).revision, last);
  EXPECT_GT(survey().complete_to, within);

  // As if it had died while it caught up.
  for (const std::string& name : segments() | std::views::drop(2)) fs::remove(folder / "b/" + name);
  EXPECT_GT(survey().revision, 2);
  EXPECT_LT(survey().revision, last);
  EXPECT_LE(survey().complete_to, stopped);
}

TEST_F(Trust, UsersAndPasswordsComeBackAsTheyWere) {
  const Etcd etcd;
  etcd::Target as_root = etcd.server.target();
  as_root.login = {"root", "sesame"};
  must(etcd.client.add_user({"alice", "old"}));
  const Follower follower({location, Backup{{as_root}}});
  follower.catch_up();
  const auto await_snapshot = [&] {
    follower.wait_until("there is a later snapshot", [&, changed = wall_time()](const LogState&) {
      return !follower.snapshots().empty() && follower.snapshots().back().time > changed;
    });
  };
  const etcd::Client root = etcd.turn_auth_on();
  await_snapshot();
  follower.wait_for(must(root.put("key", "x")));
  const Time between = wall_time();
  must(root.change_password({"alice", "new"}));
  await_snapshot();

  const auto passwords_of_alice = [&](const std::string& point) {
    const Restored restored(exported(point), api::default_version().text(), as_root.login);
    EXPECT_TRUE(must(restored.client.health()).auth_enabled);
    return std::string(must(restored.client.accepts({"alice", "old"})) ? "old" : "") +
           (must(restored.client.accepts({"alice", "new"})) ? "new" : "");
  };
  EXPECT_EQ(passwords_of_alice(""), "new");
  EXPECT_EQ(passwords_of_alice("--to-time " + format_exact_time(between)), "old");
}

TEST_F(Trust, LeasesComeBackAsTheyWere) {
  const Etcd etcd;
  must(etcd.client.grant_lease(1h, 1));
  must(etcd.client.put("first", "x", must(etcd.client.grant_lease(2h, 2))));
  const Follower follower(task_for(etcd));
  follower.catch_up();
  const auto leases_at = [&](const std::string& point) {
    const Restored restored(exported(point));
    Lifetimes leases;
    for (const etcd::LeaseId id : must(restored.client.leases())) leases[id] = must(restored.client.lease_lifetime(id));
    for (const etcd::KeyValue& item : items_of(restored.client)) EXPECT_TRUE(leases.contains(item.lease)) << item.key;
    return leases;
  };
  const auto await_leases = [&](const Lifetimes& wanted) {
    e2e::eventually("the log has those leases", [&] { return leases_at("") == wanted; });
  };

  // Neither takes a revision.
  must(etcd.client.revoke_lease(1));
  must(etcd.client.grant_lease(3h, 3));
  await_leases({{2, 2h}, {3, 3h}});
  const Time between = wall_time();

  const std::int64_t named = must(etcd.client.put("brief", "x", must(etcd.client.grant_lease(4h, 4))));
  for (const etcd::LeaseId id : {2, 4}) must(etcd.client.revoke_lease(id));
  must(etcd.client.grant_lease(5h, 5));
  await_leases({{3, 3h}, {5, 5h}});
  EXPECT_EQ(leases_at("--to-time " + format_exact_time(between)), (Lifetimes{{2, 2h}, {3, 3h}}));
  EXPECT_TRUE(leases_at("--to-revision " + std::to_string(named)).contains(4));
}

TEST_F(Trust, AGapBeforeTheNewestSnapshotIsDamageToo) {
  const Etcd etcd;
  const Follower follower(
      {location, Follow{.snapshots = task_for(etcd).backup(), .schedule = {1s}, .check_interval = 200ms}});
  follower.catch_up();
  const std::int64_t revision = etcd.fill(1, 10);
  follower.wait_until("a later snapshot has it", [&](const LogState&) {
    return !follower.snapshots().empty() && follower.snapshots().back().revision == revision;
  });
  const std::string timeline = follower.state().timeline;
  fs::remove(folder / "b/" + segments().at(0));
  follower.wait_until("it is repaired", [&](const LogState& state) { return state.timeline != timeline; });
  EXPECT_THAT(follower.damage(), HasSubstr("revision 2 is missing"));
}

TEST_F(Trust, SmallSegmentsAreMerged) {
  const Etcd etcd;
  const Follower follower(
      {location, Follow{.snapshots = task_for(etcd).backup(), .max_lag = 250ms, .check_interval = 100ms}});
  follower.catch_up();
  for (std::size_t count = 1; count <= 101; ++count) {
    const std::string last = std::format("etcd_log/0*-{}-*", etcd.fill(1, 10));
    e2e::eventually("it has its own segment", [&] { return !files(last).empty(); });
  }
  e2e::eventually("a hundred have become one", [&] { return segments().size() == 2; });
  EXPECT_EQ(follower.damage(), "");
  EXPECT_TRUE(items_of(Restored(exported("--to-revision 50")).client) == items_of(etcd.client, 50));
  EXPECT_TRUE(items_of(Restored(exported()).client) == items_of(etcd.client));
}

// The sample is a folder that the worker of release 0.10 wrote, compressed and encrypted, from an etcd with default
// flags.
TEST_F(Trust, ABackupOfTheFirstReleaseOpensWholeAndCarriesOn) {
  fs::create_directory(folder / "b");
  e2e::run("tar -xzf test/unit/backup/samples/release-0.10.tar.gz -C " + folder / "b");
  location.keys = {std::string(32, 'k')};
  must(replace_file(folder / "key", location.keys[0]));
  const std::string key = "--encryption-key " + folder / "key";
  const Restored source(exported(key), "3.5.16");
  const auto items = items_of(source.client);
  ASSERT_EQ(items.size(), 2);
  EXPECT_EQ(items[0].value + " " + items[1].value, "three two");
  EXPECT_EQ(must(source.client.lease_lifetime(items[0].lease)), 1h);
  EXPECT_EQ(items_of(source.client, 2).at(0).value, "one");

  const Follower follower({location, Backup{{source.client.target()}, {.name = "ns/db"}}});
  follower.wait_for(must(source.client.put("fourth", "four")));
  EXPECT_EQ(follower.state().timeline, "000000001-1798770239808-cdf818194e3a8c32");
  for (const std::int64_t revision : {4, 6}) {
    const Restored restored(exported(key + " --to-revision " + std::to_string(revision)), "3.5.16");
    EXPECT_TRUE(items_of(restored.client) == items_of(source.client, revision)) << revision;
  }
}

TEST_F(Trust, VerifyReplaysTheLog) {
  const Etcd etcd;
  Task task = task_for(etcd);
  job_of(task).verify = true;
  const auto next_snapshot = [&] {
    const Follower follower(task, {1s});
    follower.wait_until("it has verified one", [&](const LogState&) { return !follower.snapshots().empty(); });
    return follower.snapshots().front();
  };
  const auto log_keys = [&](int count) {
    const Follower follower(task_for(etcd));
    follower.catch_up();
    follower.wait_for(etcd.fill(count, 100));
  };
  log_keys(40);
  EXPECT_EQ(next_snapshot().verified.value().keys, 40);

  log_keys(1);
  const std::string altered = folder / "b/" + segments().back();
  log_keys(1);
  must(replace_file(altered, flipped(must(read_file(altered)), 100)));
  EXPECT_THAT(next_snapshot().verify_problem, AllOf(HasSubstr("replaying the change log"), HasSubstr("altered")));
}

}  // namespace
}  // namespace etcdop::backup
