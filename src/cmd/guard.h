#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace etcdop::cmd {

// `etcd-operator guard ENDPOINT...`: the process in a quorum guard's pod. Serves its readiness until told to stop.
Result<> run_guard(const std::vector<std::string>& endpoints);

}  // namespace etcdop::cmd
