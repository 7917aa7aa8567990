#pragma once

#include "e2e/harness/backup_stores.h"
#include "e2e/harness/namespace.h"
#include "e2e/harness/wait.h"

// EtcdBackups and EtcdRestores. Each `spec` is YAML in flow style, without its outer braces.
namespace etcdop::e2e {

inline constexpr kube::Resource kBackups{kClusters.api_version, "etcdbackups"};
inline constexpr kube::Resource kRestores{kClusters.api_version, "etcdrestores"};

void apply_backup(const Namespace& ns, const std::string& name, const std::string& spec);
void apply_restore(const Namespace& ns, const std::string& name, const std::string& spec);

// Both return the object.
Object wait_for_success(const Namespace& ns, kube::Resource kind, const std::string& name, Duration timeout = kTimeout);
// For a reason that holds `cause`. Fails if it succeeds instead.
Object wait_for_refusal(const Namespace& ns, kube::Resource kind, const std::string& name, const std::string& cause);

// Waits until a continuous backup holds `revision`, and returns the time up to which it holds every write.
Time wait_until_backed_up(const Namespace& ns, const std::string& backup, std::int64_t revision);

// On an address that the sandbox's pods can reach.
StoreServer start_store(StoreServer::Kind kind = StoreServer::Kind::Minio,
                        StoreServer::Transport transport = StoreServer::Transport::Plain);
// Gives the namespace the Secrets `store` and `wrong-store`, and the ConfigMap `store-ca`.
void grant_access(const Namespace& ns, const StoreServer& server);
// The fields of a spec that name `path` on that server.
std::string storage(const StoreServer& server, const std::string& path, const std::string& secret = "store");
// Runs `etcd-operator export` for `path` on MinIO, as someone with only its credentials would.
void export_backup(const StoreServer& minio, const std::string& path, const std::string& file,
                   const std::string& options = "");

}  // namespace etcdop::e2e
