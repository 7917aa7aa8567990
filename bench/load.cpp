#include "load.h"

#include <atomic>
#include <format>
#include <ranges>

#include "base/parallel.h"
#include "e2e/harness/backup_objects.h"

namespace etcdop::bench {

e2e::Cluster start_busy_cluster(const e2e::Namespace& ns, bool tls) {
  e2e::Cluster cluster(ns, tls ? "secure" : "busy", {.tls_secret = tls ? "secure-client-tls" : ""});
  cluster.apply("{size: 3, volumeRetention: Delete, pod: {" + e2e::kPvc + (tls ? "}, TLS: {auto: {}}}" : "}}"));
  cluster.wait_until_settled();
  return cluster;
}

std::string log_manifest(const std::string& name, const e2e::Cluster& cluster, const e2e::StoreServer& store) {
  return std::format(
      "---\napiVersion: {}\nkind: EtcdBackup\nmetadata: {{name: {}}}\nspec: {{etcdCluster: {{name: {}}}, "
      "createBucket: true, backupPolicy: {{continuous: true}}, {}}}\n",
      e2e::kBackups.api_version, name, cluster.name(), e2e::storage(store, "bench/" + name));
}

int write_while(const etcd::Client& client, const std::function<bool(int writes)>& goes_on) {
  constexpr int kClients = 16;
  std::atomic<int> writes = 0;
  return std::ranges::max(in_parallel(std::ranges::to<std::vector>(std::views::iota(0, kClients)), [&](int index) {
    const std::string value(256, 'v');
    for (int key = 0; goes_on(writes); ++key)
      if (client.put(std::format("{}/{}", index, key % 100), value)) ++writes;
    return writes.load();
  }));
}

}  // namespace etcdop::bench
