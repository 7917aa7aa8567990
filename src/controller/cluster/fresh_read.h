#pragma once

#include "controller/cluster/objects.h"
#include "controller/work_queue.h"
#include "kube/client.h"

namespace etcdop::controller {

// The cluster and its objects, straight from the API server.
Result<ClusterObject> read_afresh(const kube::Client& kube, const Key& key);
// The same for an EtcdCluster that has just been read, or that is yet to be applied.
Result<ClusterObject> read_around(const kube::Client& kube, const Json& object);

}  // namespace etcdop::controller
