#pragma once

#include <list>
#include <mutex>

#include "controller/user/reconcile.h"

namespace etcdop::controller::user {

// Keeps the EtcdUsers of the clusters that this operator serves, whatever their own labels.
//
// All users of a cluster are one item of work, so that making one never races with removing another. They have threads
// of their own, so that no password hash holds up healing.
class Users {
 public:
  // `context` must outlive this. `wake_cluster` leads to an `offer`, if the cluster is this operator's.
  Users(const Context& context, std::function<void(const Key& cluster)> wake_cluster);

  // From each reconcile of a cluster.
  void offer(const Key& cluster, const ObservedCluster& seen);
  void withdraw(const Key& cluster);

 private:
  struct Watched {
    std::string cluster;
    std::string identity;  // changes with its spec
  };
  struct KnownCluster {
    std::shared_ptr<const ClusterInfo> info;
    std::shared_ptr<Memory> memory = std::make_shared<Memory>();
    std::uint64_t settled_epoch = 0;  // in which it was last found to have no stale user
    int edits = 0;
  };

  void note(const Key& user, std::optional<Watched> watched);
  [[nodiscard]] bool has_users(const Key& cluster) const;
  std::optional<Duration> reconcile_users(const Key& cluster);
  void report_absence(const Key& cluster);
  void report_obstacle(const Key& cluster, api::Condition ready);

  const Context& context_;
  const std::function<void(const Key&)> wake_cluster_;
  StatusWriter writer_;
  std::mutex mutex_;
  std::map<Key, Watched> users_;
  std::map<Key, KnownCluster> clusters_;
  WorkQueue queue_;
  std::list<kube::Watcher> watchers_;  // last, so that they stop first
};

}  // namespace etcdop::controller::user
