#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <semaphore>

#include "base/json.h"
#include "controller/cluster/problem_events.h"
#include "controller/observe/addresses.h"
#include "controller/observe/credentials.h"
#include "controller/observe/issuer.h"
#include "controller/observe/objects.h"
#include "controller/runtime/controller.h"
#include "controller/runtime/metrics.h"
#include "controller/runtime/platform.h"
#include "controller/runtime/rate_limiter.h"
#include "controller/runtime/status_writer.h"

namespace etcdop::controller {
namespace {

using plan::TlsRole;
using testing::HasSubstr;

constexpr Time kNow{20000 * 24h};
constexpr char kHost[] = "member.db.ns.svc";

TEST(RateLimiter, SpacesTurnsOutAndSavesNoneUp) {
  RateLimiter limiter(200ms);
  const RateLimiter::Clock::time_point start{1h};
  EXPECT_EQ(limiter.take_turn(start), start);
  EXPECT_EQ(limiter.take_turn(start), start + 200ms);
  EXPECT_EQ(limiter.take_turn(start + 300ms), start + 400ms);
  EXPECT_EQ(limiter.take_turn(start + 1min), start + 1min);
  EXPECT_EQ(limiter.take_turn(start + 1min), start + 1min + 200ms);
}

TEST(RateLimiter, MakesTheSecondWaitUnlessItIsStopped) {
  RateLimiter limiter(1h);
  std::stop_source stop;
  EXPECT_TRUE(limiter.await_turn(stop.get_token()));
  auto second = std::async(std::launch::async, [&] { return limiter.await_turn(stop.get_token()); });
  EXPECT_EQ(second.wait_for(50ms), std::future_status::timeout);
  stop.request_stop();
  EXPECT_FALSE(second.get());
}

TEST(WorkQueue, AStuckKeyDelaysNoOtherAndGetsOneMoreReconcileIfWoken) {
  std::counting_semaphore<> entered(0);
  std::counting_semaphore<> release(0);
  std::promise<void> other_ran;
  std::atomic<int> stuck_reconciles = 0;
  {
    WorkQueue queue(
        [&](const Key& key) -> std::optional<Duration> {
          if (key.name == "other") {
            other_ran.set_value();
          } else {
            ++stuck_reconciles;
            entered.release();
            release.acquire();
          }
          return std::nullopt;
        },
        [](const Key&, const Error& error) { ADD_FAILURE() << error.message; }, 4, "ns");
    queue.wake({"ns", "stuck"});
    entered.acquire();
    for (const char* name : {"stuck", "stuck", "other"}) queue.wake({"ns", name});
    EXPECT_EQ(other_ran.get_future().wait_for(1min), std::future_status::ready);
    EXPECT_EQ(stuck_reconciles, 1);
    release.release(3);
    EXPECT_TRUE(entered.try_acquire_for(1min));
  }
  EXPECT_EQ(stuck_reconciles, 2);
}

TEST(MergePatch, DropsWhatIsGone) {
  const Json from = Json::parse(R"({"same": 1, "gone": 2, "members": {"ready": ["a"], "unready": ["b"]}})");
  const Json to = Json::parse(R"({"same": 1, "members": {"ready": ["a", "b"]}})");
  EXPECT_EQ(merge_patch_between(from, to),
            Json::parse(R"({"gone": null, "members": {"ready": ["a", "b"], "unready": null}})"));
}

TEST(Metrics, ForgetsOnlyTheSeriesOfWhatHasGone) {
  Metrics metrics;
  constexpr Metrics::Name kGauge{"gauge", ""};
  metrics.set_all(kGauge, {{"cluster", "a"}}, {{{{"secret", "old"}}, 1}});
  metrics.set_all(kGauge, {{"cluster", "a"}}, {{{{"secret", "new"}}, 2}});
  metrics.set(kGauge, {{"cluster", "b"}}, 3);
  metrics.forget({{"cluster", "b"}});
  EXPECT_THAT(metrics.text(), testing::EndsWith("gauge\ngauge{cluster=\"a\",secret=\"new\"} 2\n"));
}

TEST(Platform, FindsTheClusterDomain) {
  EXPECT_EQ(cluster_domain_in("nameserver 192.0.2.1\nsearch svc.svc.corp.test svc.corp.test corp.test\n"), "corp.test");
  EXPECT_EQ(cluster_domain_in("search example.com\n"), "");
}

TEST(Objects, EtcdsContainerIsFoundAmongAMeshs) {
  const plan::Pod pod = read_pod(Json::parse(R"({"spec": {"containers": [{"name": "etcd", "image": "etcd:x"}]},
      "status": {"podIP": "fd00::7", "containerStatuses": [
      {"name": "proxy", "state": {"running": {}}},
      {"name": "etcd", "image": "etcd:before", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}})"))
                            .object;
  EXPECT_EQ(pod.ip, "fd00::7");
  EXPECT_EQ(pod.problem, "image etcd:x cannot be pulled");
}

TEST(Objects, APdbMattersIfItCoversTheMembers) {
  const auto matters = [](const char* selector) {
    plan::Observed observed{.name = "db",
                            .state = plan::ClusterState{.members = {{.name = "db-a"}}, .templates = {{"", {}}}}};
    add_if_relevant(read_pdb({{"metadata", {{"name", "other"}}}, {"spec", {{"selector", Json::parse(selector)}}}}),
                    observed, observed.pdbs);
    return !observed.pdbs.empty();
  };
  EXPECT_TRUE(matters("{}"));
  EXPECT_TRUE(matters(R"({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["web"]}]})"));
  EXPECT_FALSE(matters("null"));
  EXPECT_FALSE(matters(R"({"matchLabels": {"app": "etcd", "etcd_cluster": "another"}})"));
  EXPECT_FALSE(matters(R"({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]})"));
}

class Credentials : public testing::Test {
 protected:
  [[nodiscard]] std::string problem(const pki::KeyPair& pair, const std::string& ca) const {
    const auto files =
        tls_files_in({.name = "s", .data = {{"peer.crt", pair.certificate}, {"tls.key", pair.key}, {"ca.crt", ca}}},
                     TlsRole::Peer, "");
    return check_credential(TlsRole::Peer, "s", files, files, kHost, kNow).problem;
  }
  [[nodiscard]] std::string problem(const pki::LeafRequest& changed) const {
    return problem(*pki::issue(ca, changed), ca.certificate);
  }

  pki::KeyPair ca = *pki::make_ca("ca", kNow - 2h, kNow + 2h);
  pki::LeafRequest request{"", {"*.db.ns.svc"}, {}, true, true, kNow - 2h, kNow + 1h};
};

TEST_F(Credentials, EachFaultIsNamed) {
  const pki::KeyPair good = *pki::issue(ca, request);
  EXPECT_EQ(problem(good, ca.certificate), "");
  EXPECT_EQ(problem(good, ""), "Secret s lacks the key peer-ca.crt (or ca.crt)");
  EXPECT_THAT(problem({good.certificate, ca.key}, ca.certificate), HasSubstr("key"));
  EXPECT_THAT(problem(good, pki::make_ca("other", kNow - 1h, kNow + 1h)->certificate),
              HasSubstr("does not lead to a CA"));
  request.not_after = kNow - 1h;
  EXPECT_THAT(problem(request), HasSubstr("expired at"));
  request.dns_names = {"*.db.default.svc"};
  EXPECT_THAT(problem(request), HasSubstr("lacks the name *.db.ns.svc (it has *.db.default.svc)"));
  request.for_clients = false;
  EXPECT_THAT(problem(request), HasSubstr("clientAuth"));
}

TEST(Issuer, ACertificateIsTrustedFromBeforeItsCaSignsUntilAfter) {
  using Change = plan::SaveAuthority::Change;
  plan::Observed cluster{.name = "db"};
  Secret authority;
  const auto change_and_issue = [&](Change change, bool for_peers = false) {
    authority = *changed_authority(authority, {change, 1h}, cluster, kNow);
    cluster.authority = read_authority("ca", authority, cluster);
    return *issued_leaf({}, {.for_peers = for_peers, .validity = 2h}, authority, cluster, kNow);
  };
  const auto trusts = [](const Secret& verifier, const Secret& leaf) {
    return pki::verify_chain(leaf.value("tls.crt"), verifier.value("ca.crt"), kNow).has_value();
  };
  const Secret first = change_and_issue(Change::Create);
  EXPECT_FALSE(trusts(change_and_issue(Change::None, /*for_peers=*/true), first));
  EXPECT_EQ(read_leaf("leaf", first, cluster).content->expiry, kNow + 1h);
  const Secret introduced = change_and_issue(Change::Introduce);
  const Secret promoted = change_and_issue(Change::Promote);
  const Secret retired = change_and_issue(Change::Retire);
  EXPECT_TRUE(trusts(first, introduced) && trusts(introduced, promoted) && trusts(promoted, first) &&
              trusts(retired, promoted));
  EXPECT_FALSE(trusts(first, promoted) || trusts(retired, introduced));
  EXPECT_EQ(cluster.authority.content->phase, plan::Authority::Phase::Steady);
}

TEST(Issuer, KnowsItsOwnSecretsByTheFirstReleasesMark) {
  const Secret marked{.annotations = {{kIssuedAnnotation, R"({"cluster":"db","version":1})"}}};
  EXPECT_TRUE(is_made_for(marked, "db"));
  EXPECT_FALSE(is_made_for(marked, "another") || is_made_for({}, "db"));
}

TEST(Selection, PassesOnOnlyTheLabelsThatItNames) {
  const Json restore =
      Json::parse(R"({"metadata": {"labels": {"shard": "a", "tier": "x", "argocd/instance": "app"}}})");
  using Labels = std::map<std::string, std::string>;
  EXPECT_EQ(Selection{"shard=a,tier notin (y, z),!old"}.labels_to_inherit(restore),
            (Labels{{"shard", "a"}, {"tier", "x"}}));
  EXPECT_EQ(Selection{}.labels_to_inherit(restore), Labels{});
}

TEST(WorkQueue, ATenantThatIsStuckHoldsOnlyItsShareOfTheThreads) {
  std::counting_semaphore<> release(0);
  std::promise<int> stuck_when_other_ran;
  std::atomic<int> stuck = 0;
  WorkQueue queue(
      [&](const Key& key) -> std::optional<Duration> {
        if (key.ns == "other") {
          stuck_when_other_ran.set_value(stuck);
        } else {
          ++stuck;
          release.acquire();
        }
        return std::nullopt;
      },
      [](const Key&, const Error& error) { ADD_FAILURE() << error.message; }, 8, "own");
  for (int index = 0; index < 20; ++index) queue.wake({"greedy", std::to_string(index)});
  queue.wake({"other", "db"});
  auto seen = stuck_when_other_ran.get_future();
  const bool ran = seen.wait_for(1min) == std::future_status::ready;
  release.release(20);
  ASSERT_TRUE(ran);
  EXPECT_LE(seen.get(), 2);
}

TEST(ProblemEvents, AFullDiskIsAnnouncedHoweverBrieflyItShows) {
  ProblemEvents events;
  const std::vector<api::Problem> problems{{"a", api::Reason::DiskFull, "no space"},
                                           {"b", api::Reason::Unschedulable, "no node"}};
  const auto reasons_after = [&](Duration time) {
    std::string reasons;
    for (const plan::Event& event : events.due(problems, /*at_rest=*/false, kNow + time)) reasons += event.reason;
    return reasons;
  };
  EXPECT_EQ(reasons_after(0s), "DiskFull");
  EXPECT_EQ(reasons_after(5s), "Unschedulable");
  EXPECT_EQ(reasons_after(1h), "");
}

TEST(Addresses, NoSpellingOfALocalOnePasses) {
  for (const char* local : {"127.9.9.9", "::ffff:127.0.0.1", "::1", "::", "0.0.0.0", "169.254.1.1", "fe80::1%eth0"})
    EXPECT_TRUE(is_local_address(local)) << local;
  for (const char* other : {"10.0.0.1", "128.0.0.1", "fd00::1"}) EXPECT_FALSE(is_local_address(other)) << other;
  EXPECT_TRUE(is_within("10.1.127.255", "10.1.0.0/17"));
  EXPECT_FALSE(is_within("10.1.128.0", "10.1.0.0/17"));
  for (const char* bad : {"", "10.1.0.0/33", "10.1/16", "10.0.0.0/", "host"})
    EXPECT_FALSE(is_address_range(bad)) << bad;
}

}  // namespace
}  // namespace etcdop::controller
