#pragma once

#include "controller/cluster/access.h"
#include "controller/cluster/objects.h"
#include "controller/work_queue.h"

namespace etcdop::controller {

// The cluster and its objects, straight from the API server.
Result<ClusterObject> read_afresh(const kube::Client& kube, const Key& key);
// The same for an EtcdCluster that has just been read, or that is yet to be applied.
Result<ClusterObject> read_around(const kube::Client& kube, const Json& object);

// Asks each pod's launcher and etcd, all at once. A pod that does not answer is simply left without an answer.
// Returns, in the order of the pods, the whole status of each etcd that answered.
std::vector<etcd::Status> ask_members(const etcd::Pool& pool, const Access& access, plan::Observed& observed);

}  // namespace etcdop::controller
