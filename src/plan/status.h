#pragma once

#include "plan/model/decision.h"
#include "plan/plan.h"

namespace etcdop::plan {

// Fills in the status and notices of a plan whose steps are decided.
void describe(const View& view, const Decision& decision, Plan& plan);

}  // namespace etcdop::plan
