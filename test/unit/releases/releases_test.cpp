// The table of releases against the releases themselves, and the steps between them against real etcd.

#include "api/releases.h"

#include <gmock/gmock.h>

#include <deque>
#include <format>

#include "base/text.h"
#include "controller/cluster/tasks.h"
#include "e2e/harness/command.h"
#include "e2e/harness/wait.h"
#include "plan/resources/resources.h"
#include "unit/server/server.h"

namespace etcdop::controller {
namespace {

using e2e::eventually;
using e2e::must;
using testing::HasSubstr;

etcd::Client client_of(const etcd::Server& server, std::optional<etcd::Login> login = {}) {
  etcd::Target target = server.target();
  target.login = std::move(login);
  return etcd::Pool().client(target, 30s);
}

void wait_for_minor(const etcd::Server& server, int minor) {
  eventually(
      "the cluster is at " + api::minor_text(minor),
      [&] {
        return api::version_in(must(client_of(server).versions()).cluster).minor == minor && client_of(server).health();
      },
      1min);
}

std::string newest(int minor) { return api::release_of(minor)->newest().text(); }

std::string curl(const etcd::Server& server, const std::string& path) {
  return e2e::run(std::format("curl -fsS --noproxy '*' http://127.0.0.1:{}{}", server.target().port, path));
}

TEST(Releases, EachTakesTheFlagsThatItIsGiven) {
  for (const std::string& version : etcd::all_versions()) {
    const protocol::EtcdCommand command =
        plan::etcd_command_for({.tls = {{"peer"}}}, {.version = api::version_in(version)});
    EXPECT_THAT(e2e::run(join({etcd::program_of(version, "etcd"), join(command.flags, " "), "--version"}, " ")),
                HasSubstr(version));
  }
}

TEST(Releases, TheTableKnowsWhichSettingsEachHas) {
  std::vector<std::string> all;
  for (const api::Release& release : api::releases())
    for (const std::string_view list : {release.adds_settings, release.drops_settings})
      all.append_range(split(list, ' '));
  std::erase(all, "");
  for (const std::string& version : etcd::supported_versions()) {
    const std::string etcd = etcd::program_of(version, "etcd");
    const std::string documented = e2e::run(
        etcd + " --help 2>&1 | grep -oE '^ +--[a-z0-9-]+' | tr -d ' ' | cut -c3- | grep -vx version | sort -u");
    EXPECT_THAT(all, testing::IsSupersetOf(split(documented, '\n'))) << version;
    const std::string unknown =
        e2e::run(std::format(
            "for name in {}; do {} --$name=1 --no-such-flag 2>&1 | grep -m1 -o \"not defined: -$name$\" || true; done",
            join(all, " "), etcd)) +
        "\n";
    for (const std::string& flag : all) {
      const std::string variable = api::variables_for(flag)[flag.starts_with("experimental-") ? 1 : 0];
      EXPECT_EQ(api::why_ignored(api::version_in(version), variable).empty(), !unknown.contains(": -" + flag + "\n"))
          << version << " " << flag;
    }
  }
}

// /health of 3.3 leaves an entry in the log that 3.6 cannot replay, and an idle cluster keeps it for years.
TEST(MinorChange, AFlushLetsTheNextMinorStartOnAnIdleCluster) {
  for (const bool flushed : {false, true}) {
    etcd::Server server("3.3.15");
    server.add_flag("--snapshot-count=2000");
    server.start();
    wait_for_minor(server, 3);
    curl(server, "/health");
    const std::int64_t revision = must(client_of(server).put("key", "kept"));
    for (const std::string& version : {std::string("3.4.23"), newest(5)}) {
      server.restart_as(version);
      wait_for_minor(server, api::version_in(version).minor);
    }
    if (flushed) must(flush_logs(etcd::Pool(), {{"first", server.target()}}, {}));
    server.restart_as(newest(6));
    if (!flushed) {
      eventually("it crashes", [&] { return server.log().contains("disallowed v2 WAL"); }, 1min);
      continue;
    }
    wait_for_minor(server, 6);
    EXPECT_EQ(must(client_of(server).range({"key"})).revision, revision);
  }
}

TEST(MinorChange, FindsKeysInTheV2Store) {
  etcd::Server server("3.3.15");
  server.start();
  wait_for_minor(server, 3);
  const auto finding = [&] { return must(find_v2_keys(etcd::Pool(), {{"first", server.target()}})); };
  EXPECT_EQ(finding(), "");
  curl(server, "/v2/keys/old -X PUT -d value=1");
  EXPECT_THAT(finding(), HasSubstr("v2 store"));
  curl(server, "/v2/keys/old -X DELETE");
  EXPECT_EQ(finding(), "");
  // More than the client takes in one answer.
  for (int key = 0; key < 50; ++key)
    curl(server, std::format("/v2/keys/{} -X PUT -d value={}", key, std::string(100'000, 'v')));
  EXPECT_THAT(finding(), HasSubstr("v2 store"));
}

TEST(MinorChange, FindsAPasswordThatAnOlderMemberHasStoredAsEmpty) {
  std::deque<etcd::Server> servers;
  servers.emplace_back("3.4.23", "older");
  servers.emplace_back(newest(5), "newer");
  const std::string initial_cluster = "older=" + servers[0].peer_url() + ",newer=" + servers[1].peer_url();
  for (etcd::Server& server : servers) {
    server.add_flag("--initial-cluster=" + initial_cluster);
    server.start();
  }
  for (const etcd::Server& server : servers) wait_for_minor(server, 4);
  const etcd::Login root{"root", "sesame"};
  const etcd::Client older = client_of(servers[0], root);
  const etcd::Client newer = client_of(servers[1], root);
  must(older.add_user(root));
  must(older.add_role("root"));
  must(older.grant_role("root", "root"));
  must(newer.add_user({"alice", "wonderland"}));
  must(older.enable_auth());
  servers[0].restart_as(newest(5));
  for (const etcd::Server& server : servers) wait_for_minor(server, 5);

  const NamedTargets members{{"older", older.target()}, {"newer", newer.target()}};
  EXPECT_EQ(must(check_logins(etcd::Pool(), members, {})), "user \"alice\" can log in with an empty password on older");
  must(newer.change_password({"alice", "wonderland"}));
  EXPECT_EQ(must(check_logins(etcd::Pool(), members, {})), "");
}

}  // namespace
}  // namespace etcdop::controller
