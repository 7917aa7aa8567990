#pragma once

#include "controller/runtime/controller.h"
#include "controller/runtime/status_writer.h"
#include "controller/user/accounts.h"
#include "controller/user/cluster_info.h"

namespace etcdop::controller::user {

plan::user::User read_user(const Json& object);

// What is remembered of one cluster's users.
struct Memory {
  Accounts accounts;
  std::vector<std::string> last_done;
};

enum class Outcome {
  Settled,
  Changed,  // so another reconcile is due at once
  Unfinished,
};

// Observes, plans and acts for all EtcdUsers of a cluster.
Outcome reconcile(const Context& context, StatusWriter& writer, const Key& cluster, const ClusterInfo& info,
                  Memory& memory);

}  // namespace etcdop::controller::user
