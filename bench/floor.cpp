#include "floor.h"

#include <algorithm>

#include "e2e/harness/wait.h"
#include "report.h"

namespace etcdop::bench {
namespace {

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

}  // namespace

void wait_for_three_ready(const e2e::Namespace& ns, const std::string& labels) {
  e2e::eventually("three pods are Ready",
                  [&] { return std::ranges::count_if(ns.list(kube::kPods, labels), &e2e::Object::ready) == 3; });
}

double time_floor(const e2e::Namespace& ns, const std::string& name) {
  const double seconds = seconds_for([&] {
    ns.apply("apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: " + name + "}" + kFloorSpec);
    wait_for_three_ready(ns, "app=floor");
  });
  ns.kubectl("delete statefulset " + name);
  e2e::eventually("its pods are gone", [&] { return ns.list(kube::kPods, "app=floor").empty(); });
  return seconds;
}

}  // namespace etcdop::bench
