#pragma once

#include "plan/model/view.h"

namespace etcdop::plan {

// Why members do not start or have been killed, each with its next step. Nothing is acted on by these.
std::vector<api::Problem> diagnose(const View& view);
std::optional<api::Problem> diagnose(const View& view, const MemberView& member);

// For a step that Kubernetes or etcd has refused.
api::Problem diagnose_refusal(const std::string& message);

}  // namespace etcdop::plan
