#pragma once

#include "controller/observe/access.h"

namespace etcdop::controller {

// Asks each pod's launcher and etcd, all at once, and finds the password that they accept. A pod that does not answer
// is simply left without an answer. Returns, in the order of the pods, the whole status of each etcd that answered.
std::vector<etcd::Status> ask_members(const etcd::Pool& pool, Access& access, plan::Observed& observed);

}  // namespace etcdop::controller
