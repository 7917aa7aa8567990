#include "plan/lifecycle/lifecycle.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {

Decision hibernate(const View& view) {
  Decision decision;
  for (const MemberView& member : view.members) {
    if (member.pod == nullptr) continue;
    const Verdict permit = may_disrupt(view, member, Purpose::Hibernate);
    decision.waiting = "waiting for " + (permit ? member.name + " to stop" : permit.error().what);
    decision.min_available =
        std::max(decision.min_available, permit ? (*permit)->min_available : permit.error().min_available);
    if (permit && !member.pod->terminating)
      decision.steps.push_back({DeletePod{*permit}, "stopping " + member.name + " to hibernate"});
  }
  return decision;
}

}  // namespace etcdop::plan
