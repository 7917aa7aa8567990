#pragma once

#include "controller/cluster/access.h"
#include "controller/cluster/objects.h"
#include "controller/controller.h"
#include "plan/manifests/manifests.h"

namespace etcdop::controller {

// Carries out one action, with one call to Kubernetes or to etcd.
Result<> act(const Context& context, const plan::Platform& platform, const ClusterObject& cluster, Access& access,
             const plan::Action& action);

}  // namespace etcdop::controller
