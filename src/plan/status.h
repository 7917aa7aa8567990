#pragma once

#include "plan/rules/rules.h"

namespace etcdop::plan {

// Fills in the status and notices of a plan whose steps are decided. `waiting` is what the rules are waiting for.
void describe(const View& view, const Decision& decision, Plan& plan);

}  // namespace etcdop::plan
