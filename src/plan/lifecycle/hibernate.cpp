#include "plan/lifecycle/lifecycle.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {

Decision hibernate(const View& view) {
  Decision decision;
  for (const MemberView& member : view.members) {
    if (member.pod == nullptr) continue;
    decision.waiting = "waiting for " + member.name + " to stop";
    const Verdict permit = may_disrupt(view, member, Purpose::Hibernate);
    if (permit && !member.pod->terminating)
      decision.steps.push_back({DeletePod{*permit}, "stopping " + member.name + " to hibernate"});
  }
  return decision;
}

}  // namespace etcdop::plan
