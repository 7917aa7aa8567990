#include "etcd/client.h"

#include <gmock/gmock.h>

#include <thread>

#include "api/releases.h"
#include "base/text.h"
#include "pki/certificate.h"
#include "pki/encoding.h"
#include "unit/server/server.h"

namespace etcdop::etcd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Duration kTimeout = 30s;

template <typename T>
testing::AssertionResult works(const Result<T>& result) {
  return result ? testing::AssertionSuccess() : testing::AssertionFailure() << result.error().message;
}

template <typename T>
testing::AssertionResult fails(const Result<T>& result, Code code) {
  if (failed_with(result, code)) return testing::AssertionSuccess();
  if (result) return testing::AssertionFailure() << "it succeeded";
  return testing::AssertionFailure() << "code " << static_cast<int>(result.error().code) << ": "
                                     << result.error().message;
}

Result<> discard(std::string_view /*bytes*/) { return {}; }

class RealEtcd : public testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] static int minor() { return GetParam()[2] - '0'; }
  [[nodiscard]] Client client_of(const Target& target) const { return pool.client(target, kTimeout); }

  // A cluster takes no v3 calls until it has agreed on its version.
  [[nodiscard]] Client start(const Target& target) {
    server.start();
    const Client client = client_of(target);
    EXPECT_TRUE(eventually([&] { return client.health().has_value(); })) << works(client.health()).message();
    return client;
  }

  static void turn_auth_on(const Client& client, const Login& root) {
    ASSERT_TRUE(works(client.add_user(root)));
    ASSERT_TRUE(works(client.add_role("root")));
    ASSERT_TRUE(works(client.grant_role("root", "root")));
    ASSERT_TRUE(works(client.enable_auth()));
  }

  Pool pool;
  Server server{GetParam()};
};

TEST_P(RealEtcd, StoresStreamsAndReports) {
  const Client client = start(server.target());
  const std::string binary("\0\xff", 2);
  const LeaseId lease = client.grant_lease(600s, 42).value();
  const std::int64_t first = client.put("a/1", binary, lease).value();
  EXPECT_EQ(client.commit({Operation::put("a/2", "two"), Operation::put("b", "other")}).value(), first + 1);
  EXPECT_TRUE(fails(client.put("c", "", 7), Code::NotFound));

  const Page page = client.range(KeyRange::prefix("a/"), {.limit = 1}).value();
  EXPECT_THAT(page.items, ElementsAre(KeyValue{"a/1", binary, first, first, 1, 42}));
  EXPECT_TRUE(page.more);
  EXPECT_EQ(page.count, 2);
  EXPECT_EQ(client.erase({"b"}).value(), 1);
  EXPECT_EQ(client.range(KeyRange::all(), {.revision = first + 1})->items.size(), 3);

  const Status status = client.status().value();
  EXPECT_EQ(status.version, GetParam());
  EXPECT_EQ(status.leader, status.member_id);
  EXPECT_EQ(status.revision, first + 2);
  EXPECT_GT(status.term, 0);
  EXPECT_GT(status.index, status.term);
  EXPECT_GT(status.db_size, 0);
  const Membership membership = client.members().value();
  EXPECT_EQ(membership.cluster_id, status.cluster_id);
  ASSERT_EQ(membership.members.size(), 1);
  EXPECT_EQ(membership.members[0].id, status.member_id);
  EXPECT_EQ(membership.members[0].name, "first");
  EXPECT_THAT(membership.members[0].peer_urls, ElementsAre(server.peer_url()));
  EXPECT_EQ(client.versions()->server, GetParam());
  EXPECT_TRUE(eventually([&] { return client.versions()->cluster == std::format("3.{}.0", minor()); }));

  std::string snapshot;
  ASSERT_TRUE(works(client.snapshot([&](std::string_view bytes) { return snapshot += bytes, Result<>(); }, kTimeout)));
  const std::size_t size = snapshot.size() - 32;
  EXPECT_EQ(pki::sha256_hex(snapshot.substr(0, size)), pki::hex_encode(snapshot.substr(size)));
  EXPECT_TRUE(
      fails(client.snapshot([](std::string_view) { return fail(Code::Corrupt, "full"); }, kTimeout), Code::Corrupt));

  std::stop_source stop;
  std::vector<std::string> seen;
  const auto note = [&](const ChangeBatch& batch) -> Result<> {
    for (const auto& change : batch.changes) seen.push_back((change.is_delete ? "-" : "+") + change.item.key);
    if (batch.changes.empty()) RETURN_IF_ERROR(client.put("live", ""));
    if (seen.size() >= 4) stop.request_stop();
    return {};
  };
  EXPECT_TRUE(works(client.watch(KeyRange::all(), first + 1, note, stop.get_token())));
  EXPECT_THAT(seen, ElementsAre("+a/2", "+b", "-b", "+live"));
  ASSERT_TRUE(works(client.compact(first + 2)));
  EXPECT_TRUE(fails(client.watch(KeyRange::all(), first, note, {}), Code::Expired));

  server.kill();
  EXPECT_TRUE(fails(client.status(), Code::Unavailable));
  EXPECT_TRUE(fails(client.versions(), Code::Unavailable));
}

TEST_P(RealEtcd, ChangesMembership) {
  const Client client = start(server.target());
  Server second(GetParam(), "second");
  const Client other = client_of(second.target());
  // Raft silently drops a change that follows another, or an election, too closely. A write between them prevents that.
  const auto after_write = [&]() -> const Client& {
    EXPECT_TRUE(eventually([&] { return pool.client(server.target(), 1s).put("key", "").has_value(); }));
    return client;
  };
  const MemberId own = client.members()->members.at(0).id;
  for (const std::string& url : {second.peer_url(), server.peer_url()}) {
    EXPECT_TRUE(works(after_write().update_member(own, url)));
    EXPECT_TRUE(fails(after_write().add_member(url, Role::Voter), Code::AlreadyExists));
  }
  if (minor() < 4) {
    EXPECT_TRUE(fails(client.add_member(second.peer_url(), Role::Learner), Code::Unsupported));
    EXPECT_TRUE(fails(client.promote_member(1), Code::Unsupported));
  }
  const Member added = after_write().add_member(second.peer_url(), minor() < 4 ? Role::Voter : Role::Learner).value();
  EXPECT_EQ(added.is_learner, minor() >= 4);
  EXPECT_EQ(client.members()->members.size(), 2);
  const Port unused;
  const std::string third_url = std::format("http://127.0.0.1:{}", unused.number());

  if (added.is_learner) {
    EXPECT_TRUE(fails(client.promote_member(added.id), Code::NotReady));
    EXPECT_TRUE(fails(after_write().add_member(third_url, Role::Learner), Code::NotReady));
    second.start(&server);
    ASSERT_TRUE(eventually([&] { return other.status().value_or(Status()).is_learner; }));
    EXPECT_TRUE(fails(other.health(), Code::Unsupported));
    ASSERT_TRUE(eventually([&] { return after_write().promote_member(added.id).has_value(); }));
    EXPECT_TRUE(eventually([&] { return failed_with(after_write().promote_member(added.id), Code::Conflict); }));
  } else {
    EXPECT_TRUE(fails(client.add_member(third_url, Role::Voter), Code::NotReady));
    EXPECT_TRUE(fails(pool.client(server.target(), 200ms).health(), Code::Unavailable));
    EXPECT_TRUE(works(client.status()));
    second.start(&server);
  }
  ASSERT_TRUE(eventually([&] { return other.health().has_value(); }));

  const MemberId first = client.status()->member_id;
  if (minor() < 3) {
    EXPECT_TRUE(fails(client.move_leader(added.id), Code::Unsupported));
  } else {
    const bool first_leads = client.status()->leader == first;
    const MemberId follower = first_leads ? added.id : first;
    EXPECT_TRUE(fails((first_leads ? other : client).move_leader(follower), Code::NotReady));
    EXPECT_TRUE(works((first_leads ? client : other).move_leader(follower)));
    EXPECT_EQ((first_leads ? client : other).status()->leader, follower);
    // A leader that removes itself may stop before the other has heard of it.
    EXPECT_TRUE(!first_leads || eventually([&] { return other.move_leader(first).has_value(); }));
  }

  EXPECT_TRUE(eventually([&] { return failed_with(after_write().remove_member(added.id), Code::NotFound); }));
  EXPECT_EQ(client.members()->members.size(), 1);
}

TEST_P(RealEtcd, FollowsAuthOnAndOff) {
  Target target = server.target();
  const Client anonymous = client_of(target);
  target.login = Login{"root", "old"};
  const Client root = start(target);
  EXPECT_FALSE(root.health()->auth_enabled);
  EXPECT_TRUE(works(root.check_login()));
  ASSERT_NO_FATAL_FAILURE(turn_auth_on(root, *target.login));

  EXPECT_TRUE(anonymous.health().value().auth_enabled);
  EXPECT_TRUE(root.health().value().auth_enabled);
  EXPECT_FALSE(anonymous.put("key", "value"));
  EXPECT_TRUE(works(root.snapshot(discard, kTimeout)));
  EXPECT_TRUE(works(root.put("key", "value")));
  EXPECT_TRUE(fails(root.add_role("root"), Code::AlreadyExists));

  target.login = Login{"reader", "secret"};
  const Client reader = client_of(target);
  EXPECT_TRUE(fails(reader.check_login(), Code::Unauthenticated));
  ASSERT_TRUE(works(root.add_user(*target.login)));
  ASSERT_TRUE(works(root.add_role("reading")));
  ASSERT_TRUE(works(root.grant_permission("reading", KeyRange::prefix("k"), Permission::Read)));
  ASSERT_TRUE(works(root.grant_role("reader", "reading")));
  EXPECT_TRUE(works(reader.range({"key"})));
  EXPECT_TRUE(fails(reader.put("key", "other"), Code::Forbidden));

  // A change of password revokes the user's tokens, also when the password is the same.
  ASSERT_TRUE(works(root.change_password({"root", "old"})));
  ASSERT_TRUE(works(root.change_password({"root", "new"})));
  const auto refused = root.put("key", "value");
  ASSERT_TRUE(fails(refused, Code::Unauthenticated));
  EXPECT_THAT(refused.error().message, HasSubstr("logging in as root"));
  EXPECT_TRUE(works(root.health()));

  target.login = Login{"root", "new"};
  std::stop_source stop;
  const auto stop_at_change = [&](const ChangeBatch& batch) {
    if (!batch.changes.empty()) stop.request_stop();
    return Result<>();
  };
  EXPECT_TRUE(works(client_of(target).watch(KeyRange::all(), 1, stop_at_change, stop.get_token())));
  ASSERT_TRUE(works(client_of(target).disable_auth()));
  EXPECT_TRUE(works(reader.put("key", "other")));
  EXPECT_FALSE(root.health()->auth_enabled);
}

TEST_P(RealEtcd, VerifiesNamesOverMutualTls) {
  const Time now = wall_time();
  const auto ca = pki::make_ca("ours", now - 1h, now + 1h).value();
  const auto stranger = pki::make_ca("theirs", now - 1h, now + 1h).value();
  const auto leaf = [&](const pki::KeyPair& issuer, const std::string& name) {
    return pki::issue(issuer, {name, {"*.example.default.svc"}, {}, true, true, now - 1h, now + 1h}).value();
  };
  const auto tls_as = [&](const pki::KeyPair& pair) {
    return Tls{stranger.certificate + ca.certificate, pair.certificate, pair.key, "first.example.default.svc"};
  };
  const auto serving = leaf(ca, "");
  server.serve_tls(ca.certificate, serving.certificate, serving.key);
  Target target = server.target();
  target.tls = tls_as(leaf(ca, "root"));
  target.login = Login{"root", "secret"};
  const Client client = start(target);
  EXPECT_EQ(client.versions().value().server, GetParam());

  std::vector<Target> wrong(6, target);
  wrong[0].tls.reset();
  wrong[1].tls->server_name = "first.other.default.svc";
  wrong[2].tls->ca = stranger.certificate;
  wrong[3].tls = tls_as(leaf(stranger, "root"));
  wrong[4].tls = tls_as({});
  wrong[5].tls->key = serving.key;
  for (const Target& each : wrong) {
    EXPECT_TRUE(fails(client_of(each).status(), Code::Unavailable)) << &each - wrong.data();
    EXPECT_TRUE(fails(client_of(each).versions(), Code::Unavailable)) << &each - wrong.data();
  }

  EXPECT_FALSE(client.health().value().auth_enabled);
  ASSERT_NO_FATAL_FAILURE(turn_auth_on(client, *target.login));
  for (const char* name : {"root", "unknown", ""}) {
    target.tls = tls_as(leaf(ca, name));
    EXPECT_TRUE(client_of(target).health().value().auth_enabled) << name;
    // 3.2 alone goes by the certificate's name even when there is a token.
    const bool admitted = minor() != 2 || std::string_view(name) == "root";
    EXPECT_EQ(client_of(target).snapshot(discard, kTimeout).has_value(), admitted) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Versions, RealEtcd, testing::ValuesIn(all_versions()),
                         [](const auto& info) { return "v" + join(split(info.param, '.'), "_"); });

TEST(Connections, SeeAMemberAsSoonAsItIsUpAndUseNoProxy) {
  const Port proxy;
  setenv("http_proxy", std::format("http://127.0.0.1:{}", proxy.number()).c_str(), 1);
  unsetenv("no_proxy");
  Server server(api::default_version().text());
  const Client client = Pool().client(server.target(), kTimeout);
  for (int attempt = 0; attempt < 20; ++attempt) EXPECT_THAT(client.status().error().message, HasSubstr("refused"));
  server.start();
  ASSERT_TRUE(eventually([&] { return client.versions().has_value(); }));
  EXPECT_TRUE(works(client.status()));
  unsetenv("http_proxy");
}

TEST(Connections, GiveUpOnASilentPeer) {
  const Port port;
  port.listen();
  const Client client = Pool().client({.address = "127.0.0.1", .port = port.number()}, 100ms);
  EXPECT_THAT(client.status().error().message, HasSubstr("no answer in time"));
  EXPECT_TRUE(fails(client.versions(), Code::Unavailable));
  EXPECT_TRUE(fails(client.watch({"key"}, 0, [](const ChangeBatch&) { return Result<>(); }, {}), Code::Unavailable));
}

TEST(Connections, EndAStalledSnapshot) {
  Server server(api::default_version().text());
  server.start();
  const Client client = Pool().client(server.target(), kTimeout);
  ASSERT_TRUE(eventually([&] { return client.health().has_value(); }));
  // More than the connection's buffers hold.
  for (int key = 0; key < 40; ++key) ASSERT_TRUE(works(client.put(std::to_string(key), std::string(1 << 20, 'x'))));
  EXPECT_EQ(client.range(KeyRange::all()).value().items.size(), 40);
  bool frozen = false;
  const auto freeze = [&](std::string_view) {
    if (!std::exchange(frozen, true)) server.freeze();
    return Result<>();
  };
  EXPECT_TRUE(fails(client.snapshot(freeze, 1s), Code::Unavailable));
}

TEST(Connections, WatchInFragmentsOnlyWhileResponsesAreTooLarge) {
  Server server(api::default_version().text());
  server.add_flag("--max-txn-ops=10000");
  server.start();
  const Client client = Pool().client(server.target(), kTimeout);
  ASSERT_TRUE(eventually([&] { return client.health().has_value(); }));
  for (int round = 0; round < 10; ++round) {
    std::vector<Operation> puts;
    puts.reserve(10'000);
    for (int key = 0; key < 10'000; ++key) puts.push_back(Operation::put(std::format("many/{}/{}", round, key), ""));
    ASSERT_TRUE(works(client.commit(puts)));
  }
  const std::int64_t first = client.status()->revision + 1;
  for (int key = 0; key < 40; ++key) ASSERT_TRUE(works(client.put("large", std::string(1 << 20, 'x'))));

  std::stop_source stop;
  std::int64_t next = first;
  std::vector<std::size_t> sizes_after_delete;
  std::optional<Result<std::int64_t>> deleted;
  const auto take = [&](const ChangeBatch& batch) {
    if (deleted) sizes_after_delete.push_back(batch.changes.size());
    if (deleted && !batch.changes.empty()) stop.request_stop();
    if (!deleted) {
      EXPECT_LT(batch.changes.size(), 32);
      for (const Change& change : batch.changes) EXPECT_EQ(change.item.mod_revision, next++);
    }
    // Each new watch begins with an empty batch.
    if (!deleted && next == first + 40 && batch.changes.empty()) deleted = client.erase(KeyRange::prefix("many/"));
    return Result<>();
  };
  EXPECT_TRUE(works(client.watch(KeyRange::all(), first, take, stop.get_token())));
  // A fragment that ends within the revision would be an empty batch.
  EXPECT_THAT(sizes_after_delete, ElementsAre(100'000));
}

TEST(Connections, AreBoundedAndSharedBetweenThreads) {
  Server server(api::default_version().text());
  server.start();
  const Pool pool(2);
  ASSERT_TRUE(eventually([&] { return pool.client(server.target()).health().has_value(); }));
  {
    std::vector<std::jthread> threads;
    // Four targets: the same member by its IPv4 address, by that address in IPv6 form, and with idle logins.
    for (const char* address : {"127.0.0.1", "::ffff:127.0.0.1"}) {
      for (const char* user : {"a", "b"}) {
        threads.emplace_back([&, address, user] {
          const Client client = pool.client({address, server.target().port, {}, Login{user, ""}}, kTimeout);
          for (int write = 0; write < 20; ++write) EXPECT_TRUE(works(client.put("key", "value")));
        });
      }
    }
  }
  EXPECT_EQ(pool.size(), 2);
  EXPECT_EQ(pool.client({"localhost", server.target().port}, kTimeout).range({"key"}).value().items.at(0).version, 80);
}

TEST(KeyRanges, PrefixesEndAtTheNextKey) {
  EXPECT_EQ(KeyRange::prefix("a/").end, "a0");
  EXPECT_EQ(KeyRange::prefix("a\xff").end, "b");
  EXPECT_EQ(KeyRange::prefix("\xff").end, KeyRange::all().end);
  EXPECT_EQ(KeyRange::prefix("").key, KeyRange::all().key);
}

}  // namespace
}  // namespace etcdop::etcd
