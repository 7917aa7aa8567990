#pragma once

#include "sim/world.h"

namespace etcdop::sim {

// The EtcdCluster as the operator last read or wrote it.
struct Precondition {
  std::string uid;
  int version = 0;
};

// What the API server or etcd makes of one call.
Result<> carry_out(World& world, const plan::Action& action, Precondition& object);

}  // namespace etcdop::sim
