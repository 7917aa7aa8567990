#include "controller/cluster/access.h"

#include "controller/cluster/observe.h"
#include "plan/view.h"

namespace etcdop::controller {

etcd::Target Access::target_for(const plan::Pod& pod) const { return {.address = pod.ip}; }

Result<std::vector<etcd::Target>> ready_members(const kube::Client& kube, const Key& key) {
  const auto cluster = read_afresh(kube, key);
  RETURN_IF_ERROR(cluster);
  const plan::Observed& observed = cluster->observed;
  const Access access;
  std::vector<etcd::Target> targets;
  for (const plan::Pod& pod : observed.pods) {
    const bool is_member = observed.record && plan::named(observed.record->members, pod.name) != nullptr;
    if (is_member && pod.ready && !pod.terminating) targets.push_back(access.target_for(pod));
  }
  return targets;
}

}  // namespace etcdop::controller
