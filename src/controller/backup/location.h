#pragma once

#include "api/backup.h"
#include "backup/task.h"
#include "controller/backup/controllers.h"
#include "controller/work_queue.h"

// Turns the references in a spec into what a worker needs. This is the one place that decides what a tenant can reach:
// Secrets come from the object's own namespace, and nothing in a spec bears on the platform store's account or bucket.
// Whatever is missing, and may yet be applied, is NotReady.
namespace etcdop::controller {

// `storage` with no type means the platform store's place for the EtcdBackup `backup_name`.
Result<backup::Location> locate(const Context& context, const BackupOptions& options, const std::string& ns,
                                const api::Storage& storage, const std::string& backup_name,
                                const std::string& encryption_secret);

// Where an EtcdBackup keeps its data.
Result<backup::Location> locate_backup(const Context& context, const BackupOptions& options, const Key& backup,
                                       const api::BackupSpec& spec);
Result<backup::Location> locate_backup(const Context& context, const BackupOptions& options, const std::string& ns,
                                       const std::string& backup_name);

Result<std::vector<etcd::Target>> members_to_back_up(const Context& context, const std::string& ns,
                                                     const api::BackupSpec& spec);

// "<bucket>/<key>", as a spec gives a path.
std::string object_name(const backup::Location& location, const std::string& key);

}  // namespace etcdop::controller
