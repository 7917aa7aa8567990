#pragma once

#include <vector>

#include "controller/work_queue.h"
#include "etcd/client.h"
#include "kube/client.h"
#include "plan/observed.h"

namespace etcdop::controller {

// How to talk to the members of one cluster.
class Access {
 public:
  [[nodiscard]] etcd::Target target_for(const plan::Pod& pod) const;
};

// For other jobs: the members of an EtcdCluster that Kubernetes calls Ready, with its certificates and login.
Result<std::vector<etcd::Target>> ready_members(const kube::Client& kube, const Key& cluster);

}  // namespace etcdop::controller
