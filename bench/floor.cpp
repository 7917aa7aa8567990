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

constexpr char kPlainCluster[] = R"(
apiVersion: v1
kind: Service
metadata: {name: plain}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {etcd_cluster: plain}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: plain}
spec:
  replicas: 3
  serviceName: plain
  podManagementPolicy: Parallel
  selector: {matchLabels: {etcd_cluster: plain}}
  template:
    metadata: {labels: {app: etcd, etcd_cluster: plain}}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: etcd
          image: quay.io/coreos/etcd:v3.4.23
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/var/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --advertise-client-urls=http://$(POD).plain:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --initial-advertise-peer-urls=http://$(POD).plain:2380
            - --initial-cluster=plain-0=http://plain-0.plain:2380,plain-1=http://plain-1.plain:2380,plain-2=http://plain-2.plain:2380
          readinessProbe: {httpGet: {path: /health, port: 2379}, periodSeconds: 1}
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

e2e::Cluster start_plain_cluster(const e2e::Namespace& ns) {
  ns.apply(kPlainCluster);
  wait_for_three_ready(ns, "etcd_cluster=plain");
  return {ns, "plain"};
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
