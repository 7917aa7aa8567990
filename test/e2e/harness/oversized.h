#pragma once

#include "e2e/harness/cluster.h"

namespace etcdop::e2e {

// An EtcdCluster that is far past one of the operator's limits.
struct Oversized {
  std::string name;
  std::string title;
  std::string cause;  // as its status must give it
  std::string pod;    // as JSON
  std::string state;

  // Straight to the API server, since kubectl would copy the object into an annotation.
  [[nodiscard]] Cluster post(const Namespace& ns) const;
  void wait_for_refusal(const Cluster& posted) const;
};

std::vector<Oversized> oversized_clusters();

}  // namespace etcdop::e2e
