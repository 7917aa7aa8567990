#pragma once

#include "controller/storage/location.h"
#include "plan/model/settings.h"

namespace etcdop::controller {

std::unique_ptr<Controller> start_restore_controller(Context context, BackupOptions options, plan::Settings settings);

}  // namespace etcdop::controller
