#pragma once

#include <functional>

#include "e2e/harness/backup_stores.h"
#include "e2e/harness/cluster.h"

// A cluster that is written to, and its continuous backups.
namespace etcdop::bench {

// Three members on PVCs, once they have settled.
e2e::Cluster start_busy_cluster(const e2e::Namespace& ns, bool tls);
// Into the bucket "bench", under the EtcdBackup's name.
std::string log_manifest(const std::string& name, const e2e::Cluster& cluster, const e2e::StoreServer& store);
// Sixteen clients put 256 bytes as fast as they can, for as long as `goes_on` says so of the writes so far. Returns
// those.
int write_while(const etcd::Client& client, const std::function<bool(int writes)>& goes_on);

}  // namespace etcdop::bench
