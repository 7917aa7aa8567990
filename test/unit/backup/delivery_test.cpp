// From the store to a founder's data directory: the real worker, the launcher's own code and etcdutl.

#include <csignal>

#include "launcher/restore.h"
#include "launcher/restore_channel.h"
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

  const std::string etcdutl = std::string(std::getenv("ETCD_OPERATOR_ETCD_DIR")) + "/3.5.16/etcdutl";
  const std::string fingerprint =
      e2e::must(launcher::install_restore_tools(etcdutl, folder / "tools")).substr(launcher::kFingerprintPrefix.size());
  const etcd::Port port;
  const launcher::Restore founder({{sha256, 1000},
                                   "m=http://m:2380",
                                   "m",
                                   "http://m:2380",
                                   "token",
                                   folder / "tools",
                                   folder / "staging",
                                   port.number()});
  const auto deliver = [&](const std::string& name) {
    return run({.kind = Task::Kind::Deliver,
                .location = place(name),
                .sha256 = sha256,
                .receivers = {{"m", "127.0.0.1", port.number(), fingerprint}}});
  };

  // By this code a recovery knows to look for another source.
  e2e::eventually("the founder listens", [&] { return founder.progress().listening; });
  EXPECT_TRUE(failed_with(deliver("replaced"), Code::Corrupt));

  e2e::eventually("the founder listens again",
                  [&] { return !founder.progress().problem.empty() && founder.progress().listening; });
  e2e::must(deliver("verified"));
  e2e::eventually("it is unpacked", [&] { return founder.progress().unpacked; });
  e2e::must(founder.move_to(folder / "data"));
  const std::string database = e2e::must(read_file(folder / "data/member/snap/db"));
  EXPECT_TRUE(database.contains("in the verified snapshot"));
  EXPECT_FALSE(database.contains("in another snapshot"));
  EXPECT_TRUE(std::filesystem::is_empty(folder / "staging"));
}

}  // namespace
}  // namespace etcdop::backup
