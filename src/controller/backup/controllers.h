#pragma once

#include <memory>
#include <string>

#include "api/version.h"
#include "controller/controller.h"

namespace etcdop::controller {

inline constexpr kube::Resource kBackups{api::kApiVersion, "etcdbackups"};
inline constexpr kube::Resource kRestores{api::kApiVersion, "etcdrestores"};

struct BackupOptions {
  // The platform store: at most one of the two.
  std::string store_secret;  // in the operator's own namespace
  std::string store_folder;
  std::string store_prefix = "etcd-backups";
  bool allow_ambient_credentials = false;
  int most_at_once = 2;  // for backups, and again for restores

  [[nodiscard]] bool has_platform_store() const { return !store_secret.empty() || !store_folder.empty(); }
};

std::unique_ptr<Controller> start_backup_controller(Context context, BackupOptions options);
// `default_version` is what a cluster that names none is given.
std::unique_ptr<Controller> start_restore_controller(Context context, BackupOptions options,
                                                     api::Version default_version);

}  // namespace etcdop::controller
