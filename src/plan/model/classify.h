#pragma once

#include "plan/model/view.h"

// Turns an observation into the facts that rules go by. Only View's constructor calls these.
namespace etcdop::plan {

// Fills in the members, etcd's membership and the quorum.
void classify_members(View& view);
// What also depends on the spec in force and the target, and with it the lifecycle.
void classify_against_spec(View& view);

}  // namespace etcdop::plan
