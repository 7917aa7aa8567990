#pragma once

#include "controller/observe/access.h"
#include "controller/observe/objects.h"
#include "controller/runtime/controller.h"
#include "plan/resources/manifests.h"

namespace etcdop::controller {

// By the words of the API server, which gives no code for it.
inline bool exceeds_quota(const Error& error) { return error.message.contains("exceeded quota"); }

// Carries out one action, with one call to Kubernetes or to etcd.
Result<> act(const Context& context, const plan::Platform& platform, const ClusterObject& cluster,
             const api::Metadata& common, Access& access, const plan::Action& action);

}  // namespace etcdop::controller
