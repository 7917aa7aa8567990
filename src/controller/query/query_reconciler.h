#pragma once

#include <memory>

#include "controller/storage/location.h"

namespace etcdop::controller {

std::unique_ptr<Controller> start_query_controller(Context context, BackupOptions options);

}  // namespace etcdop::controller
