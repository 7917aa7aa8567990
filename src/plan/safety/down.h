#pragma once

#include "plan/model/view.h"

// For the gate: the evidence on which a member is restarted without a quorum to spare.
namespace etcdop::plan {

bool is_down(const View& view, const MemberView& member);
bool gives_no_service(const View& view, const MemberView& member);
// After a CA has come with no warning: only a restart of `member` lets the operator or a peer in, and no other member
// is worth waiting for.
bool is_kept_unwell_by_certificates(const View& view, const MemberView& member);

}  // namespace etcdop::plan
