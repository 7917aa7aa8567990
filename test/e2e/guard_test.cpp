// The quorum guard, over an etcd of static pods as kubeadm runs it. It drains nodes, so it runs alone.

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>

#include "base/file.h"
#include "base/text.h"
#include "e2e/fixture.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/external.h"

namespace etcdop::e2e {
namespace {

constexpr kube::Resource kDeployments{"apps/v1", "deployments"};
constexpr char kGuard[] = "etcd-quorum-guard";

// Shaped like OpenShift's, less its host files and host network.
constexpr char kEarlierGuard[] = R"(
apiVersion: apps/v1
kind: Deployment
metadata: {name: etcd-quorum-guard}
spec:
  replicas: 3
  selector: {matchLabels: {k8s-app: etcd-quorum-guard}}
  template:
    metadata: {labels: {k8s-app: etcd-quorum-guard}}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      terminationGracePeriodSeconds: 1
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        {labelSelector: {matchLabels: {k8s-app: etcd-quorum-guard}}, topologyKey: kubernetes.io/hostname}]}}
      securityContext: {runAsUser: 1000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: guard
          image: busybox:1.28.0-glibc
          command: [sleep, "3600"]
          env: [{name: HOST, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          readinessProbe: {exec: {command: [sh, -c, 'echo | nc $HOST 2380']}, periodSeconds: 1, timeoutSeconds: 20, failureThreshold: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: etcd-quorum-guard}
spec: {maxUnavailable: 1, selector: {matchLabels: {k8s-app: etcd-quorum-guard}}}
)";

std::string address_of(const std::string& node) { return get_global(kube::kNodes, node)["status.addresses.0.address"]; }
std::string url_of(const std::string& node) { return "https://" + host_and_port(address_of(node), 2379); }
std::string peer_of(const std::string& node) { return "http://" + host_and_port(address_of(node), 2380); }
std::filesystem::path disk_of(const std::string& node) {
  return sandbox_setting("SANDBOX_DIR") + "/" + node + "/disk/lib";
}

class NodesUnderGuard : public OperatorTest {
 protected:
  void TearDown() override {
    OperatorTest::TearDown();
    for (const std::string& node : kNodes) {
      std::filesystem::remove(disk_of(node) / "manifests/etcd.yaml");
      ns.kubectl("uncordon " + node);
    }
  }

  // The members' names are not their nodes', so that a guard has to go by address.
  void start_member(const std::string& node) const {
    step("etcd starts on " + node);
    const std::filesystem::path home = disk_of(node) / ns.name();
    std::filesystem::create_directories(home);
    must(replace_file(home / "ca.crt", authority.certificate()));
    must(replace_file(home / "tls.pem", leaf.certificate + leaf.key));
    Names initial_members;
    for (const std::string& other : kNodes) initial_members.push_back("on-" + other + "=" + peer_of(other));
    const Names command{"/usr/local/bin/etcd",
                        "--name=on-" + node,
                        "--data-dir=/etcd/data",
                        "--initial-cluster=" + join(initial_members, ","),
                        "--initial-advertise-peer-urls=" + peer_of(node),
                        "--listen-peer-urls=" + peer_of(node),
                        "--advertise-client-urls=" + url_of(node),
                        "--listen-client-urls=" + url_of(node),
                        "--client-cert-auth",
                        "--trusted-ca-file=/etcd/ca.crt",
                        "--cert-file=/etcd/tls.pem",
                        "--key-file=/etcd/tls.pem"};
    must(replace_file(
        home / "etcd.yaml",
        "apiVersion: v1\nkind: Pod\nmetadata: {name: etcd, namespace: kube-system}\nspec: {hostNetwork: true, "
        "terminationGracePeriodSeconds: 2, containers: [{name: etcd, image: 'quay.io/coreos/etcd:v3.5.16', "
        "volumeMounts: [{name: home, mountPath: /etcd}], command: ['" +
            join(command, "', '") + "']}], volumes: [{name: home, hostPath: {path: /var/lib/" + ns.name() + "}}]}"));
    std::filesystem::rename(home / "etcd.yaml", disk_of(node) / "manifests/etcd.yaml");
  }

  void stop_member(const std::string& node) const {
    step("etcd stops on " + node);
    std::filesystem::remove(disk_of(node) / "manifests/etcd.yaml");
    wait_for_pdb("2 healthy, 0 to spare");
  }

  [[nodiscard]] etcd::Client client(const std::string& node) const {
    return etcd::Pool().client(
        {.address = address_of(node), .tls = etcd::Tls{authority.certificate(), leaf.certificate, leaf.key}});
  }

  [[nodiscard]] std::vector<Object> guards() const { return ns.list(kube::kPods, "k8s-app=etcd-quorum-guard"); }
  [[nodiscard]] std::vector<Object> ready_guards() const {
    std::vector<Object> pods = guards();
    std::erase_if(pods, std::not_fn(&Object::ready));
    return pods;
  }
  [[nodiscard]] std::ptrdiff_t our_guards() const {
    return std::ranges::count(each(guards(), "spec.containers.0.image"), kOperatorImage);
  }

  void wait_for_pdb(const std::string& wanted) const {
    eventually("the PDB has " + wanted, [&] {
      const Object pdb = ns.get(kube::kPdbs, kGuard);
      const std::string state =
          pdb["status.currentHealthy"] + " healthy, " + pdb["status.disruptionsAllowed"] + " to spare";
      require(state == wanted, "it has " + state);
      return true;
    });
  }

  [[nodiscard]] bool could_evict(const Object& pod) const {
    const std::string eviction =
        R"({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": ")" + pod.name() + "\"}}";
    return kubernetes()
        .with_timeout(500ms)
        .send({"POST", kube::kPods.path(ns.name(), pod.name()) + "/eviction?dryRun=All", eviction})
        .has_value();
  }

  [[nodiscard]] static std::string drain(const std::string& node) {
    return "exec kubectl drain " + node + " --force --delete-emptydir-data";
  }

  const Authority authority;
  const Leaf leaf = authority.issue({address_of("node1"), address_of("node2"), address_of("node3")});
};

TEST_F(NodesUnderGuard, AreDrainedOnlyWhenTheQuorumCanSpareThem) {
  for (const std::string& node : kNodes) start_member(node);
  put_secret(ns, "client", {{"tls.crt", leaf.certificate}, {"tls.key", leaf.key}});
  ns.kubectl("create configmap ca --from-file bundle=/dev/stdin", authority.certificate());
  ns.apply(kEarlierGuard);
  wait_for_pdb("3 healthy, 1 to spare");
  eventually("etcd takes a write", [&] { return must(client("node1").put("kept", "all along")) > 0; });
  const Names objects = uids_of({ns.get(kDeployments, kGuard), ns.get(kube::kPdbs, kGuard)});

  step("The guard is taken over at the worst time, while a member is down");
  stop_member("node3");
  const std::vector<Object> needed = ready_guards();
  apply_external(ns, "etcd",
                 "endpoints: ['" + url_of("node1") + "', '" + url_of("node2") +
                     "'], clientTLSSecret: client, caConfigMap: {name: ca, key: bundle}, quorumGuard: {enabled: true}");
  eventually("our first guard is there", [&] {
    EXPECT_EQ(uids_of(ready_guards()), uids_of(needed));
    for (const Object& pod : needed) EXPECT_FALSE(could_evict(pod));
    return our_guards() == 1;
  });
  wait_for_external(ns, "etcd", "Degraded", "True/MemberDown", "on-node3");
  start_member("node3");
  eventually("all guards are ours", [&] {
    EXPECT_GE(ready_guards().size(), 2);
    return our_guards() == 3 && ready_guards().size() == 3;
  });
  EXPECT_EQ(each(wait_for_external(ns, "etcd", "QuorumGuarded", "True").items("status.memberDetails"), "node"), kNodes);
  EXPECT_EQ(uids_of({ns.get(kDeployments, kGuard), ns.get(kube::kPdbs, kGuard)}), objects);

  step("With no operator, and one member stopped, draining either other node waits");
  ns.stop_operator();
  stop_member("node3");
  {
    const Process other(drain("node2"));
    eventually("the drain of node2 is refused", [&] { return other.errors().contains("disruption budget"); });
  }
  ns.kubectl("uncordon node2");
  Process waiting(drain("node1"));
  eventually("the drain of node1 is refused", [&] { return waiting.errors().contains("disruption budget"); });
  EXPECT_EQ(each(ready_guards(), "spec.nodeName"), (Names{"node1", "node2"}));
  start_member("node3");
  EXPECT_EQ(waiting.wait(), 0) << waiting.errors();
  wait_for_pdb("2 healthy, 0 to spare");
  ns.kubectl("uncordon node1");
  wait_for_pdb("3 healthy, 1 to spare");

  step("The guard follows the membership down to one member, whose node can be drained");
  for (const char* node : {"node3", "node2"}) {
    const etcd::MemberId id = must(client(node).status()).member_id;
    eventually(std::string("the member on ") + node + " is removed", [&] {
      const Result<> removed = client("node1").remove_member(id);
      return failed_with(removed, Code::NotFound) || (must(removed), true);
    });
  }
  ns.start_operator();
  eventually("one guard is left", [&] { return each(guards(), "spec.nodeName") == Names{"node1"}; });
  wait_for_pdb("1 healthy, 1 to spare");
  run(drain("node1") + " --timeout 120s");
  EXPECT_EQ(must(client("node1").range({"kept"})).items.at(0).value, "all along");
}

}  // namespace
}  // namespace etcdop::e2e
