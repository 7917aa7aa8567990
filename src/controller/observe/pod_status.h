#pragma once

#include "base/json_fwd.h"
#include "plan/model/observed.h"

namespace etcdop::controller {

// The element of `list` whose `key` is `value`, or null.
const Json& element(const Json& list, std::string_view key, std::string_view value);

// Fills in what Kubernetes reports in a pod's status.
void read_pod_status(const Json& object, plan::Pod& pod);

}  // namespace etcdop::controller
