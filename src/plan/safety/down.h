#pragma once

#include "plan/model/view.h"

// For the gate: the evidence on which a member is restarted without a quorum to spare.
namespace etcdop::plan {

bool is_starting(const MemberView& member);
bool is_down(const View& view, const MemberView& member);
bool gives_no_service(const View& view, const MemberView& member);

}  // namespace etcdop::plan
