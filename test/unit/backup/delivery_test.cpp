// From the store to an initial member's data directory: the real worker, the launcher's own code and etcdutl.

#include <csignal>

#include "launcher/restore.h"
#include "protocol/restore_channel.h"
#include "unit/backup/fixture.h"

namespace etcdop::backup {
namespace {

TEST_F(Worker, DeliversOnlyTheSnapshotThatWasVerified) {
  std::signal(SIGPIPE, SIG_IGN);
  const Etcd etcd;
  etcd.fill(20, 500'000);
  e2e::must(etcd.client.put("key", "in the verified snapshot"));
  const std::string sha256 = e2e::must(run(backup_of(etcd, place("verified")))).sha256;
  e2e::must(etcd.client.put("key", "in another snapshot"));
  e2e::must(run(backup_of(etcd, place("replaced"))));

  const std::string etcdutl = etcd::program_of(api::default_version().text(), "etcdutl");
  const std::string fingerprint =
      e2e::must(launcher::install_restore_tools(etcdutl, folder / "tools")).substr(protocol::kFingerprintPrefix.size());
  const etcd::Port port;
  const launcher::Restore initial_member({{sha256, 1000},
                                          "m=http://m:2380",
                                          "m",
                                          "http://m:2380",
                                          "token",
                                          folder / "tools",
                                          folder / "staging",
                                          port.number()});
  const auto deliver = [&](const std::string& name) {
    return run({place(name), Deliver{sha256, {{"m", "127.0.0.1", port.number(), fingerprint}}}});
  };

  // By this code a recovery knows to look for another source.
  e2e::eventually("the initial member listens", [&] { return initial_member.progress().listening; });
  EXPECT_TRUE(failed_with(deliver("replaced"), Code::Corrupt));

  e2e::eventually("the initial member listens again",
                  [&] { return !initial_member.progress().problem.empty() && initial_member.progress().listening; });
  e2e::must(deliver("verified"));
  e2e::eventually("it is unpacked", [&] { return initial_member.progress().unpacked; });
  e2e::must(initial_member.move_to(folder / "data"));
  const std::string database = e2e::must(read_file(folder / "data/member/snap/db"));
  EXPECT_TRUE(database.contains("in the verified snapshot"));
  EXPECT_FALSE(database.contains("in another snapshot"));
  EXPECT_TRUE(std::filesystem::is_empty(folder / "staging"));
}

// A snapshot of the first release, restored into the second.
class Delivery : public Worker, public testing::WithParamInterface<std::pair<std::string, std::string>> {};

std::vector<std::pair<std::string, std::string>> restorable_pairs() {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& version : etcd::all_versions()) pairs.emplace_back(version, version);
  pairs.emplace_back("3.2.17", api::default_version().text());
  pairs.emplace_back("3.5.16", api::releases().back().newest().text());
  return pairs;
}
INSTANTIATE_TEST_SUITE_P(Etcd, Delivery, testing::ValuesIn(restorable_pairs()));

TEST_P(Delivery, GivesAClusterThatHasThePresentPasswordAnswersAnOldTokenAndHasNoAlarm) {
  using e2e::must;
  std::signal(SIGPIPE, SIG_IGN);
  const auto& [source, target] = GetParam();
  Etcd etcd(source, {"--quota-backend-bytes=1048576"});
  const etcd::Client client = etcd.turn_auth_on();
  const std::int64_t revision = must(client.put("key", "kept"));
  e2e::eventually("it is full", [&] { return !client.put("ballast", std::string(200'000, 'x')); });
  e2e::eventually("it has an alarm", [&] { return !must(client.alarms()).empty(); });
  Task backup = backup_of(etcd, place("snapshot"));
  job_of(backup).members = {client.target()};
  const Outcome stored = must(run(backup));
  // Its token now names a raft index that is far past that of a new cluster.
  for (int entry = 0; entry < 100; ++entry) must(client.alarms());
  must(client.check_login());
  etcd.server.kill();

  constexpr std::int64_t kFirst = 3'000'000'000'000;
  const std::string tools = api::release_of(*api::tools_for(api::version_in(target).minor))->newest().text();
  const std::string fingerprint =
      must(launcher::install_restore_tools(etcd::program_of(tools, "etcdutl"), folder / "tools"))
          .substr(protocol::kFingerprintPrefix.size());
  must(replace_file(folder / "password", "pr\u00e9sent\r\n"));
  must(launcher::install_root_password(sibling_program(kWorkerProgram), folder / "password", folder / "tools"));
  const etcd::Port port;
  const std::string peer_url = etcd.server.peer_url();
  const launcher::Restore initial_member({{stored.sha256, kFirst - must(inspect(place("snapshot"))).revision, kFirst},
                                          "first=" + peer_url,
                                          "first",
                                          peer_url,
                                          "token",
                                          folder / "tools",
                                          folder / "staging",
                                          port.number()});
  e2e::eventually("the initial member listens", [&] { return initial_member.progress().listening; });
  must(run({place("snapshot"), Deliver{stored.sha256, {{"first", "127.0.0.1", port.number(), fingerprint}}}}));
  e2e::eventually("it is unpacked",
                  [&] { return initial_member.progress().unpacked || !initial_member.progress().problem.empty(); });
  ASSERT_EQ(initial_member.progress().problem, "");
  std::filesystem::remove_all(etcd.server.data());
  must(initial_member.move_to(etcd.server.data()));

  etcd.server.add_flag("--quota-backend-bytes=1073741824");
  // The second start is from what the first has written.
  for (int start = 0; start < 2; ++start) {
    etcd.server.restart_as(target);
    e2e::eventually("it serves", [&] { return client.health().has_value(); }, 1min);
    if (start == 0) {
      etcd::Target as_root = client.target();
      as_root.login = {"root", "pr\u00e9sent"};
      const etcd::Client root = etcd::Pool().client(as_root, 30s);
      EXPECT_FALSE(must(root.accepts(*client.target().login)));
      must(root.change_password(*client.target().login));
    }
    const etcd::KeyValue item = must(client.range({"key"})).items.at(0);
    EXPECT_EQ(std::tie(item.value, item.mod_revision), std::tuple("kept", revision));
    EXPECT_TRUE(must(client.alarms()).empty());
    EXPECT_EQ(must(client.put("new", "x")), kFirst + 1 + start);
    EXPECT_GT(must(client.status()).index, kFirst);
  }
}

}  // namespace
}  // namespace etcdop::backup
