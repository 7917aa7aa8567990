#include "measure.h"

#include <algorithm>
#include <thread>

#include "e2e/harness/wait.h"
#include "e2e/harness/writer.h"

namespace etcdop::bench {
namespace {

using e2e::Cluster;
using e2e::eventually;
using e2e::Object;
using Clock = std::chrono::steady_clock;

// etcd refuses membership changes for 5 s after a member connects. No stage should pay for the one before it.
constexpr Duration kRest = 6s;

constexpr char kFloorSpec[] = R"(
spec:
  replicas: 3
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: floor}}
  template:
    metadata: {labels: {app: floor}}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: etcd
          image: quay.io/coreos/etcd:v3.4.23
          command: [etcd, --data-dir=/var/etcd/data, "--listen-metrics-urls=http://[::]:2381"]
          readinessProbe: {httpGet: {path: /health, port: 2381}, periodSeconds: 1}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /var/etcd}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
)";

Duration time_of(const std::function<void()>& work) {
  std::this_thread::sleep_for(kRest);
  const auto start = Clock::now();
  work();
  return std::chrono::duration_cast<Duration>(Clock::now() - start);
}

void wait_for_three_ready(const e2e::Namespace& ns, const std::string& labels) {
  eventually("three pods are Ready",
             [&] { return std::ranges::count_if(ns.list(kube::kPods, labels), &Object::ready) == 3; });
}

// As a client that knows every member: it goes on to the next one as soon as a write fails or is slow.
e2e::WriterOptions eager_client(const Cluster& cluster) {
  const auto next_member = [cluster, turn = std::size_t{0}]() mutable {
    std::vector<Object> pods = cluster.pods();
    std::erase_if(pods, [](const Object& pod) { return !pod.ready(); });
    e2e::require(!pods.empty(), "no member is Ready");
    return cluster.target(pods[turn++ % pods.size()]);
  };
  return {.interval = 20ms, .timeout = 250ms, .route = next_member};
}

}  // namespace

Sample measure_floor(const e2e::Namespace& ns, const std::string& name) {
  const Duration time = time_of([&] {
    ns.apply("apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: " + name + "}" + kFloorSpec);
    wait_for_three_ready(ns, "app=floor");
  });
  ns.kubectl("delete statefulset " + name);
  eventually("its pods are gone", [&] { return ns.list(kube::kPods, "app=floor").empty(); });
  return {"floor", "Floor: three lone etcd pods", time};
}

std::vector<Sample> measure_life(const e2e::Namespace& ns, const std::string& name, bool tls) {
  const Cluster cluster(ns, name, {.tls_secret = tls ? name + "-client-tls" : ""});
  const std::string labels = "app=etcd,etcd_cluster=" + name;
  std::vector<Sample> samples;
  const auto stage = [&](const std::string& id, const std::string& title, const std::function<void()>& work) {
    samples.push_back({id, title, time_of(work)});
    cluster.wait_until_settled();
  };
  const auto edit = [&](const std::string& spec) {
    cluster.patch(spec);
    cluster.wait_until_settled();
  };

  stage("create", "Create three members", [&] {
    cluster.apply("{size: 3, version: 3.4.23, volumeRetention: Delete, pod: {" + e2e::kClaim + "}" +
                  (tls ? ", TLS: {auto: {}}}" : "}"));
    wait_for_three_ready(ns, labels);
  });
  e2e::Writer writer(cluster, eager_client(cluster));
  const std::string leader = cluster.leader().name();
  stage("heal", "A deleted pod is Ready again", [&] {
    ns.kubectl("delete pod --wait=false " + leader);
    wait_for_three_ready(ns, labels);
  });
  stage("upgrade", "Upgrade three members", [&] { edit("{version: 3.5.16}"); });
  stage("grow", "Grow 3 to 5", [&] { edit("{size: 5}"); });
  stage("shrink", "Shrink 5 to 3", [&] { edit("{size: 3}"); });
  writer.wait_for_writes();
  samples.push_back({"pause", "Longest pause in writes through these", writer.take_longest_pause()});

  stage("outage", "All pods killed, until it serves again", [&] {
    ns.kubectl("delete pod --force --grace-period 0 --selector " + labels);
    // Only new pods are listed by now, so an old process that lingers cannot be the one that answers.
    eventually("a new pod takes a write", [&] {
      return std::ranges::any_of(cluster.pods(), [&](const Object& pod) {
        return !pod["status.podIP"].empty() && etcd::Pool().client(cluster.target(pod), 250ms).put("probe", "");
      });
    });
  });
  writer.verify();
  cluster.remove();
  cluster.wait_until_no_pods();
  return samples;
}

}  // namespace etcdop::bench
