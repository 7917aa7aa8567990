#pragma once

#include "controller/observe/objects.h"
#include "controller/runtime/work_queue.h"
#include "kube/client.h"

namespace etcdop::controller {

// The cluster and its objects, straight from the API server.
Result<ClusterObject> read_afresh(const kube::Client& kube, const Key& key);
// The same for an EtcdCluster that has just been read, or that is yet to be applied.
Result<ClusterObject> read_around(const kube::Client& kube, const Json& object);

}  // namespace etcdop::controller
