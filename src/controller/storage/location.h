#pragma once

#include "api/backup.h"
#include "api/backup_status.h"
#include "controller/runtime/controller.h"
#include "plan/resources/manifests.h"
#include "protocol/worker.h"

// Turns the references in a spec into what a worker needs. This is the one place that decides what a tenant can reach:
// Secrets come from the object's own namespace, and nothing in a spec bears on the platform store's account or bucket.
// Whatever is missing, and may yet be applied, is NotReady.
namespace etcdop::controller {

struct BackupOptions {
  // The platform store: at most one of the two.
  std::string store_secret;  // in the operator's own namespace
  std::string store_folder;
  std::string store_prefix = "etcd-backups";
  bool allow_ambient_credentials = false;
  int most_at_once = 2;           // for backups, and again for restores
  int most_logs_per_tenant = 20;  // each keeps a process
  // For scratch pods. A program that only backs up can do without, until it has to verify.
  Result<plan::Platform> platform = fail(Code::Internal, "the operator's image is not known");
  std::string lock_name;

  [[nodiscard]] bool has_platform_store() const { return !store_secret.empty() || !store_folder.empty(); }
};

// Adds what is wrong with the path, if there is one.
void check_path(const api::Storage& storage, bool may_be_folder, api::Findings& findings);

// `storage` with no type means the platform store's place for the EtcdBackup `backup_name`.
Result<protocol::Location> locate(const Context& context, const BackupOptions& options, const std::string& ns,
                                  const api::Storage& storage, const std::string& backup_name,
                                  const std::string& encryption_secret);

// Where an EtcdBackup keeps its data.
Result<protocol::Location> locate_backup(const Context& context, const BackupOptions& options, const Key& backup,
                                         const api::BackupSpec& spec);
Result<protocol::Location> locate_backup(const Context& context, const BackupOptions& options, const std::string& ns,
                                         const std::string& backup_name);

// Where a restore, a standby or a query reads from. `is_missing` is set if it names an EtcdBackup that does not exist.
Result<protocol::Location> locate_source(const Context& context, const BackupOptions& options, const std::string& ns,
                                         const api::BackupSource& source, bool* is_missing = nullptr);

Result<std::vector<etcd::Target>> members_to_back_up(const Context& context, const std::string& ns,
                                                     const api::BackupSpec& spec);

// With the encryptionSecret that the spec has lost, until the user has consented to that.
api::BackupSpec in_force(api::BackupSpec spec, const api::BackupStatus& status);

// Tells `location` what an EtcdBackup's status says has been stored, so that a last segment cannot go missing
// unnoticed.
void note_reported(protocol::Location& location, const api::BackupStatus& status);

}  // namespace etcdop::controller
