#pragma once

#include "etcd/client.h"

namespace etcdop::etcd {

// One that is in touch with a quorum: if possible the leader, which is the nearest for writes, or a follower.
Result<Client> choose_member(const Pool& pool, const std::vector<Target>& members, bool wants_leader);

}  // namespace etcdop::etcd
