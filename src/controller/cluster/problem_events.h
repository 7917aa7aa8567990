#pragma once

#include <map>
#include <set>

#include "api/cluster_status.h"
#include "plan/model/action.h"

namespace etcdop::controller {

// One event for each kind of problem, however many members have it and however often it comes back, until the cluster
// is at rest again.
class ProblemEvents {
 public:
  // Those to emit now.
  std::vector<plan::Event> due(const std::vector<api::Problem>& problems, bool at_rest, Time now);

 private:
  std::map<api::Reason, Time> seen_since_;
  std::set<api::Reason> announced_;
};

}  // namespace etcdop::controller
