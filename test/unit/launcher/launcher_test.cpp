// The real launcher in front of a real etcd, on loopback, with a folder in place of the pod's volumes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <thread>

#include "api/releases.h"
#include "base/process.h"
#include "base/text.h"
#include "etcd/client.h"
#include "kube/client.h"
#include "launcher/diagnosis.h"
#include "launcher/hosts.h"
#include "pki/signature.h"
#include "unit/server/server.h"

namespace etcdop::launcher {
namespace {

namespace fs = std::filesystem;
using etcd::eventually;
using testing::HasSubstr;
using State = protocol::LauncherStatus::State;

class Launcher : public testing::Test {
 protected:
  Launcher() {
    for (const char* folder : {protocol::kLauncherFolder, protocol::kLauncherConfigFolder, protocol::kVolumePath})
      fs::create_directories(in_pod(folder));
    EXPECT_TRUE(HostsFile(in_pod(protocol::kLauncherFolder) / "hosts").reset("127.0.0.1 localhost\n"));
  }
  ~Launcher() override {
    stop();
    fs::remove_all(root_);
  }

  void start(const std::string& member = "a", const std::string& variable = "UNUSED=") {
    const std::string client_url = "http://127.0.0.1:" + std::to_string(client_port_.number());
    process_.emplace(
        Process::start({"env", variable, "LAUNCHER_ROOT=" + root_, "LAUNCHER_PORT=" + std::to_string(port_.number()),
                        "LAUNCHER_PROGRAM=" + protocol::encode(command), LAUNCHER_PROGRAM, "run",
                        stand_in.value_or(etcd::program_of(in_image, "etcd")), "--name=" + member,
                        "--data-dir=" + data().native(), "--initial-cluster-token=t",
                        "--initial-advertise-peer-urls=" + peer_url(), "--listen-peer-urls=" + peer_url(),
                        "--listen-client-urls=" + client_url, "--advertise-client-urls=" + client_url},
                       {})
            .value());
    draining_ = std::jthread([this] { output = process_->channel().read_all().value_or(""); });
  }

  void stop() {
    if (!process_) return;
    process_->signal(SIGTERM);
    EXPECT_EQ(process_->wait(), 0);
    draining_ = {};
    process_.reset();
  }

  protocol::LauncherStatus await(const std::function<bool(const protocol::LauncherStatus&)>& holds) const {
    Result<protocol::LauncherStatus> launcher_status;
    EXPECT_TRUE(eventually([&] {
      launcher_status = kube::http_get("127.0.0.1", port_.number(), protocol::kStatusPath, 5s)
                            .and_then(protocol::decode_launcher_status);
      return launcher_status && holds(*launcher_status);
    })) << (launcher_status ? protocol::encode(*launcher_status) : launcher_status.error().message);
    return launcher_status.value_or(protocol::LauncherStatus{});
  }
  protocol::LauncherStatus await(State state) const {
    return await([&](const protocol::LauncherStatus& launcher_status) { return launcher_status.state == state; });
  }

  std::string start_token(const std::string& other_initial_members = "") const {
    std::string nonce =
        await([](const protocol::LauncherStatus& launcher_status) { return !launcher_status.nonce.empty(); }).nonce;
    order({.start_token = protocol::StartToken{protocol::StartToken::Kind::Bootstrap, nonce,
                                               "a=" + peer_url() + other_initial_members}});
    return nonce;
  }
  void order(const protocol::LauncherConfig& config) const {
    EXPECT_TRUE(replace_file(in_pod(protocol::kLauncherConfigFolder) / "orders", protocol::encode(config)));
  }

  [[nodiscard]] bool takes_post(const std::string& body) const {
    return kube::http_post("127.0.0.1", port_.number(), protocol::kConfigPath, body, 5s).has_value();
  }

  void bootstrap_and_write() {
    start();
    start_token();
    await(&protocol::LauncherStatus::serving);
    // Old releases take no write until they have agreed on the cluster's version, just after the first election.
    ASSERT_TRUE(eventually([&] { return client().versions().value_or(etcd::Versions{}).cluster.starts_with("3."); }));
    const auto written = client().put("key", "value");
    ASSERT_TRUE(written) << in_image << ": " << written.error().message;
  }

  [[nodiscard]] etcd::Client client() const { return etcd::Pool().client({"127.0.0.1", client_port_.number()}, 30s); }
  [[nodiscard]] bool is_ready() const {
    return kube::http_get("127.0.0.1", port_.number(), protocol::kReadyPath, 5s).has_value();
  }
  [[nodiscard]] fs::path in_pod(const char* path) const { return root_ + path; }
  [[nodiscard]] fs::path data() const { return in_pod(protocol::kVolumePath) / "data"; }
  [[nodiscard]] std::string peer_url() const { return "http://127.0.0.1:" + std::to_string(peer_port_.number()); }

  protocol::EtcdCommand command{"etcd:test", api::default_version()};
  std::string in_image = command.version.text();
  std::optional<std::string> stand_in;  // for etcd
  std::string output;                   // once it has stopped

 private:
  std::string root_ = testing::TempDir() + "launcher-" + std::to_string(getpid());
  etcd::Port port_;
  etcd::Port client_port_;
  etcd::Port peer_port_;
  std::optional<Process> process_;
  std::jthread draining_;
};

TEST_F(Launcher, RestartsOnItsDataWithNoConfigButNeverReusesAStartToken) {
  bootstrap_and_write();
  stop();
  const std::string old_config = read_file(in_pod(protocol::kLauncherConfigFolder) / "orders").value();
  fs::remove(in_pod(protocol::kLauncherConfigFolder) / "orders");
  // The volume's one format, as the first release wrote it.
  ASSERT_TRUE(replace_file(in_pod(protocol::kVolumePath) / "member.json", R"({"member":"a","token":"t","version":1})"));
  start();
  await(&protocol::LauncherStatus::serving);
  EXPECT_EQ(client().range({"key"})->items.at(0).value, "value");

  stop();
  fs::remove_all(data());
  ASSERT_TRUE(replace_file(in_pod(protocol::kLauncherConfigFolder) / "orders", old_config));
  start();
  // Its first status comes after it has read its launcher config.
  const protocol::LauncherStatus launcher_status =
      await([](const protocol::LauncherStatus& /*first*/) { return true; });
  EXPECT_EQ(launcher_status.state, State::Empty);
  EXPECT_THAT(old_config, testing::Not(HasSubstr(launcher_status.nonce)));
  EXPECT_FALSE(fs::exists(data()));
}

TEST_F(Launcher, EndsAnEtcdThatLingersButOnlyOnceItHasClosedItsData) {
  bootstrap_and_write();
  stop();
  stand_in = in_pod("/lingering");
  const std::string script = std::format(R"(#!/bin/sh
[ "$1" != --version ] || exec echo "etcd Version: {0}"
exec 3<{1}/member/snap/db
trap 'sleep 0.3; echo "all is written"; exec sleep 60 3<&-' TERM
touch {2}.runs
for _ in $(seq 600); do sleep 0.1; done
)",
                                         in_image, data().native(), *stand_in);
  ASSERT_TRUE(replace_file(*stand_in, script, 0755));
  start();
  ASSERT_TRUE(eventually([&] { return fs::exists(*stand_in + ".runs"); }));
  stop();
  EXPECT_THAT(output, HasSubstr("all is written"));
  EXPECT_THAT(output, HasSubstr("etcd has closed its data"));
}

TEST_F(Launcher, TakesAPostedStartTokenOnlyFromItsOperatorAndOnlyOnce) {
  using protocol::LauncherStatus;
  const pki::Signer ours;
  start("a", std::string(protocol::kSignerVariable) + "=" + ours.public_key());
  const std::string nonce = await([](const LauncherStatus& status) { return !status.nonce.empty(); }).nonce;
  const Time sent = wall_time();
  const auto config_for = [&](const std::string& any) {
    return protocol::encode(protocol::LauncherConfig{
        .start_token = protocol::StartToken{protocol::StartToken::Kind::Bootstrap, any, "a=" + peer_url()},
        .sent = sent});
  };
  EXPECT_FALSE(takes_post(config_for(nonce)));
  EXPECT_FALSE(takes_post(pki::Signer().sign(config_for(nonce))));
  EXPECT_FALSE(takes_post(ours.sign(config_for(nonce)) + " "));
  EXPECT_FALSE(takes_post(ours.sign(config_for("another launcher's"))));
  EXPECT_FALSE(takes_post(ours.sign(protocol::encode(protocol::LauncherConfig{.sent = sent}))));
  EXPECT_FALSE(fs::exists(data()));

  // The kubelet is behind, with a config that would have etcd restart.
  ASSERT_TRUE(takes_post(ours.sign(config_for(nonce))));
  order({.tls = {.start_id = "earlier"}, .sent = sent - 1s});
  const LauncherStatus steady = await([](const LauncherStatus& status) { return status.serving && status.steady; });
  EXPECT_EQ(steady.config_hash, stable_hash(config_for(nonce)));
  EXPECT_EQ(steady.start_id, "");
  EXPECT_FALSE(takes_post(ours.sign(config_for(nonce))));
  order({.tls = {.start_id = "later"}, .sent = sent + 1s});
  await([](const LauncherStatus& status) { return status.serving && status.start_id == "later"; });
}

TEST_F(Launcher, SaysThatEtcdHasAnAlarmAndStaysReady) {
  start("a", "ETCD_QUOTA_BACKEND_BYTES=1000000");
  start_token();
  EXPECT_EQ(await(&protocol::LauncherStatus::serving).unhealthy, false);
  ASSERT_TRUE(eventually([&] { return failed_with(client().put("key", std::string(300'000, 'x')), Code::NotReady); }));
  await([](const protocol::LauncherStatus& status) {
    return status.unhealthy == true && status.db_size_in_use > 500'000;
  });
  EXPECT_TRUE(is_ready());
}

// The sample is a volume that the launcher of release 0.10 has made, with etcd 3.5.16.
TEST_F(Launcher, OpensAVolumeOfTheFirstRelease) {
  ASSERT_TRUE(
      output_of({"tar", "-xzf", "test/unit/launcher/samples/volume-0.10.tar.gz", "-C", in_pod(protocol::kVolumePath)}));
  in_image = "3.5.16";
  command.version = {5, 16};
  start();
  await(&protocol::LauncherStatus::serving);
  const etcd::Page page = client().range(etcd::KeyRange::all()).value();
  ASSERT_EQ(page.items.size(), 2);
  EXPECT_EQ(page.items[0].value + " " + page.items[1].value, "three two");
  EXPECT_EQ(client().lease_lifetime(page.items[1].lease).value(), 1h);
  EXPECT_EQ(client().range({"first"}, {.revision = 2})->items.at(0).value, "one");
}

TEST_F(Launcher, KeepsTrafficFromAnotherClusterAndItsHandsOffAnotherMembersData) {
  bootstrap_and_write();
  order({.cluster_id = client().status()->cluster_id + 1});
  EXPECT_FALSE(await(State::Foreign).serving);

  stop();
  start("b");
  EXPECT_EQ(await(State::Foreign).nonce, "");
  EXPECT_TRUE(fs::exists(data() / "member/snap/db"));
}

TEST_F(Launcher, StartsNoEtcdThatWouldSkipOrUndoAMinorOfAnInheritedVolume) {
  const auto use = [&](const api::Version& version) {
    command.version = version;
    in_image = version.text();
  };
  use({3, 15});
  bootstrap_and_write();
  ASSERT_TRUE(eventually([&] { return client().versions().value_or(etcd::Versions{}).cluster == "3.3.0"; }));
  order({.inherited = true});
  for (const api::Version& version : {api::Version{2, 17}, api::Version{5, 37}}) {
    stop();
    use(version);
    start();
    EXPECT_EQ(await(State::Unusable).data_minor, 3);
  }
  stop();
  use({4, 23});
  start();
  await(&protocol::LauncherStatus::serving);
  EXPECT_EQ(client().range({"key"})->items.at(0).value, "value");
}

TEST_F(Launcher, TellsDamagedDataFromABadSetting) {
  bootstrap_and_write();
  stop();
  start("a", "ETCD_HEARTBEAT_INTERVAL=5000");
  EXPECT_THAT(await(State::Crashing).problem, HasSubstr("heartbeat"));
  EXPECT_GT(await(State::Crashing).data_minor, 0);

  stop();
  ASSERT_TRUE(replace_file(data() / "member/snap/db", std::string(32768, 'x')));
  start();
  EXPECT_THAT(await(State::Damaged).problem, HasSubstr("invalid database"));
}

TEST_F(Launcher, SeesWhyEtcdExitsWhereverAndHoweverItLogs) {
  bootstrap_and_write();
  stop();
  ASSERT_TRUE(replace_file(data() / "member/snap/db", std::string(32768, 'x')));
  for (const std::string& setting :
       {"ETCD_LOG_OUTPUTS=" + (data() / "../log").native(), std::string("ETCD_LOG_FORMAT=console")}) {
    start("a", setting);
    EXPECT_THAT(await(State::Damaged).problem, HasSubstr("invalid database")) << setting;
    stop();
  }
  EXPECT_THAT(read_file(data() / "../log").value(), HasSubstr("invalid database"));
}

TEST_F(Launcher, TakesAnEmptyLogForDamageInEveryRelease) {
  for (const std::string& version : etcd::all_versions()) {
    command.version = api::version_in(in_image = version);
    fs::remove_all(data());
    bootstrap_and_write();
    stop();
    fs::resize_file(data() / "member/wal/0000000000000000-0000000000000000.wal", 0);
    start();
    EXPECT_EQ(await(State::Damaged).problem, "its write-ahead log is empty") << version;
    stop();
  }
}

TEST_F(Launcher, IsNotReadyWhileEtcdDefragments) {
  bootstrap_and_write();
  for (int count = 0; count < 64; ++count) ASSERT_TRUE(client().put("ballast", std::string(1 << 20, 'x')));
  // A defragmentation cannot end while a snapshot is being read.
  std::promise<void> reading;
  std::promise<void> release;
  const std::jthread reader([&] {
    std::ignore = client().snapshot(
        [&](std::string_view) -> Result<> {
          reading.set_value();
          release.get_future().wait();
          return fail(Code::Internal, "that is enough");
        },
        2min);
  });
  reading.get_future().wait();
  EXPECT_TRUE(is_ready());
  const std::jthread defragmenter([&] { std::ignore = client().defragment(); });
  EXPECT_TRUE(await(&protocol::LauncherStatus::defragmenting).serving);
  EXPECT_FALSE(is_ready());
  release.set_value();
  EXPECT_TRUE(eventually([&] { return is_ready(); }));
}

TEST_F(Launcher, HandsBackAStartTokenThatCameToNothing) {
  start("a", "ETCD_HEARTBEAT_INTERVAL=5000");
  const std::string nonce = start_token();
  const protocol::LauncherStatus launcher_status =
      await([&](const protocol::LauncherStatus& next) { return next.returned_nonce == nonce && !next.nonce.empty(); });
  EXPECT_EQ(launcher_status.state, State::Empty);
  EXPECT_NE(launcher_status.nonce, nonce);
}

TEST_F(Launcher, NamesTheVotersWhileThereIsNoLeader) {
  const etcd::Port absent;
  start();
  start_token(",b=http://127.0.0.1:" + std::to_string(absent.number()));
  const protocol::LauncherStatus launcher_status =
      await([](const protocol::LauncherStatus& latest) { return !latest.voters.empty(); });
  EXPECT_THAT(launcher_status.voters, testing::UnorderedElementsAre("a", "b"));
  EXPECT_FALSE(launcher_status.serving);
}

TEST_F(Launcher, RefusesAnImageOfAnotherVersion) {
  command.version = {4, 23};
  start();
  EXPECT_EQ(await(State::Unusable).problem, "image etcd:test reports " + in_image + ", not 3.4.23");
}

TEST_F(Launcher, AddressesLapse) {
  const fs::path path = in_pod(protocol::kLauncherFolder) / "hosts";
  HostsFile hosts(path);
  const protocol::LauncherConfig config{.addresses = {{"a.db.ns.svc", "fd00::1"}}, .addresses_until = Time(45s)};
  ASSERT_TRUE(hosts.follow(config, Time(0s)));
  EXPECT_THAT(*read_file(path), testing::EndsWith("\nfd00::1 a.db.ns.svc\n"));
  ASSERT_TRUE(hosts.follow(config, Time(45s)));
  EXPECT_THAT(*read_file(path), testing::AllOf(HasSubstr("localhost"), testing::Not(HasSubstr("fd00"))));
}

TEST(Diagnosis, NamesARemovalWhichEtcdLogsAsAMereWarning) {
  Diagnosis diagnosis;
  diagnosis.read(
      R"({"level":"warn","msg":"server error","error":"the member has been permanently removed from the cluster"})"
      "\n"
      R"({"level":"info","msg":"stopped remote peer"})"
      "\n");
  EXPECT_FALSE(diagnosis.blames_data());
  EXPECT_EQ(diagnosis.summary(), "server error: the member has been permanently removed from the cluster");
}

TEST(Diagnosis, AFullDiskIsNotDamage) {
  Diagnosis diagnosis;
  diagnosis.read(
      "2020-01-01 00:00:00.0 C | mvcc/backend: cannot commit tx (no space left on device)\nbbolt.(*Tx).Commit\n");
  EXPECT_FALSE(diagnosis.blames_data());
  EXPECT_EQ(diagnosis.summary(), "mvcc/backend: cannot commit tx (no space left on device)");
}

TEST_F(Launcher, KeepsTheLogShortAndRestartsOnWhatIsLeftWithANewQuota) {
  constexpr std::int64_t kQuota = 512 << 20;
  const protocol::LauncherConfig config{.space = {.quota = kQuota, .snapshot_count = 10, .most_wal_files = 1},
                                        .restart_for_quota = true};
  bootstrap_and_write();
  order(config);
  await([](const protocol::LauncherStatus& status) { return status.quota == kQuota && status.serving; });
  for (int index = 0; index < 160; ++index) ASSERT_TRUE(client().put("large", std::string(1 << 20, 'x')));
  const auto count_log_files = [&] {
    return std::ranges::count(fs::directory_iterator(data() / "member" / "wal"), ".wal",
                              [](const fs::directory_entry& file) { return file.path().extension(); });
  };
  EXPECT_TRUE(eventually([&] { return count_log_files() == 1; }));
  stop();
  start();
  await(&protocol::LauncherStatus::serving);
  EXPECT_EQ(client().range({"large"})->items.at(0).version, 160);
}

TEST_F(Launcher, HandsBackAStartTokenThatAKilledLauncherHadNotUsed) {
  ASSERT_TRUE(replace_file(in_pod(protocol::kVolumePath) / "first-start.json", R"({"nonce":"old","version":1})"));
  start();
  EXPECT_EQ(await(State::Empty).returned_nonce, "old");
}

}  // namespace
}  // namespace etcdop::launcher
