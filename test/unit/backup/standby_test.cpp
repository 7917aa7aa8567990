// A standby's database, and the worker that writes to it. All against real etcd.

#include "datadir/standby.h"

#include <format>

#include "backup/worker/standby/stored_source.h"
#include "datadir/accounts.h"
#include "datadir/protobuf.h"
#include "e2e/harness/workload.h"
#include "launcher/standby.h"
#include "unit/backup/continuous.h"

namespace etcdop::backup {
namespace {

using e2e::items_of;
using e2e::must;
using testing::ElementsAre;

const etcd::Login kOperator{"root", "the operator's"};

etcd::Client signed_in(const etcd::Server& server, const etcd::Login& login) {
  etcd::Target target = server.target();
  target.login = login;
  const etcd::Client client = etcd::Pool().client(target, 30s);
  e2e::eventually("etcd serves", [&] { return client.health().has_value(); });
  return client;
}

class Standby : public Continuous {
 protected:
  struct Pair {
    explicit Pair(const std::string& version = api::default_version().text(), const std::string& older = "")
        : source(older.empty() ? version : older), original(source.turn_auth_on()), standby(version) {
      must(original.add_user({"keeper", kOperator.password}));
      must(original.put("seeded", "x"));
      const e2e::TemporaryFolder folder;
      e2e::run(std::format(
          "{0} --endpoints 127.0.0.1:{1} --user root:sesame snapshot save {2} && {3} snapshot restore {2} --data-dir "
          "{4} --name first --initial-cluster first={5} --initial-advertise-peer-urls {5}",
          etcd::program_of(version, "etcdctl"), source.server.target().port, folder / "db",
          etcd::program_of(version, "etcdutl"), standby.data().string(), standby.peer_url()));
      auto database = must(datadir::Database::open(standby.data()));
      const std::string keeper = must(database.read("authUsers"))["keeper"];
      must(datadir::make_standby(database, datadir::bytes_field(keeper, 2)));
      standby.add_flag("--max-txn-ops=100000");
      standby.start();
      const etcd::Status status = must(original.status());
      job = {.standby = copy().target(), .line = {status.cluster_id}, .seed_revision = status.revision, .drains = true};
    }
    [[nodiscard]] etcd::Client copy() const { return signed_in(standby, kOperator); }

    Etcd source;
    etcd::Client original;
    etcd::Server standby;
    Mirror job;
  };

  [[nodiscard]] Task backup_task(const Pair& pair) const { return {location, Backup{{pair.original.target()}}}; }
  Result<Outcome> drain(const Pair& pair) { return run({location, pair.job}); }
};

TEST_F(Standby, HasItsSourcesKeysUsersAndLeasesOnceItIsPromoted) {
  std::vector<std::pair<std::string, std::string>> releases{{api::default_version().text(), "3.4.23"}};
  for (const std::string& version : etcd::supported_versions()) releases.emplace_back(version, version);
  for (const auto& [version, of_source] : releases) {
    SCOPED_TRACE(of_source);
    Pair pair(version, of_source);
    pair.job.source = {pair.original.target()};
    e2e::Workload(pair.original, 7).run(100);
    must(pair.original.add_user({"late", "comer"}));
    const etcd::LeaseId unused = must(pair.original.grant_lease(2h));
    e2e::eventually("the short leases have ended", [&] { return !e2e::has_short_lease(pair.original); });
    const std::int64_t revision = must(drain(pair)).revision;
    EXPECT_EQ(revision, must(pair.original.status()).revision);
    EXPECT_TRUE(items_of(pair.copy()) == items_of(pair.original));
    EXPECT_EQ(must(pair.copy().lease_lifetime(unused)), datadir::standby_lifetime(2h));
    EXPECT_FALSE(must(pair.copy().accepts({"root", "sesame"})));
    const etcd::Client reader = signed_in(pair.standby, {datadir::kReaderUser, kOperator.password});
    EXPECT_TRUE(reader.range({"seeded"}));
    EXPECT_TRUE(failed_with(reader.put("key", "x"), Code::Forbidden));

    pair.standby.stop();
    const protocol::Promotion promotion{must(launcher::stop_point_of(pair.standby.data())), 1'000'000};
    EXPECT_EQ(promotion.from.revision, revision);
    protocol::Promotion of_other_data = promotion;
    ++of_other_data.from.hash;
    EXPECT_TRUE(failed_with(launcher::leave_standby(pair.standby.data(), of_other_data), Code::Corrupt));
    EXPECT_TRUE(failed_with(launcher::leave_standby(pair.standby.data(), std::nullopt), Code::Corrupt));
    for (int start = 0; start < 2; ++start) must(launcher::leave_standby(pair.standby.data(), promotion));
    pair.standby.start();
    EXPECT_TRUE(items_of(pair.copy()) == items_of(pair.original));
    EXPECT_THAT(must(pair.copy().users()), ElementsAre("keeper", "late", "root"));
    EXPECT_TRUE(must(pair.copy().accepts({"late", "comer"})));
    EXPECT_EQ(must(pair.copy().lease_lifetime(unused)), 2h);
    EXPECT_THAT(must(pair.copy().leases()), testing::UnorderedElementsAreArray(must(pair.original.leases())));
    EXPECT_TRUE(failed_with(pair.copy().range({"seeded"}, {.revision = revision}), Code::Expired));
    EXPECT_EQ(must(pair.copy().put("key", "x")), 1'000'001);
  }
}

TEST_F(Standby, GoesOnFromWhereItIsAndNoticesAWriteOfAnothers) {
  const Pair pair;
  const Follower follower(backup_task(pair));
  follower.catch_up();
  for (int round = 0; round < 2; ++round) {
    must(pair.original.put("round", std::to_string(round)));
    follower.catch_up();
    must(drain(pair));
    EXPECT_TRUE(items_of(pair.copy()) == items_of(pair.original));
  }
  must(pair.copy().put("key", "an intruder's"));
  must(pair.original.put("key", "the source's"));
  follower.catch_up();
  EXPECT_TRUE(failed_with(drain(pair), Code::Corrupt));
}

TEST_F(Standby, NeverPassesOverAMissingSegment) {
  const Pair pair;
  {
    const Follower follower(backup_task(pair));
    follower.catch_up();
    for (const char* key : {"a", "b", "c"}) follower.wait_for(must(pair.original.put(key, "x")));
  }
  const std::vector<std::string> stored = segments();
  std::filesystem::remove(folder / "b/" + stored.at(stored.size() - 2));
  const Result<Outcome> drained = drain(pair);
  EXPECT_FALSE(drained) << "it claims revision " << drained->revision;
  EXPECT_THAT(must(pair.copy().range({"c"})).items, testing::IsEmpty());
}

TEST_F(Standby, NeedsANewSeedOnceItsSourceHasCompacted) {
  Pair pair;
  pair.job.source = {pair.original.target()};
  for (const char* key : {"a", "b", "c"}) must(pair.original.compact(must(pair.original.put(key, "x"))));
  EXPECT_TRUE(failed_with(drain(pair), Code::Expired));
}

TEST(StandbySource, IsSurveyedWithinAMinuteAlsoAfterItsStoreHasStalled) {
  EXPECT_EQ(rest_after_survey(20ms), 5s);
  EXPECT_EQ(rest_after_survey(2s), 20s);
  EXPECT_EQ(rest_after_survey(31s), 1min);
}

TEST(StandbyAccounts, TheSampleOfVersionOneOpensWhole) {
  using std::string_literals::operator""s;
  const std::string sample =
      "\x08\x01\x12\x16\x0a\x04"
      "auth\x12\x0b"
      "authEnabled\x1a\x01\x01\x12\x15\x0a\x09"
      "authUsers\x12\x03"
      "ada\x1a\x03\x0a\x01\x00"s;
  const datadir::Accounts accounts = must(datadir::Accounts::decode(sample));
  EXPECT_EQ(accounts.buckets.at("authUsers").at("ada"), "\x0a\x01\x00"s);
  EXPECT_EQ(accounts.state(), "on-0");
  EXPECT_EQ(accounts.encode(), sample);
  EXPECT_TRUE(failed_with(datadir::Accounts::decode("\x08\x02"), Code::Unsupported));
}

}  // namespace
}  // namespace etcdop::backup
