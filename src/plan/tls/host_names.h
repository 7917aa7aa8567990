#pragma once

#include <set>

#include "plan/model/view.h"

// The names that certificates must have, whoever issues them.
namespace etcdop::plan {

std::set<std::string> member_names(const View& view);
// All by which clients reach the members.
std::set<std::string> server_names(const View& view, const std::vector<std::string>& extra_names);

}  // namespace etcdop::plan
