#pragma once

#include "base/json_fwd.h"
#include "plan/model/observed.h"

namespace etcdop::controller {

// Fills in `legacy` and `command`, if the pod is laid out as coreos/etcd-operator makes them.
void read_legacy_pod(const Json& object, plan::Pod& pod);

}  // namespace etcdop::controller
