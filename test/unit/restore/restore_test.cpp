// An initial member's launcher receiving a snapshot. The way from there to a serving cluster is in the end-to-end
// tests.

#include "launcher/restore.h"

#include <gtest/gtest.h>

#include <csignal>

#include "pki/encoding.h"
#include "protocol/restore_channel.h"
#include "unit/server/server.h"

namespace etcdop::launcher {
namespace {

namespace fs = std::filesystem;

TEST(Restore, TakesOnlyTheSnapshotThatItsConfigName) {
  std::signal(SIGPIPE, SIG_IGN);
  std::string folder = fs::temp_directory_path() / "etcd-restore-test-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const std::string message = install_restore_tools(etcd::program_of("3.5.16", "etcdutl"), folder + "/tools").value();
  const std::string fingerprint = message.substr(protocol::kFingerprintPrefix.size());
  const std::string snapshot(3 << 20, 's');
  const std::string sha256 = pki::sha256_hex(snapshot);
  const etcd::Port port;
  {
    const Restore restore({{sha256, 1000},
                           "m=http://m:2380",
                           "m",
                           "http://m:2380",
                           "token",
                           folder + "/tools",
                           folder + "/staging",
                           port.number()});
    const auto offer = [&](const std::string& expected, const std::string& offered) {
      EXPECT_TRUE(etcd::eventually([&] { return restore.progress().listening; }));
      return protocol::RestoreChannel::offer("127.0.0.1", port.number(), expected, offered);
    };
    const auto comes_to = [&](const std::string& problem) {
      return etcd::eventually([&] { return restore.progress().problem.contains(problem); });
    };
    EXPECT_TRUE(failed_with(offer(sha256, sha256), Code::Unauthenticated));
    EXPECT_TRUE(failed_with(offer(fingerprint, "another"), Code::NotReady));

    EXPECT_TRUE(offer(fingerprint, sha256)->send("half of it"));
    EXPECT_TRUE(comes_to("the connection broke"));

    auto other_bytes = offer(fingerprint, sha256).value();
    EXPECT_TRUE(other_bytes.send(snapshot + "!"));
    EXPECT_FALSE(other_bytes.finish());
    EXPECT_TRUE(comes_to("not the bytes that were verified"));

    // They are taken, and then found to be no database.
    auto right_bytes = offer(fingerprint, sha256).value();
    EXPECT_TRUE(right_bytes.send(snapshot));
    EXPECT_TRUE(right_bytes.finish());
    EXPECT_TRUE(comes_to("unpacking the snapshot: the file ends too early")) << restore.progress().problem;
    EXPECT_FALSE(restore.progress().unpacked);
  }
  EXPECT_FALSE(fs::exists(folder + "/staging"));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace etcdop::launcher
