#include "controller/runtime/metrics.h"

namespace etcdop::controller {
namespace {

constexpr Metrics::Name kMembers{"etcd_operator_cluster_members", "Members of a cluster, by their role"};
constexpr Metrics::Name kCondition{"etcd_operator_cluster_condition",
                                   "Whether a condition in a cluster's status holds, with its present reason"};

}  // namespace

void export_health(Metrics& metrics, const Metrics::Labels& cluster, const std::vector<api::MemberDetails>& members,
                   const std::vector<api::Condition>& conditions) {
  Metrics::Values roles;
  for (const char* role : {"leader", "follower", "learner", "joining", "down"}) roles[{{"role", role}}] = 0;
  for (const api::MemberDetails& member : members) ++roles[{{"role", name_of(member.role)}}];
  metrics.set_all(kMembers, cluster, roles);

  Metrics::Values states;
  for (const api::Condition& condition : conditions)
    states[{{"type", name_of(condition.type)}, {"reason", name_of(condition.reason)}}] = condition.holds ? 1 : 0;
  metrics.set_all(kCondition, cluster, states);
}

}  // namespace etcdop::controller
