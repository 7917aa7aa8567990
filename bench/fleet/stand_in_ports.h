#pragma once

#include <memory>

#include "fleet/stand_in_members.h"
#include "kube/client.h"

namespace etcdop::bench {

// Serves the launcher's port and etcd's client port on every address, for as long as the result is kept.
std::shared_ptr<void> serve(StandInMembers& members, const kube::Client& kube);

}  // namespace etcdop::bench
