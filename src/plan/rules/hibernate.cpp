#include "plan/rules/rules.h"

namespace etcdop::plan {

Decision hibernate(const View& view) {
  if (!hibernating(view)) return {};
  Decision decision;
  for (const MemberView& member : view.members) {
    if (member.pod == nullptr) continue;
    decision.waiting = "waiting for " + member.name + " to stop";
    // A PVC that is being deleted lasts only as long as its pod.
    const bool keeps_data = member.durable() && member.pvc != nullptr && !member.pvc->terminating;
    if (member.pod->terminating || (!keeps_data && member.lost.empty() && member.may_have_run())) continue;
    decision.steps.push_back({DeletePod{member.name, member.pod->uid}, "stopping " + member.name + " to hibernate"});
  }
  return decision;
}

}  // namespace etcdop::plan
