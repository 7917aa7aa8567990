// The parts that run on threads of their own: watchers, the event recorder and leader election.
#include <gmock/gmock.h>

#include <atomic>
#include <mutex>

#include "base/json.h"
#include "kube/events.h"
#include "kube/leader.h"
#include "kube/watcher.h"
#include "unit/server/fake_api_server.h"

namespace etcdop::kube {
namespace {

using testing::ElementsAre;

std::string object(const std::string& name, const std::string& uid, int version) {
  return std::format(R"({{"metadata":{{"namespace":"ns","name":"{}","uid":"{}","resourceVersion":"{}"}}}})", name, uid,
                     version);
}

Reply list_of(const std::string& items, int version) {
  return {.body = std::format(R"({{"metadata":{{"resourceVersion":"{}"}},"items":[{}]}})", version, items)};
}

std::string event(const std::string& type, const std::string& object) {
  return std::format(R"({{"type":"{}","object":{}}})", type, object) + "\n";
}

const Reply kSilence{.body = "", .then_hang = true};

class Watching : public testing::Test {
 protected:
  // What the handlers were told, once that is `count` things.
  std::vector<std::string> follow(const FakeServer& server, std::size_t count, Duration stall_timeout = 1h) {
    const Watcher watcher(
        server.client(), {kPods, "ns", {.labels = "app=etcd"}, stall_timeout, 1ms, 10ms, 10ms},
        {.changed =
             [&](const Json& pod) {
               invariant(string_at(pod, {"metadata", "name"}) != "unreadable", "the pod can be read");
               note("changed " + string_at(pod, {"metadata", "uid"}));
             },
         .deleted = [&](const std::string& ns, const std::string& name,
                        const std::string& uid) { note(std::format("deleted {}/{} {}", ns, name, uid)); },
         .synced = [&] { note("synced"); },
         .failed = [&](const Error& error) { note(error.message); }});
    EXPECT_TRUE(eventually([&] {
      const std::scoped_lock lock(mutex_);
      return told_.size() >= count && watcher.has_synced();
    }));
    const std::scoped_lock lock(mutex_);
    return {told_.begin(), told_.begin() + static_cast<std::ptrdiff_t>(std::min(count, told_.size()))};
  }

 private:
  void note(std::string what) {
    const std::scoped_lock lock(mutex_);
    told_.push_back(std::move(what));
  }

  std::mutex mutex_;
  std::vector<std::string> told_;
};

TEST_F(Watching, AHandlerThatThrowsLosesOnlyItsObject) {
  const FakeServer server(
      in_turn({list_of(object("unreadable", "u1", 1) + "," + object("a", "a1", 2), 5),
               {.body = event("MODIFIED", object("unreadable", "u1", 6)) + event("ADDED", object("b", "b1", 7)),
                .then_hang = true}}));
  EXPECT_THAT(follow(server, 3), ElementsAre("changed a1", "synced", "changed b1"));
}

TEST_F(Watching, ResumesFromTheLastBookmark) {
  const FakeServer server(
      in_turn({list_of(object("a", "a1", 1), 5),
               {.body = event("ADDED", object("b", "b1", 6)) + event("BOOKMARK", object("", "", 9))},
               {.body = event("MODIFIED", object("b", "b1", 10)) + event("DELETED", object("a", "a1", 11)),
                .then_hang = true}}));
  EXPECT_THAT(follow(server, 5), ElementsAre("changed a1", "synced", "changed b1", "changed b1", "deleted ns/a a1"));
  const auto requests = server.requests();
  ASSERT_EQ(requests.size(), 3);
  EXPECT_EQ(requests[1].query.at("resourceVersion"), "5");
  EXPECT_EQ(requests[2].query.at("resourceVersion"), "9");
  EXPECT_EQ(requests[2].query.at("labelSelector"), "app=etcd");
}

TEST_F(Watching, ListsAgainWhenHistoryIsGoneAndReportsTheDifference) {
  const std::string same = object("same", "s1", 1) + ",";
  const FakeServer server(in_turn({list_of(same + object("gone", "g1", 2) + "," + object("remade", "r1", 3), 5),
                                   {.body = event("ERROR", refusal(410, "Expired").body)},
                                   list_of(same + object("remade", "r2", 8), 9),
                                   kSilence}));
  EXPECT_THAT(follow(server, 8), ElementsAre("changed s1", "changed g1", "changed r1", "synced", "deleted ns/remade r1",
                                             "changed r2", "deleted ns/gone g1", "synced"));
}

TEST_F(Watching, ListsAgainAfterASilentStall) {
  const FakeServer server([lists = 0](const Received& request) mutable {
    if (request.query.contains("watch")) return kSilence;
    return list_of(lists++ == 0 ? object("a", "a1", 1) : "", 5);
  });
  EXPECT_THAT(
      follow(server, 4, 50ms),
      ElementsAre("changed a1", "synced", "GET /api/v1/namespaces/ns/pods: no answer in time", "deleted ns/a a1"));
}

TEST_F(Watching, OutlastsRefusalsAndDeletesNothingAfterHalfAList) {
  const FakeServer server(in_turn({refusal(404, "NotFound", "no CRD"),
                                   list_of(object("a", "a1", 1), 5),
                                   refusal(403, "Forbidden", "no right"),
                                   {.body = R"({"metadata":{"continue":"more"},"items":[]})"},
                                   refusal(410, "Expired"),
                                   list_of(object("a", "a1", 1), 6),
                                   kSilence}));
  EXPECT_THAT(follow(server, 5), ElementsAre("no CRD", "changed a1", "synced", "no right", "synced"));
}

const ObjectReference kCluster{"etcd.database.coreos.com/v1beta2", "EtcdCluster", "ns", "example", "u1"};

TEST(Events, RepeatsRaiseTheCountAndAnExpiredEventIsMadeAgain) {
  const FakeServer server(in_turn({{}, {}, refusal(404, "NotFound"), {}}));
  EventRecorder recorder(server.client(), "etcd-operator", "pod-1");
  const auto record = [&](const std::string& message, std::size_t requests) {
    recorder.warning(kCluster, "InvalidSpec", message);
    ASSERT_TRUE(eventually([&] { return server.requests().size() == requests; }));
  };
  record("size", 1);
  record("size", 2);
  record("size", 4);
  record("version", 5);
  const auto requests = server.requests();
  std::vector<std::string> sent;
  sent.reserve(requests.size());
  for (const auto& request : requests)
    sent.push_back(std::format("{} {}", request.method, integer_at(*parse_json(request.body), {"count"})));
  EXPECT_THAT(sent, ElementsAre("POST 1", "PATCH 2", "PATCH 3", "POST 3", "POST 1"));
  const Json first = *parse_json(requests[0].body);
  EXPECT_EQ(requests[1].path, "/api/v1/namespaces/ns/events/" + string_at(first, {"metadata", "name"}));
  EXPECT_EQ(string_at(first, {"type"}), "Warning");
  EXPECT_EQ(string_at(first, {"involvedObject", "uid"}), "u1");
}

TEST(Events, AHungServerHoldsUpNeitherStateingNorShutdown) {
  const FakeServer server(in_turn({kSilence}));
  {
    EventRecorder recorder(server.client().with_timeout(1h), "etcd-operator", "pod-1");
    for (int number = 0; number < 1200; ++number) recorder.normal(kCluster, "Counted", std::to_string(number));
    ASSERT_TRUE(eventually([&] { return !server.requests().empty(); }));
  }
  EXPECT_EQ(server.requests().size(), 1);
}

// An API server with one Endpoints object.
class Election : public testing::Test {
 protected:
  static constexpr const char* kAnnotation = "control-plane.alpha.kubernetes.io/leader";

  std::unique_ptr<LeaderElection> enter(const std::string& identity, Duration lease = 1h,
                                        Duration renew_deadline = 30min) {
    return std::make_unique<LeaderElection>(
        server.client(), events, LeaderElection::Options{"ns", "etcd-operator", identity, lease, renew_deadline, 10ms},
        LeaderElection::Handlers{.won = [&] { ++wins; }, .lost = [&] { ++losses; }});
  }

  void set_record(const std::string& text) {
    const std::scoped_lock lock(mutex_);
    endpoints_["metadata"]["annotations"] = {{kAnnotation, text}, {"other", "kept"}};
    endpoints_["metadata"]["resourceVersion"] = std::to_string(++version_);
  }

  std::string annotation(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    return string_at(endpoints_, {"metadata", "annotations", name});
  }
  Json record() { return *parse_json(annotation(kAnnotation)); }
  std::string lease_holder() {
    const std::scoped_lock lock(mutex_);
    return string_at(lease_, {"spec", "holderIdentity"});
  }

  void let_rounds_pass() {
    const std::size_t before = server.requests().size();
    ASSERT_TRUE(eventually([&] { return server.requests().size() > before + 20; }));
  }

 private:
  Reply serve(const Received& request) {
    const std::scoped_lock lock(mutex_);
    if (is_down) return kSilence;
    if (request.path.contains("/events")) return {};
    const bool is_lease = request.path.contains("/leases");
    if (is_lease ? !may_use_leases : request.method != "GET" && !may_write_endpoints) return refusal(403, "Forbidden");
    Json& object = is_lease ? lease_ : endpoints_;
    if (request.method == "GET") return object.is_null() ? refusal(404, "NotFound") : Reply{.body = to_text(object)};
    const Json sent = *parse_json(request.body);
    if (at(sent, {"metadata", "resourceVersion"}) != at(object, {"metadata", "resourceVersion"}))
      return refusal(409, request.method == "POST" ? "AlreadyExists" : "Conflict");
    object = sent;
    object["metadata"]["resourceVersion"] = std::to_string(++version_);
    return {.body = to_text(object)};
  }

  std::mutex mutex_;
  Json lease_;
  Json endpoints_;
  int version_ = 0;

 protected:
  std::atomic<bool> is_down = false;
  std::atomic<bool> may_use_leases = true;
  std::atomic<bool> may_write_endpoints = true;
  std::atomic<int> wins = 0;
  std::atomic<int> losses = 0;
  FakeServer server{[this](const Received& request) { return serve(request); }};
  EventRecorder events{server.client(), "etcd-operator", "pod"};
};

TEST_F(Election, OneOfTwoLeadsAndTheOtherTakesOverWithoutWaitingOutTheLease) {
  auto a = enter("a");
  auto b = enter("b");
  ASSERT_TRUE(eventually([&] { return wins > 0; }));
  let_rounds_pass();
  ASSERT_NE(a->holds(), b->holds());
  const std::string leader = a->holds() ? "a" : "b";
  EXPECT_EQ(lease_holder(), leader);
  EXPECT_EQ(record()["holderIdentity"], leader);
  EXPECT_EQ(record()["leaseDurationSeconds"], 3600);
  EXPECT_EQ(record()["leaderTransitions"], 0);
  EXPECT_TRUE(parse_time(string_at(record(), {"acquireTime"})) && parse_time(string_at(record(), {"renewTime"})));
  EXPECT_TRUE(eventually([&] {
    return std::ranges::any_of(server.requests(), [&](const Received& request) {
      return request.body.contains("LeaderElection") && request.body.contains(leader + " became leader");
    });
  }));

  if (leader == "b") std::swap(a, b);
  a.reset();
  ASSERT_TRUE(eventually([&] { return b->holds(); }));
  EXPECT_EQ(record()["leaderTransitions"], 1);
  EXPECT_EQ(losses, 0);
}

TEST_F(Election, GoesByTheStateChangingAndNotByItsTimes) {
  const std::string ancient =
      R"({"holderIdentity":"original","leaseDurationSeconds":3600,"renewTime":"2001-01-01T00:00:00Z"})";
  set_record(ancient);
  auto election = enter("a", 50ms);
  let_rounds_pass();
  EXPECT_FALSE(election->holds());
  election.reset();
  EXPECT_EQ(annotation(kAnnotation), ancient);

  set_record(R"({"holderIdentity":"original","leaderTransitions":4,"renewTime":"2200-01-01T00:00:00Z"})");
  election = enter("a", 50ms);
  ASSERT_TRUE(eventually([&] { return election->holds(); }));
  EXPECT_EQ(record()["leaderTransitions"], 5);
  EXPECT_EQ(annotation("other"), "kept");
}

TEST_F(Election, ARestartedLeaderCarriesOnAndYieldsToAUsurper) {
  set_record(R"({"holderIdentity":"a","leaseDurationSeconds":3600})");
  const auto election = enter("a");
  ASSERT_TRUE(eventually([&] { return election->holds(); }));
  set_record(R"({"holderIdentity":"b","leaseDurationSeconds":3600})");
  ASSERT_TRUE(eventually([&] { return losses == 1; }));
  EXPECT_FALSE(election->holds());
  EXPECT_EQ(record()["holderIdentity"], "b");
}

TEST_F(Election, NeedsOnlyTheLeaseButYieldsToAnOlderOperator) {
  may_write_endpoints = false;
  set_record(R"({"holderIdentity":"older","leaseDurationSeconds":3600})");
  const auto a = enter("a");
  let_rounds_pass();
  EXPECT_EQ(lease_holder(), "");

  set_record(R"({"holderIdentity":""})");
  ASSERT_TRUE(eventually([&] { return a->holds(); }));
  const auto b = enter("b");
  let_rounds_pass();
  EXPECT_FALSE(b->holds());
  EXPECT_EQ(lease_holder(), "a");

  set_record(R"({"holderIdentity":"older","leaseDurationSeconds":3600})");
  ASSERT_TRUE(eventually([&] { return losses == 1; }));
  let_rounds_pass();
  EXPECT_FALSE(a->holds() || b->holds());
}

TEST_F(Election, MakesDoWithEndpointsUnderTheLegacyRoleAndNeverWithNoLock) {
  may_use_leases = may_write_endpoints = false;
  const auto election = enter("a");
  let_rounds_pass();
  EXPECT_FALSE(election->holds());
  may_write_endpoints = true;
  ASSERT_TRUE(eventually([&] { return election->holds(); }));
  EXPECT_EQ(record()["holderIdentity"], "a");
}

TEST_F(Election, IsLostWhenTheServerStopsAnswering) {
  const auto election = enter("a", 1h, 1s);
  ASSERT_TRUE(eventually([&] { return wins == 1; }));
  is_down = true;
  ASSERT_TRUE(eventually([&] { return losses == 1; }));
  EXPECT_FALSE(election->holds());
}

}  // namespace
}  // namespace etcdop::kube
