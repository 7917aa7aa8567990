#pragma once

#include "api/cluster_status.h"
#include "controller/observe/access.h"
#include "plan/user/plan.h"

namespace etcdop::controller::user {

// What a cluster's own reconcile has at hand.
struct ObservedCluster {
  const plan::Observed& observed;
  const api::ClusterSpec& spec;
  const api::ClusterStatus& status;
  const Access& access;
};

// All that it takes to keep a cluster's users, so that this needs no look of its own at the pods.
struct ClusterInfo {
  plan::user::Cluster cluster;
  std::uint64_t cluster_id = 0;
  std::vector<etcd::Target> members;  // the healthy ones, with root's login
  api::Metadata common;
  std::map<std::string, std::string> shared;  // what the Secrets of all its users hold
  // Under `TLS.auto`, where each user gets a certificate of its own.
  std::optional<api::AutoTls> issuing;
  plan::KeptSecret<plan::Authority> authority;
  Secret authority_secret;

  // Whether no user would be treated differently.
  [[nodiscard]] bool is_like(const ClusterInfo& other) const;
};

ClusterInfo cluster_info_of(const ObservedCluster& seen);

}  // namespace etcdop::controller::user
