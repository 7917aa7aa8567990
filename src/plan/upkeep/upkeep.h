#pragma once

#include <vector>

#include "plan/view.h"

// Makes Kubernetes hold what the record says. Nothing here decides anything about membership.
namespace etcdop::plan {

void keep_services(const View& view, std::vector<Step>& steps);
void keep_claims(const View& view, std::vector<Step>& steps);
void keep_pods(const View& view, const std::vector<Step>& decided, std::vector<Step>& steps);
void keep_trial(const View& view, bool wanted, std::vector<Step>& steps);
void keep_budget(const View& view, int at_least, std::vector<Step>& steps);
void keep_auth(const View& view, std::vector<Step>& steps);
// Clears away the pods and claims of former members.
void sweep(const View& view, std::vector<Step>& steps);

// Services of the cluster's names that belong to something else.
std::vector<std::string> service_clashes(const View& view);

Note note_for(const View& view, const Member& member);
api::Orders orders_for(const View& view, const MemberView& member);
api::Program program_for(const Template& from, const Revision& revision);
// So that a working pod is not given up for one that Kubernetes would refuse.
Step check_pod(const View& view, const MemberView& member, const Target& target);

}  // namespace etcdop::plan
