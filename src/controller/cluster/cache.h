#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "controller/observe/objects.h"
#include "controller/runtime/controller.h"
#include "controller/runtime/work_queue.h"
#include "kube/watcher.h"

namespace etcdop::controller {

// As a multiple of that of a cluster in plain text. Most of the rest goes on certificates and handshakes.
int cost_of_reconcile(const plan::Observed& cluster);

// Follows the clusters of one namespace, or of all, and what belongs to them. It wakes a cluster when any of that
// changes, and lets a reconcile see that nothing needs doing without a call to the API server.
class Cache {
 public:
  // `cluster` is null if there is no such cluster.
  using Wake = std::function<void(const Key&, const ClusterObject* cluster, Duration delay)>;
  Cache(const Context& context, const std::string& ns, Wake wake);

  [[nodiscard]] bool has_clusters() const { return watchers_.front().has_synced(); }
  // With all of its observation but what only its pods can tell. It may be behind, or not yet whole.
  [[nodiscard]] std::optional<ClusterObject> find(const Key& key) const;

  [[nodiscard]] std::vector<plan::ChangeLog> change_logs(const std::string& ns, std::uint64_t cluster_id) const;

 private:
  template <typename Object>
  using Table = std::map<Key, Owned<Object>>;

  template <typename Object>
  kube::Watcher::Handlers following(Table<Object>& table, Owned<Object> (*read)(const Json&));
  kube::Watcher::Handlers following_clusters();
  kube::Watcher::Handlers following_pdbs();
  kube::Watcher::Handlers following_network_policies();
  kube::Watcher::Handlers following_change_logs();
  void wake_namespace(const std::string& ns) const;
  void watch(const kube::Client& kube, kube::Watcher::Options options, kube::Watcher::Handlers handlers);
  void note_first_answer();
  void wake(const Key& cluster) const;
  void wake_for_pdb(const Key& pdb);

  Wake wake_;
  mutable std::mutex mutex_;
  std::map<Key, ClusterObject> clusters_;
  Table<plan::Pod> pods_;
  Table<plan::Pvc> pvcs_;
  Table<plan::Service> services_;
  std::map<Key, AnyPdb> pdbs_;
  bool may_use_pdbs_ = true;
  std::map<Key, AnyNetworkPolicy> network_policies_;
  bool may_use_network_policies_ = false;
  std::map<Key, plan::ChangeLog> change_logs_;
  std::size_t answers_ = 0;            // watchers that have listed or failed
  std::list<kube::Watcher> watchers_;  // last, so that they stop first
};

}  // namespace etcdop::controller
