#pragma once

#include "controller/storage/location.h"

namespace etcdop::controller {

std::unique_ptr<Controller> start_backup_controller(Context context, BackupOptions options);

}  // namespace etcdop::controller
