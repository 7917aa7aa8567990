#pragma once

#include "plan/model/view.h"

namespace etcdop::plan {

void sync_auth(const View& view, std::vector<Step>& steps);
// AuthReady, for a cluster that has auth or is to have it.
std::optional<Condition> auth_condition(const View& view);

}  // namespace etcdop::plan
