#pragma once

#include "protocol/worker.h"
#include "store/store.h"

namespace etcdop::backup {

// A bucket of the platform store is named after its namespace, and a name can be used again. So the first namespace
// to use a bucket marks it, and any other is refused.
Result<> check_bucket_owner(store::Store& store, const protocol::Task& task);

}  // namespace etcdop::backup
