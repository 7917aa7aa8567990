// Continuous backup and point-in-time restore against real etcd.

#include <deque>
#include <format>
#include <future>
#include <set>

#include "base/text.h"
#include "e2e/harness/workload.h"
#include "unit/backup/continuous.h"

namespace etcdop::backup {
namespace {

namespace fs = std::filesystem;
using e2e::eventually;
using e2e::items_of;
using e2e::must;
using e2e::Workload;
using etcd::Operation;
using testing::AllOf;
using testing::HasSubstr;

TEST_F(Continuous, RestoresARandomWorkloadToAnyRevision) {
  const Etcd etcd;
  Workload workload(etcd.client, e2e::chosen_seed());
  workload.run(30);
  location.keys = {std::string(32, 'k')};
  must(replace_file(folder / "key", location.keys[0]));
  Task task = task_for(etcd);
  job_of(task).compress = true;

  const api::Schedule schedule{2s};
  std::optional<Follower> follower(std::in_place, task, schedule);
  follower->catch_up();
  const LogState start = follower->state();
  workload.run(150);
  follower.reset();
  workload.run(100);
  follower.emplace(task, schedule);
  follower->wait_until("there is a second snapshot",
                       [&](const LogState&) { return files("etcd_log/index/*").size() > 1; });
  workload.run(150);
  follower->catch_up();
  EXPECT_EQ(follower->state().timeline, start.timeline);
  const std::int64_t last = follower->state().revision;
  follower.reset();

  const auto check = [&](std::int64_t revision) {
    const Restored restored(exported("--encryption-key " + folder / "key --to-revision " + std::to_string(revision)));
    // The restored leases are running out again, so the present may have moved on.
    EXPECT_TRUE(items_of(restored.client, revision) == items_of(etcd.client, revision)) << revision;
    for (int look = 0; look < 10; ++look) {
      const std::int64_t earlier = 1 + workload.below(revision);
      EXPECT_TRUE(items_of(restored.client, earlier) == items_of(etcd.client, earlier)) << revision << " " << earlier;
    }
  };
  for (int round = 0; round < 3; ++round) check(start.from_revision + workload.below(last - start.from_revision));
  // With only the first snapshot, this replays the whole log.
  const std::vector<std::string> index = files("etcd_log/index/*");
  for (const std::string& snapshot : files("etcd_v*"))
    if (!index[0].ends_with(snapshot.substr(4))) fs::remove(folder / "b/" + snapshot);
  check(last);
}

TEST_F(Continuous, RestoresEveryOlderEtcd) {
  const auto story = [&](const std::string& version) {
    const Etcd etcd(version);
    eventually("the cluster has a version", [&] { return !must(etcd.client.versions()).cluster.empty(); });
    const Follower follower(backup_of(etcd, place(version, true)));
    follower.catch_up();
    Workload(etcd.client, 1).run(20);
    const std::int64_t last = must(etcd.client.put("leased", "x", must(etcd.client.grant_lease(777s, 42))));
    follower.wait_for(last);
    const Outcome state = must(supervise({place(version, true), Inspect{{last}}}, [](const Progress&) {}, {}));
    EXPECT_EQ(state.minor, api::version_in(version).minor);
    EXPECT_EQ(state.revision, last);
    const std::string file = folder / version;
    EXPECT_THAT(e2e::run(program() + " export " + folder / "b/" + state.key + " -o " + file), HasSubstr(state.sha256));
    const Restored restored(file, version);
    EXPECT_TRUE(items_of(restored.client, last) == items_of(etcd.client, last)) << version;
    EXPECT_EQ(must(restored.client.lease_lifetime(42)), 777s) << version;
  };
  std::vector<std::future<void>> stories;
  for (const char* version : {"3.1.12", "3.2.17", "3.3.15", "3.4.23"})
    stories.push_back(std::async(std::launch::async, story, version));
  for (auto& each : stories) each.get();
}

TEST_F(Continuous, NamesWhatIsDamagedAndTheLastGoodPoint) {
  const Etcd etcd;
  std::optional<Follower> follower(task_for(etcd));
  follower->catch_up();
  for (int index = 0; index < 3; ++index) follower->wait_for(etcd.fill(1, 100));
  const std::string timeline = follower->state().timeline;
  follower.reset();
  const std::vector<std::string> names = segments();  // of the revisions 2, 3 and 4
  ASSERT_EQ(names.size(), 3);
  const std::string middle = folder / "b/" + names[1];
  const std::string good = must(read_file(middle));

  const auto is_refused = [&](const std::string& name, const std::string& cause, int last_good) {
    const auto found = inspect_at({});
    EXPECT_TRUE(failed_with(found, Code::Corrupt)) << cause;
    EXPECT_THAT(refusal(found),
                AllOf(HasSubstr("segment b/" + name), HasSubstr(cause),
                      HasSubstr("can be restored is revision " + std::to_string(last_good) + ", of 20")));
  };
  for (const auto& [bytes, cause] : {std::pair(good.substr(0, 20), "truncated"),
                                     {flipped(good, 100), "altered"},
                                     {must(read_file(folder / "b/" + names[0])), "other changes than its name"}}) {
    must(replace_file(middle, bytes));
    is_refused(names[1], cause, 2);
  }
  fs::remove(middle);
  const auto start_of = [](const std::string& name) { return name.substr(0, name.find('-', name.rfind('/'))); };
  is_refused(start_of(names[1]), "(revisions 3 to 3) is missing", 2);
  EXPECT_THAT(e2e::attempt(program() + " export " + folder / "b/etcd -o " + folder / "out.db").errors,
              HasSubstr("is missing"));
  EXPECT_FALSE(fs::exists(folder / "out.db"));
  EXPECT_EQ(survey().revision, 2);
  const Outcome settled = must(inspect_at({}, /*settle=*/true));
  EXPECT_EQ(settled.revision, 2);
  EXPECT_THAT(settled.damage, HasSubstr("is missing"));
  must(replace_file(middle, good));

  // Only the status can tell that the last one is missing.
  fs::remove(folder / "b/" + names[2]);
  location.reported_timeline = timeline;
  location.reported_revision = 4;
  is_refused(start_of(names[2]), "(revisions 4 to 4) is missing", 3);
  location.reported_timeline = "000000002-1-a";
  EXPECT_THAT(survey().damage, HasSubstr("timeline 000000002-1-a is missing"));
  location.reported_timeline = timeline;
  follower.emplace(task_for(etcd));
  follower->catch_up();
  EXPECT_THAT(follower->state().cause, HasSubstr("is missing"));
  EXPECT_EQ(must(inspect_at({})).revision, 4);
}

TEST_F(Continuous, BeginsATimelineAfterAGapAndForAnotherCluster) {
  const Etcd etcd;
  std::optional<Follower> follower(task_for(etcd));
  follower->catch_up();
  const LogState first = follower->state();
  follower->wait_for(etcd.fill(3, 10));
  const Time between = wall_time();
  follower->catch_up();
  follower->wait_for(must(etcd.client.put("later", "x")));

  // Idle, it writes nothing, and knows that it is current.
  const std::vector<std::string> stored = files("*");
  follower->catch_up();
  EXPECT_TRUE(follower->state().idle);
  follower.reset();
  EXPECT_EQ(files("*"), stored);

  // A cluster that is empty does not bury this, although its only snapshot is of an empty cluster too.
  Etcd newcomer("3.4.23");
  Task other = task_for(newcomer);
  job_of(other).retention = {1};
  EXPECT_THAT(Follower(other).end(), HasSubstr("this cluster is empty"));
  EXPECT_EQ(files("*"), stored);

  // A watch from exactly the revision that is compacted would miss its delete.
  must(etcd.client.compact(must(etcd.client.commit({Operation::erase({"0"}), Operation::put("1", "y")}))));
  const Time in_the_gap = wall_time();
  follower.emplace(task_for(etcd));
  follower->wait_for(6);
  EXPECT_THAT(follower->state().cause, HasSubstr("compacted"));
  EXPECT_EQ(follower->state().from_revision, 6);
  EXPECT_EQ(follower->state().earlier, (std::vector<api::Extent>{{must(etcd.client.status()).cluster_id, first.from, 1,
                                                                  follower->state().earlier.at(0).to, 5}}));
  follower->wait_for(must(etcd.client.put("after the gap", "x")));
  EXPECT_EQ(must(inspect_at({.time = between})).revision, 4);
  EXPECT_THAT(refusal(inspect_at({.time = in_the_gap})),
              HasSubstr("a gap there, and the last point before it is revision 5"));
  EXPECT_THAT(refusal(inspect_at({.time = first.from - 1s})), HasSubstr("its first point is revision 1"));
  EXPECT_THAT(refusal(inspect_at({8})), HasSubstr("the last point before it is revision 7"));

  // A newcomer prunes nothing of the other's, and from now on the latest is a matter of whose.
  newcomer.fill(1, 10);
  const std::vector<std::string> before = files("*");
  const Follower replacement(other);
  replacement.wait_until("it has pruned", [&](const LogState&) { return !replacement.snapshots().empty(); });
  EXPECT_THAT(files("*"), testing::IsSupersetOf(before));
  follower->wait_for(must(etcd.client.put("late", "x")));
  EXPECT_THAT(refusal(inspect_at({})), AllOf(HasSubstr("up to revision 2,"), HasSubstr("up to revision 8,")));
  location.requester = {{must(newcomer.client.status()).cluster_id}, Requester::Purpose::Recovery};
  EXPECT_EQ(survey().revision, 2);
  const std::string id = to_hex(must(etcd.client.status()).cluster_id);
  EXPECT_TRUE(items_of(Restored(exported("--to-revision 8 --cluster-id " + id)).client) == items_of(etcd.client));

  // Without a quorum the member still answers, but is not taken for current.
  must(newcomer.client.add_member("http://127.0.0.1:1", etcd::Role::Voter));
  const Time lost = wall_time();
  EXPECT_THAT(replacement.end(), HasSubstr("127.0.0.1"));
  EXPECT_LE(replacement.state().complete_to, lost);
}

TEST_F(Continuous, WatchesAFollowerAndFallsBackOnTheLeader) {
  std::deque<etcd::Server> servers;
  std::vector<std::string> initial_members;
  for (const std::string name : {"a", "b", "c"})
    initial_members.push_back(name + "=" + servers.emplace_back(api::default_version().text(), name).peer_url());
  for (etcd::Server& server : servers) {
    server.add_flag("--initial-cluster=" + join(initial_members, ","));
    server.start();
  }
  const auto client = [](const etcd::Server& server) { return etcd::Pool().client(server.target(), 30s); };
  for (const etcd::Server& server : servers)
    eventually("it serves", [&] { return client(server).health().has_value(); });
  const auto leads = [&](const etcd::Server& server) {
    const etcd::Status status = must(client(server).status());
    return status.leader == status.member_id;
  };
  const auto is_watched = [](const etcd::Server& server) {
    return !e2e::run(std::format("curl -fsS --noproxy '*' http://127.0.0.1:{}/metrics", server.target().port))
                .contains("etcd_debugging_mvcc_watcher_total 0");
  };
  etcd::Server& leader = *std::ranges::find_if(servers, leads);
  etcd::Server& other = *std::ranges::find_if_not(servers, leads);
  const Follower follower({location, Backup{{leader.target(), other.target()}}});
  follower.catch_up();
  // A log can be complete before its watch has begun, but only the watch brings a change.
  follower.wait_for(must(client(leader).put("key", "watched")));
  EXPECT_TRUE(is_watched(other));
  EXPECT_FALSE(is_watched(leader));
  other.kill();
  follower.wait_for(must(client(leader).put("key", "x")));
}

TEST_F(Continuous, TakesASnapshotWhereCatchingUpWouldStallTheLeader) {
  const Etcd etcd(api::default_version().text(), {"--unsafe-no-fsync"});
  std::optional<Follower> follower(task_for(etcd));
  follower->catch_up();
  follower.reset();
  const std::int64_t last = etcd.fill(10'001, 1);
  follower.emplace(task_for(etcd));
  follower->wait_for(last);
  EXPECT_THAT(follower->state().cause, HasSubstr("10001 revisions behind"));
  EXPECT_EQ(must(inspect_at({})).revision, last);
}

TEST_F(Continuous, NoticesAnotherHistoryUnderTheSameClusterId) {
  const Etcd etcd;
  etcd.fill(1, 10);
  must(run(backup_of(etcd, place("plain"))));
  const Restored first(folder / "b/plain");
  const Restored second(folder / "b/plain");
  Task task{location, Backup{}};
  std::set<std::string> timelines;
  for (const auto& [client, value] : {std::pair(first.client, "one"), {second.client, "two"}}) {
    job_of(task).members = {client.target()};
    if (!timelines.empty()) must(client.put("history", value));
    const Follower follower(task);
    follower.catch_up();
    follower.wait_for(must(client.put("history", value)));
    timelines.insert(follower.state().timeline);
  }
  EXPECT_EQ(timelines.size(), 2);
}

TEST_F(Continuous, TakesSnapshotsAsTheLogGrowsAndPrunesWholeChains) {
  const Etcd etcd;
  // Replay needs no password.
  const etcd::Client client = etcd.turn_auth_on();
  Task task = task_for(etcd);
  job_of(task).members = {client.target()};
  job_of(task).retention = {2};
  std::atomic<std::int64_t> offered_before_pruning = 0;
  const Follower follower(task, {}, nullptr, [&](const LogState& state) {
    EXPECT_EQ(files("etcd_v*").size(), 3);
    offered_before_pruning = state.from_revision;
    return Result<>();
  });
  follower.catch_up();

  std::vector<Operation> changes;
  changes.reserve(120);
  for (int index = 0; index < 120; ++index) changes.push_back(Operation::put(std::to_string(index), ""));
  for (std::size_t count = 2; count <= 3; ++count) {
    for (int index = 0; index < 775; ++index) must(client.commit(changes));
    follower.wait_until("there is another snapshot",
                        [&](const LogState&) { return follower.snapshots().size() == count; });
    follower.wait_for(must(client.put("after", std::to_string(count))));
  }
  const std::vector<Outcome> snapshots = follower.snapshots();
  EXPECT_EQ(snapshots[2].prune_problem, "");
  EXPECT_THAT(files("etcd_v*"), testing::UnorderedElementsAre(snapshots[1].key, snapshots[2].key));
  const std::int64_t from = follower.state().from_revision;
  EXPECT_EQ(from, snapshots[1].revision);
  EXPECT_EQ(offered_before_pruning, from);
  for (const std::string& name : segments())
    EXPECT_GT(std::stoll(split(fs::path(name).filename().native(), '-')[1]), from);
  EXPECT_THAT(refusal(inspect_at({from - 1})), HasSubstr("its first point is revision " + std::to_string(from)));

  // What is kept is whole: the log makes up for the newest snapshot.
  fs::resize_file(folder / "b/" + snapshots[2].key, 9000);
  const Outcome latest = must(inspect_at({}));
  EXPECT_THAT(latest.verify_problem, AllOf(HasSubstr(snapshots[2].key), HasSubstr("truncated")));
  EXPECT_TRUE(
      items_of(Restored(exported("", latest.key), api::default_version().text(), client.target().login).client) ==
      items_of(client));
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr std::int64_t kMostWorkerMebibytes = 500;  // most of which is the sanitizer's
#else
constexpr std::int64_t kMostWorkerMebibytes = 80;
#endif

std::int64_t worker_mebibytes() {
  for (const auto& process : fs::directory_iterator("/proc")) {
    const std::string status = read_file(process.path() / "status").value_or("");
    if (status.starts_with("Name:\tetcd-backup-") && status.contains(std::format("PPid:\t{}\n", getpid())))
      return std::stoll(status.substr(status.find("RssAnon:") + 8)) / 1024;
  }
  throw e2e::Failure("there is no worker");
}

TEST_F(Continuous, OutlastsAStoreThatIsDown) {
  e2e::StoreServer minio(e2e::StoreServer::Kind::Minio, e2e::StoreServer::Transport::Plain);
  location.store = minio.config("bucket");
  Etcd etcd;
  Task task = task_for(etcd);
  job_of(task).compress = true;
  job_of(task).members.insert(job_of(task).members.begin(), {"127.0.0.1", 1});  // a member that is down does not matter
  const Follower follower(task);
  follower.catch_up();
  const auto has_problem = [](const LogState& state) { return !state.problem.empty(); };

  minio.kill();
  const Time down = wall_time();
  must(etcd.client.put("first", "x"));
  const Time written = wall_time();
  std::int64_t last = 0;
  for (int index = 0; index < 100; ++index) last = must(etcd.client.put("large", std::string(1 << 20, 'v')));
  follower.wait_until("it says that the store is down", has_problem);
  EXPECT_LT(worker_mebibytes(), kMostWorkerMebibytes);
  EXPECT_LE(follower.state().complete_to, written);
  EXPECT_FALSE(follower.state().idle);
  minio.start();
  follower.wait_for(last);
  EXPECT_LT(follower.state().from, down);

  // What has been received outlives the cluster.
  minio.kill();
  last = must(etcd.client.put("last words", "x"));
  follower.wait_until("it says that the store is down", has_problem);
  etcd.server.kill();
  minio.start();
  follower.end();
  EXPECT_EQ(survey().revision, last);
}

}  // namespace
}  // namespace etcdop::backup
