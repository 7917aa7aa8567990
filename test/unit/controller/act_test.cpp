#include "controller/cluster/act.h"

#include <gtest/gtest.h>

#include "base/json.h"
#include "controller/runtime/metrics.h"
#include "unit/server/fake_api_server.h"

namespace etcdop::controller {
namespace {

// The user that a new pod asks for on an OpenShift that gives `assigned` to a pod that asks for none.
Json user_asked_for(const Json& assigned) {
  const kube::FakeServer server([&](const kube::Received& request) {
    Json pod = Json::parse(request.body);
    if (!assigned.is_null()) pod["spec"]["containers"][0]["securityContext"]["runAsUser"] = assigned;
    return kube::Reply{201, to_text(pod)};
  });
  kube::EventRecorder events(server.client(), "etcd-operator", "pod");
  etcd::Pool pool;
  Metrics metrics;
  Access access;
  const ClusterObject cluster{.observed = {.name = "db", .namespace_name = "ns", .uid = "uid"}};
  EXPECT_TRUE(act({server.client(), events, pool, metrics}, {.assigns_user_ids = true}, cluster, {}, access,
                  plan::CreatePod{.name = "db-a", .metadata = {.peer_url = "http://db-a.db.ns.svc:2380"}}));
  const kube::Received creation = server.requests().back();
  EXPECT_FALSE(creation.query.contains("dryRun"));
  return at(Json::parse(creation.body), {"spec", "securityContext", "runAsUser"});
}

TEST(OpenShift, PicksTheUserExceptInNamespacesWhereItPicksNone) {
  EXPECT_EQ(user_asked_for(1000650000), Json());
  EXPECT_EQ(user_asked_for(Json()), 65532);
}

}  // namespace
}  // namespace etcdop::controller
