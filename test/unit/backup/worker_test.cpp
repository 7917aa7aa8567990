// The formats, and etcd-backup-worker against real etcd.

#include <format>
#include <future>

#include "backup/series.h"
#include "backup/snapshot.h"
#include "base/text.h"
#include "unit/backup/fixture.h"
#include "unit/drain.h"

namespace etcdop::backup {
namespace {

namespace fs = std::filesystem;
using e2e::must;
using testing::HasSubstr;

const bool isolated = (e2e::isolate_network(), true);
const std::string key(32, 'k');

Source source_of(std::string bytes, std::size_t piece = 10'007) {
  return [bytes = std::move(bytes), piece](const Sink& sink) -> Result<> {
    for (std::size_t offset = 0; offset < bytes.size(); offset += piece)
      RETURN_IF_ERROR(sink(std::string_view(bytes).substr(offset, piece)));
    return {};
  };
}

TEST(Formats, VersionOneStaysReadable) {
  // Written by another implementation, from the description in docs/backup.md.
  const std::string sample =
      must(pki::base64_decode("ZXRjZHNlYWwBBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwfpUJ+lKyJG"
                              "PKDWOeyJnfmyZ4iVLygR1itXz82BxCsu603xD1m4R22xmE2c60BgAsbxtjiZ5pBj"));
  EXPECT_EQ(must(drain(decoded(source_of(sample, 1), {std::string(32, 'o'), key}))), "a snapshot");
  EXPECT_THAT(refusal(drain(decoded(source_of(flipped(sample, 8)), {key}))), HasSubstr("newer etcd-operator"));
}

TEST(Formats, RoundTripAtEveryBoundary) {
  for (const std::size_t size : {0, 3, 65535, 65536, 65537, 131072, 1'000'000}) {
    const std::string plain = std::string(size / 2, '\0') + pki::random_bytes(size - (size / 2));
    const Source source = source_of(plain);
    EXPECT_TRUE(must(drain(decoded(source, {}))) == plain) << size;
    EXPECT_TRUE(must(drain(decoded(compressed(source), {}))) == plain) << size;
    EXPECT_TRUE(must(drain(decoded(encrypted(source, key), {key}))) == plain) << size;
    EXPECT_TRUE(must(drain(decoded(encrypted(compressed(source), key), {key}))) == plain) << size;
  }
}

TEST(Formats, EncryptionNoticesEveryKindOfChange) {
  constexpr std::size_t kHeader = 57;
  constexpr std::size_t kChunk = 65536 + 16;
  const std::string sealed = must(drain(encrypted(source_of(std::string(200'000, 'p')), key)));
  const auto problem = [](const std::string& bytes, const Keys& keys = {key}) {
    return refusal(drain(decoded(source_of(bytes), keys)));
  };
  EXPECT_FALSE(sealed.contains("pppppppp"));
  EXPECT_THAT(problem(sealed, {std::string(32, 'w')}), HasSubstr("wrong encryption key"));
  EXPECT_THAT(problem(sealed, {}), HasSubstr("is encrypted"));
  EXPECT_THAT(problem(std::string(100, 'p')), HasSubstr("is not encrypted"));
  EXPECT_THAT(problem(flipped(sealed, 70'000)), HasSubstr("altered"));
  EXPECT_THAT(problem(sealed + "more"), HasSubstr("altered"));
  EXPECT_THAT(problem(sealed.substr(0, kHeader) + sealed.substr(kHeader + kChunk)), HasSubstr("altered"));
  for (const std::size_t size : {std::size_t{20}, kHeader, kHeader + kChunk, sealed.size() - 1})
    EXPECT_THAT(problem(sealed.substr(0, size)), HasSubstr("truncated")) << size;
  EXPECT_EQ(must(read_keys({{"key", key + "\n"}, {"key-old", key + "2"}, {"note", "x"}})), Keys({key, key + "2"}));
  EXPECT_THAT(refusal(read_keys({{"key", "password"}})), HasSubstr("32 random bytes"));
}

TEST_F(Worker, ReadsTheRevisionAndVersionOfEveryEtcd) {
  for (const std::string& version : etcd::all_versions()) {
    const Etcd etcd(version);
    const std::string minor = version.substr(0, 4) + "0";
    e2e::eventually("the cluster has a version", [&] { return must(etcd.client.versions()).cluster == minor; });
    // Keys inside the bucket's own entry, then under a branch, then after values of several pages.
    for (const auto& [count, size] : {std::pair(1, 10), {60, 900}, {3, 50'000}}) {
      const std::int64_t revision = etcd.fill(count, size);
      const Outcome stored = must(run(backup_of(etcd, place(version))));
      const Outcome found = must(inspect(place(version)));
      EXPECT_EQ(stored.etcd_version, version);
      EXPECT_EQ(found.minor, api::version_in(version).minor);
      EXPECT_EQ(found.revision, revision) << version << " " << size;
      EXPECT_EQ(found.sha256, pki::sha256_hex(must(read_file(folder / "b/" + version))));
      EXPECT_EQ(found.sha256, stored.sha256);
    }
  }
}

TEST_F(Worker, VerifiesASnapshotOfEveryEtcd) {
  for (const std::string& version : etcd::all_versions()) {
    const Etcd etcd(version);
    etcd.fill(3, 10);
    Task task = backup_of(etcd, place(version));
    job_of(task).verify = true;
    const Outcome stored = must(run(task));
    EXPECT_EQ(stored.verify_problem, "") << version;
    EXPECT_EQ(stored.lacks_v2_keys, false) << version;
    EXPECT_EQ(stored.verified.value().keys, 3) << version;
  }
}

TEST_F(Worker, TellsASnapshotThatIsTooNewForItsTools) {
  Etcd etcd("3.5.16");
  e2e::eventually("the cluster has a version", [&] { return !must(etcd.client.versions()).cluster.empty(); });
  must(run(backup_of(etcd, place("future"))));
  std::string database = must(read_file(folder / "b/future"));
  database.resize(database.size() - 32);
  for (std::size_t at = 0; (at = database.find("clusterVersion3.5.0", at)) != std::string::npos;)
    database.replace(at, 19, "clusterVersion3.9.0");
  must(replace_file(folder / "b/future", with_trailer(database)));
  EXPECT_EQ(must(inspect(place("future"))).minor, 9);
  EXPECT_EQ(api::tools_for(9), std::nullopt);
}

TEST_F(Worker, SaysThatASnapshotLacksTheV2Keys) {
  const Etcd etcd("3.3.15");
  e2e::run(std::format("curl -fsS --noproxy '*' -X PUT http://127.0.0.1:{}/v2/keys/old -d value=1",
                       etcd.server.target().port));
  EXPECT_EQ(must(run(backup_of(etcd, place("plain")))).lacks_v2_keys, true);
}

TEST_F(Worker, NamesWhatIsWrongWithAnObject) {
  const Etcd etcd;
  etcd.fill(20, 5000);
  fs::create_directory(folder / "b");
  e2e::run("etcdctl snapshot save " + folder / "b/saved" +
           " --endpoints 127.0.0.1:" + std::to_string(etcd.server.target().port));
  EXPECT_EQ(must(inspect(place("saved"))).revision, 21);
  const std::string good = must(read_file(folder / "b/saved"));
  const std::string packed = must(drain(compressed(source_of(good))));
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "truncated"},
           {good.substr(0, good.size() / 2), "truncated"},
           {good.substr(0, good.size() - 32), "without its SHA-256"},
           {good.substr(0, 8192 + 32), "does not match its SHA-256"},
           {flipped(good, 20'000), "altered"},
           {packed.substr(0, packed.size() - 2), "truncated"},
           {flipped(packed, packed.size() / 2), "altered"},
           {"<html>This is somebody's home page</html>", "not an etcd snapshot"}}) {
    must(replace_file(folder / "b/bad", bytes));
    const auto found = inspect(place("bad"));
    EXPECT_TRUE(failed_with(found, Code::Corrupt)) << cause;
    EXPECT_THAT(refusal(found), HasSubstr(cause));
  }
  EXPECT_THAT(refusal(inspect(place("typo"))), HasSubstr("no object \"b/typo\""));
}

TEST_F(Worker, VerifiesPrunesAndExports) {
  const Etcd etcd;
  fs::create_directory(folder / "b");
  for (const char* name :
       {"etcd_v99_2019-02-27-12:00:00", "etcd_v100_2019-02-27-13:00:00", "etcd-prod_v1_2019-02-27-13:00:00"}) {
    must(replace_file(folder / "b/" + name, "from the legacy operator"));
  }
  Task task = backup_of(etcd, place("etcd", true));
  task.location.keys = {key};
  job_of(task).compress = job_of(task).verify = true;
  job_of(task).retention = {2};
  job_of(task).members.insert(job_of(task).members.begin(), {"127.0.0.1", 1});  // a member that is down does not matter
  EXPECT_THAT(refusal(run(task)), HasSubstr("this cluster is empty"));
  etcd.fill(105, 100);
  job_of(task).restore_pending = true;
  EXPECT_THAT(refusal(run(task)), HasSubstr("an EtcdRestore is pending"));
  job_of(task).restore_pending = false;
  const Outcome stored = must(run(task));
  EXPECT_EQ(stored.verify_problem + stored.prune_problem, "");
  EXPECT_EQ(e2e::run("LC_ALL=C ls " + folder / "b"),
            "etcd-prod_v1_2019-02-27-13:00:00\netcd_v100_2019-02-27-13:00:00\n" + stored.key);
  EXPECT_THAT(refusal(run({task.location, Survey{}})), HasSubstr("cluster ID 0 (another tool's snapshots)"));
  task.location.requester = Requester::of_epoch(stored.cluster_id);
  const Outcome surveyed = must(run({task.location, Survey{}}));
  EXPECT_EQ(surveyed.key, stored.key);
  EXPECT_EQ(surveyed.cluster_id, stored.cluster_id);
  EXPECT_GT(stored.oldest, parse_time("2019-02-27T13:00:00Z"));

  const std::string command = program() + " export " + folder / "b/etcd" + " -o " + folder / "out.db" +
                              " --cluster-id " + to_hex(stored.cluster_id);
  EXPECT_THAT(e2e::attempt(command).errors, HasSubstr("is encrypted"));
  EXPECT_EQ(e2e::run("ls " + folder / ""), "b");
  must(replace_file(folder / "key", key + "\n"));
  EXPECT_THAT(e2e::run(command + " --encryption-key " + folder / "key"), HasSubstr(stored.sha256));
  e2e::run("etcdutl snapshot restore " + folder / "out.db" + " --data-dir " + folder / "restored");
}

TEST_F(Worker, PrunesOnlyOnceTheStatusIsWritten) {
  const Etcd etcd;
  etcd.fill(5, 100);
  Task task = backup_of(etcd, place("etcd", true));
  job_of(task).retention = {1};
  const auto stored_keys = [&] { return e2e::run("LC_ALL=C ls " + folder / "b"); };
  const auto back_up = [&](const std::function<Result<>(const Outcome&)>& write_status) {
    must(etcd.client.put("key", "changed"));
    return must(workers.run(task, [](const Progress&) {}, {}, {.before_pruning = write_status}));
  };
  const auto refuse = [](const Outcome&) -> Result<> { return fail(Code::Unavailable, "the API server is down"); };
  const Outcome first = back_up(refuse);
  EXPECT_EQ(first.prune_problem, "");  // there was nothing to delete

  const Outcome second = back_up(refuse);
  EXPECT_THAT(second.prune_problem, HasSubstr("the API server is down"));
  const std::string both = first.key + "\n" + second.key;
  EXPECT_EQ(stored_keys(), both);

  Outcome announced;
  const Outcome third = back_up([&](const Outcome& newest) {
    announced = newest;
    EXPECT_EQ(stored_keys(), both + "\n" + newest.key);
    return Result<>();
  });
  EXPECT_EQ(announced.oldest, std::chrono::floor<std::chrono::seconds>(*third.time));
  EXPECT_EQ(stored_keys(), third.key);
}

TEST_F(Worker, ReplacesASingleSnapshotOnlyWithOneThatDescendsFromIt) {
  const Etcd lost;
  const std::int64_t revision = lost.fill(5, 10);
  const Outcome good = must(run(backup_of(lost, place("only"))));
  const Etcd newcomer;
  newcomer.fill(1, 10);
  Task task = backup_of(newcomer, place("only"));
  EXPECT_THAT(refusal(run(task)), HasSubstr("is a snapshot of another cluster"));
  EXPECT_EQ(must(inspect(place("only"))).sha256, good.sha256);
  job_of(task).lineage.ancestors = {{good.cluster_id, revision}};
  must(run(task));
}

TEST_F(Worker, AnOlderSnapshotStandsInForADamagedOneOnlyInARecovery) {
  const Etcd etcd;
  const Location series = place("etcd", true);
  const std::int64_t earlier = etcd.fill(1, 10);
  must(run(backup_of(etcd, series)));
  etcd.fill(1, 10);
  const Outcome newest = must(run(backup_of(etcd, series)));
  fs::resize_file(folder / "b/" + newest.key, 9000);
  EXPECT_EQ(must(run({series.at_key(newest.key), Survey{.opens = true}})).size, 9000);
  EXPECT_THAT(refusal(inspect(series)), HasSubstr("truncated"));
  const Outcome settled = must(run({series, Inspect{.settle_for_last_good = true}}));
  EXPECT_EQ(settled.revision, earlier);
  EXPECT_THAT(settled.damage, HasSubstr(newest.key));
}

TEST_F(Worker, TakesNoMissingStoreForAnEmptyOne) {
  Location location = place("etcd", true);
  EXPECT_EQ(must(run({location, Survey{}})).key, "");
  location.reported_revision = 7;
  EXPECT_THAT(refusal(run({location, Survey{}})), HasSubstr("has stored revision 7 there"));
  location = place("etcd", true);
  location.store.endpoint = folder / "unmounted";
  EXPECT_THAT(refusal(run({location, Survey{}})), HasSubstr("unmounted does not exist"));
}

TEST_F(Worker, ASlowStoreHoldsUpNoOtherAndAJobIsMadeOnceItsTurnHasCome) {
  const etcd::Port silent;
  silent.listen();
  const Etcd etcd;
  Workers pool(1, /*slow_after=*/40ms);
  Location elsewhere = place("other");
  elsewhere.store.bucket = "c";
  std::stop_source stop;
  std::future<Result<Outcome>> queued;
  Task late = backup_of(etcd, place("late"));
  job_of(late).members = {{"127.0.0.1", 1}};
  const auto meanwhile = [&](const Progress&) {
    std::promise<void> waits;
    const auto note = [&waits, once = std::make_shared<std::once_flag>()](const Progress&) {
      std::call_once(*once, [&] { waits.set_value(); });
    };
    queued =
        std::async(std::launch::async, [&, note] { return pool.run(late.location, [&] { return late; }, note, {}); });
    waits.get_future().wait();
    must(pool.run(backup_of(etcd, elsewhere), [](const Progress&) {}, {}));
    job_of(late).members = {etcd.server.target()};
    stop.request_stop();
  };
  EXPECT_EQ(refusal(pool.run({place("never"), Backup{{{"127.0.0.1", silent.number()}}}}, meanwhile, stop.get_token())),
            "cancelled");
  must(queued.get());
}

TEST_F(Worker, KeepsTheLastGoodBackupWhenEitherEndDies) {
  e2e::StoreServer minio(e2e::StoreServer::Kind::Minio, e2e::StoreServer::Transport::Plain);
  Etcd etcd;
  etcd.fill(1, 10);
  const Task task = backup_of(etcd, {.store = minio.config("bucket"), .key = "etcd.backup", .creates_bucket = true});
  const Outcome good = must(run(task));
  etcd.fill(60, 1 << 20);

  // Once the first of eight parts has arrived.
  const auto dies_midway = [&](const std::function<void()>& die) {
    auto upload = std::async(std::launch::async, [&] { return run(task); });
    while (!minio.holds_a_part() && upload.wait_for(1ms) == std::future_status::timeout) {
    }
    die();
    return upload.get();
  };
  EXPECT_THAT(refusal(dies_midway([&] { etcd.server.kill(); })), HasSubstr("reading the snapshot from etcd"));
  EXPECT_FALSE(minio.holds_a_part());
  EXPECT_EQ(must(inspect(task.location)).sha256, good.sha256);

  etcd.server.start();
  e2e::eventually("etcd serves", [&] { return etcd.client.health().has_value(); });
  EXPECT_THAT(refusal(dies_midway([&] { minio.kill(); })), HasSubstr("the store is unavailable"));
  minio.start();
  fs::create_directory(folder / "secret");
  must(replace_file(folder / "secret/credentials", task.location.store.secret.at("credentials")));
  EXPECT_THAT(e2e::run(program() + " export s3://bucket/etcd.backup " + folder / "out.db" + " --secret " +
                       folder / "secret" + " --endpoint " + task.location.store.endpoint),
              HasSubstr(good.sha256));
  e2e::run("etcdutl snapshot restore " + folder / "out.db" + " --data-dir " + folder / "restored");
}

TEST_F(Worker, TakesASurvivorsSnapshotOnlyForKeeping) {
  const Etcd etcd;
  const std::int64_t revision = etcd.fill(3, 10);
  must(etcd.client.add_member("http://127.0.0.1:1", etcd::Role::Voter));
  Task task = backup_of(etcd, place("survivor"));
  EXPECT_THAT(refusal(run(task)), HasSubstr("not in touch with a quorum"));
  job_of(task).needs_quorum = false;
  must(run(task));
  EXPECT_EQ(must(inspect(task.location)).revision, revision);
}

TEST_F(Worker, TakesTurnsAndCanBeStopped) {
  const etcd::Port silent;
  silent.listen();
  Task stuck{place("never"), Backup{{{"127.0.0.1", silent.number()}}}};
  EXPECT_THAT(refusal(workers.run(stuck, [](const Progress&) {}, {}, {1ms})), HasSubstr("timeoutInSecond"));

  // While the first holds the only place, a second is queued, and leaves the queue when it is stopped.
  std::stop_source stop;
  std::string second;
  const auto first = workers.run(
      stuck,
      [&](const Progress&) {
        const auto queued = [&](const Progress& progress) {
          second += name_of(progress.phase) + ", ";
          stop.request_stop();
        };
        const auto outcome = workers.run({place("other"), Survey{}}, queued, stop.get_token());
        second += refusal(outcome);
      },
      stop.get_token());
  EXPECT_EQ(second, "Queued, cancelled");
  EXPECT_EQ(refusal(first), "cancelled");
}

}  // namespace
}  // namespace etcdop::backup
