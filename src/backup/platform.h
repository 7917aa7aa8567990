#pragma once

#include <string>

#include "store/config.h"

// The platform store: one account of the administrator's, with a bucket for each namespace.
namespace etcdop::backup {

Result<> check_platform_prefix(const std::string& prefix);

// Valid for every provider, and never the same for two IDs, whatever a tenant names a namespace.
// Stored backups are found by it, so it can never change.
std::string platform_bucket(const std::string& prefix, const std::string& id);

// Where in its bucket an EtcdBackup's snapshots go.
std::string platform_key(const std::string& backup_name);

// The account that the Secret of --backup-store-secret describes, with no bucket yet.
Result<store::Config> read_platform_secret(const store::Secret& secret);

}  // namespace etcdop::backup
