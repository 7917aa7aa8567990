// A fault in the operator that one object runs into stays with that object.

#include <gmock/gmock.h>

#include <atomic>

#include "controller/runtime/loop.h"
#include "controller/runtime/metrics.h"
#include "unit/server/fake_api_server.h"

namespace etcdop::controller {
namespace {

class ThrowsWhileFaulty : public Reconciler {
 public:
  ThrowsWhileFaulty(Subject& subject, const std::atomic<bool>& faulty) : subject_(subject), faulty_(faulty) {}

  std::optional<Duration> reconcile() override {
    if (!subject_.read()) return 10ms;
    invariant(!faulty_ || subject_.key.name != "unlucky", "the test's fault is off");
    const api::Conditions serving{{api::ConditionType::Available, true, api::Reason::QuorumServing}};
    const Json& stored = at(subject_.stored_status(), {"conditions"});
    EXPECT_TRUE(subject_.publish({{"conditions", conditions_to_json(serving, stored, wall_time())}}));
    return std::nullopt;
  }

 private:
  Subject& subject_;
  const std::atomic<bool>& faulty_;
};

// An API server with two objects, both of which were Available.
class Isolation : public testing::Test {
 protected:
  Isolation() {
    for (const char* name : {"lucky", "unlucky"}) {
      objects_[name] = {{"metadata", {{"namespace", "ns"}, {"name", name}, {"uid", name}, {"resourceVersion", "1"}}}};
      objects_[name]["status"]["conditions"].push_back(
          {{"type", "Available"}, {"status", "True"}, {"reason", "Earlier"}});
    }
  }

  [[nodiscard]] std::unique_ptr<Controller> start() {
    const auto make = [this](Subject& subject) { return std::make_unique<ThrowsWhileFaulty>(subject, faulty); };
    return start_watching({server_.client(), events_, pool_, metrics, "ns", {"ns"}, [] { return true; }},
                          {kClusters, "EtcdCluster", 2, make});
  }

  // Waits until the object's conditions, each as "type=status/reason ", are these.
  bool comes_to(const std::string& name, const std::string& wanted) {
    return kube::eventually([&] {
      const std::scoped_lock lock(mutex_);
      std::string conditions;
      for (const Json& one : objects_[name]["status"]["conditions"])
        conditions +=
            string_at(one, {"type"}) + "=" + string_at(one, {"status"}) + "/" + string_at(one, {"reason"}) + " ";
      return conditions == wanted;
    });
  }

  static constexpr char kBroken[] = "Available=Unknown/InternalError Degraded=True/InternalError ";
  static constexpr char kServing[] = "Available=True/QuorumServing ";
  std::atomic<bool> faulty = true;
  Metrics metrics;

 private:
  kube::Reply answer(const kube::Received& request) {
    if (request.query.contains("watch")) return {.body = "", .then_hang = true};
    if (request.path.contains("/events")) return {};
    const std::scoped_lock lock(mutex_);
    if (request.path.ends_with("/etcdclusters"))
      return {200, to_text({{"items", Json::array({objects_["lucky"], objects_["unlucky"]})}})};
    Json& object = objects_[request.path.contains("/unlucky") ? "unlucky" : "lucky"];
    if (request.method == "PATCH") object.merge_patch(Json::parse(request.body));
    return {200, to_text(object)};
  }

  std::mutex mutex_;
  std::map<std::string, Json> objects_;
  kube::FakeServer server_{[this](const kube::Received& request) { return answer(request); }};
  kube::EventRecorder events_{server_.client(), "test", "test"};
  etcd::Pool pool_;
};

TEST_F(Isolation, AnObjectWhoseReconcileThrowsIsDegradedCountedAndTriedAgain) {
  const auto controller = start();
  EXPECT_TRUE(comes_to("unlucky", kBroken));
  EXPECT_TRUE(comes_to("lucky", kServing));
  EXPECT_THAT(metrics.text(), testing::ContainsRegex(R"(internal_errors_total.resource="etcdclusters". [1-9])"));
  faulty = false;
  EXPECT_TRUE(comes_to("unlucky", kServing));
}

TEST_F(Isolation, AnOperatorWithoutTheFaultClearsTheCondition) {
  {
    const auto controller = start();
    EXPECT_TRUE(comes_to("unlucky", kBroken));
  }
  faulty = false;
  const auto controller = start();
  EXPECT_TRUE(comes_to("unlucky", kServing));
}

}  // namespace
}  // namespace etcdop::controller
