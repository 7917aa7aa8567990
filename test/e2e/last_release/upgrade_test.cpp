// The operator of the last release makes clusters, and this one takes them over. `./dev test upgrade` runs it.

#include <gmock/gmock.h>
#include <deque>
#include <ranges>

#include "e2e/harness/backup_objects.h"
#include "e2e/harness/certificates.h"
#include "e2e/harness/writer.h"
#include "kube/resource.h"

namespace etcdop::e2e {
namespace {

using testing::IsEmpty;

void install_from(const std::string& checkout, const Namespace& ns) {
  run("cd " + shell_word(checkout) + " && sandbox load dist/etcd-operator.tar" +
      " && kubectl apply --server-side --force-conflicts --filename deploy/crds" +
      " && kubectl wait --for condition=Established --filename deploy/crds" +
      " && helm upgrade --install etcd-operator deploy/helm/etcd-operator --skip-crds --namespace " + ns.name() +
      " --set-string podAnnotations.from=" + shell_word(checkout));
  ns.kubectl("rollout status deployment/etcd-operator --timeout 3m");
  ns.leading_operator();
}

// It stays the same as long as no pod, container or etcd starts again, and the clients' way in is not changed.
Names fingerprint_of(const Cluster& cluster) {
  Names parts = cluster.processes();
  for (const Object& pod : cluster.pods()) {
    const std::string log = cluster.ns().log(pod.name(), "container=etcd");
    parts.push_back(std::to_string(log.rfind("Running: ")) + " " + std::to_string(log.rfind("etcd Version")));
  }
  parts.push_back(cluster.ns().get(kube::kServices, cluster.name() + "-client")["spec"]);
  return parts;
}

TEST(LastRelease, ItsClustersKeepTheirPodsTheirStorageAndTheirReachability) {
  const Namespace ns("upgraded");
  const StoreServer minio = start_store();
  install_from(sandbox_setting("LAST_RELEASE_DIR"), ns);
  grant_access(ns, minio);
  put_secret(ns, "root", {{"password", "sesame"}});
  const std::vector<std::pair<Cluster, std::string>> clusters{
      {{ns, "plain"}, "{size: 3}"},
      {{ns, "exposed"}, "{size: 1, service: {type: NodePort}, pod: {inMemory: {sizeLimit: 200Mi}}}"},
      {{ns, "claims"}, "{size: 3, version: 3.4.23, pod: {" + kPvc + "}}"},
      {{ns, "secure", {"secure-client-tls", "root"}},
       "{size: 3, TLS: {auto: {}}, auth: {rootSecret: root}, pod: {" + kPvc + "}}"}};
  const Cluster& plain = clusters.front().first;
  for (const auto& [cluster, spec] : clusters) cluster.apply(spec);
  std::deque<Writer> writers;
  std::map<std::string, Names> before;
  for (const auto& [cluster, spec] : clusters) {
    cluster.wait_until_settled();
    writers.emplace_back(cluster);
    before[cluster.name()] = fingerprint_of(cluster);
  }
  apply_backup(ns, "log",
               "etcdCluster: {name: plain}, createBucket: true, backupPolicy: {continuous: true}, " +
                   storage(minio, "vault/plain"));
  wait_until_backed_up(ns, "log", plain.revision());

  install_from(".", ns);
  for (const auto& [cluster, spec] : clusters) {
    eventually("this release reports on " + cluster.name(),
               [&] { return cluster.object()["status.state"] == "Settled"; });
    cluster.apply(spec);
  }
  throughout(30s, "nothing restarts", [&] {
    return std::ranges::all_of(clusters | std::views::keys,
                               [&](const Cluster& one) { return fingerprint_of(one) == before[one.name()]; });
  });
  EXPECT_THAT(ns.list(kube::kNetworkPolicies), IsEmpty());

  step("Members come back on the storage that they had");
  for (const auto& [cluster, spec] : clusters)
    if (cluster.pods().size() > 1) cluster.kill_pods({cluster.leader().name()});
  for (const auto& [cluster, spec] : clusters) cluster.wait_until_settled();
  EXPECT_THAT(plain.pvcs(), IsEmpty());
  for (Writer& writer : writers) {
    writer.verify();
    writer.stop();
  }

  step("The change log goes on, and restores");
  wait_until_backed_up(ns, "log", plain.revision());
  apply_restore(ns, "copy", "etcdCluster: {name: copy, size: 1}, backup: {name: log}");
  wait_for_success(ns, kRestores, "copy");
  writers.front().verify(Cluster(ns, "copy"));
}

}  // namespace
}  // namespace etcdop::e2e
