#pragma once

#include "plan/model/view.h"

// Whether a quorum is gone, and whether it can come back. A member that merely does not answer proves neither.
namespace etcdop::plan {

// By etcd's word, or by the launchers' where the operator cannot reach etcd.
bool quorum_is_back(const View& view);
// Worth opening an incident for, which an election among members that are all up is not.
bool quorum_is_lost(const View& view);
// No majority can return on its own data, and no member is still taking writes.
bool beyond_repair(const View& view);
// No quorum can take another write, even while the operator is not looking.
bool writes_have_ended(const View& view);
// Some member says who votes, and all that do name this one.
bool is_voter_by_all_accounts(const View& view, const std::string& name);

}  // namespace etcdop::plan
