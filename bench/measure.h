#pragma once

#include <string>
#include <vector>

#include "e2e/harness/namespace.h"

namespace etcdop::bench {

struct Sample {
  std::string id;  // its key in the JSON
  std::string title;
  Duration time;
};

// What Kubernetes and etcd alone cost: a StatefulSet of three unrelated one-member etcd pods with claims.
Sample measure_floor(const e2e::Namespace& ns, const std::string& name);

// Each stage of one cluster's life, on claims and under a writer. Throws if an acknowledged write is lost.
std::vector<Sample> measure_life(const e2e::Namespace& ns, const std::string& name, bool tls);

}  // namespace etcdop::bench
