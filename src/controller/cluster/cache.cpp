#include "controller/cluster/cache.h"

#include <ranges>

#include "base/json.h"
#include "base/log.h"
#include "plan/model/tls_secrets.h"

namespace etcdop::controller {
namespace {

constexpr std::size_t kWatchers = 7;
// All of a fleet at once would starve the reconciles of the processor, and their calls would time out.
constexpr Duration kBetweenFirstReconciles = 20ms;

// The entries whose names start with `prefix`. The names of a cluster's objects all start with its own.
auto entries(auto& table, const Key& prefix) {
  return std::ranges::subrange(table.lower_bound(prefix), table.lower_bound({prefix.ns, prefix.name + '\x7f'}));
}

template <typename Object>
void collect(const std::map<Key, Owned<Object>>& table, const Key& key, const std::string& uid,
             std::vector<Object>& into) {
  for (const auto& [unused, owned] : entries(table, key))
    if (owned.cluster == key.name) into.push_back(owned.seen_by(uid));
}

// Each message once, since the watcher goes on trying.
std::function<void(const Error&)> warn_once(std::string what) {
  return [what = std::move(what), last = std::string()](const Error& error) mutable {
    if (std::exchange(last, error.message) != error.message) log::warning(what, {{"error", error.message}});
  };
}

}  // namespace

int cost_of_reconcile(const plan::Observed& cluster) {
  return plan::named_secrets(cluster.name, cluster.spec).server_secret.empty() ? 1 : 4;
}

Cache::Cache(const Context& context, const std::string& ns, Wake wake) : wake_(std::move(wake)) {
  const kube::Client& kube = context.kube;
  const kube::Selector ours{std::string(api::kAppLabel) + "=" + api::kAppName + "," + api::kClusterLabel};
  using Options = kube::Watcher::Options;
  Options clusters = context.watching(kClusters, ns);
  clusters.refused_retry = 2s;  // its Role may be applied a moment after the operator
  watch(kube, std::move(clusters), following_clusters());
  watch(kube, Options{kube::kPods, ns, ours}, following(pods_, read_pod));
  watch(kube, Options{kube::kPvcs, ns, ours}, following(pvcs_, read_pvc));
  watch(kube, Options{kube::kServices, ns, ours}, following(services_, read_service));
  watch(kube, Options{kube::kPdbs, ns}, following_pdbs());
  watch(kube, Options{kube::kNetworkPolicies, ns}, following_network_policies());
  watch(kube, Options{kBackups, ns}, following_change_logs());
}

void Cache::watch(const kube::Client& kube, kube::Watcher::Options options, kube::Watcher::Handlers handlers) {
  const auto answered = [this, once = std::make_shared<std::once_flag>()] {
    std::call_once(*once, &Cache::note_first_answer, this);
  };
  handlers.synced = [answered, synced = std::move(handlers.synced)] {
    if (synced) synced();
    answered();
  };
  handlers.failed = [answered, failed = std::move(handlers.failed)](const Error& error) {
    failed(error);
    answered();
  };
  watchers_.emplace_back(kube, std::move(options), std::move(handlers));
}

void Cache::note_first_answer() {
  const std::scoped_lock lock(mutex_);
  if (++answers_ < kWatchers) return;
  Duration delay{};
  for (const auto& [key, cluster] : clusters_)
    wake_(key, &cluster, std::exchange(delay, delay + (cost_of_reconcile(cluster.observed) * kBetweenFirstReconciles)));
}

// Until the cache is whole, every cluster would seem to lack something.
void Cache::wake(const Key& cluster) const {
  const auto found = clusters_.find(cluster);
  if (answers_ == kWatchers) wake_(cluster, found != clusters_.end() ? &found->second : nullptr, 0s);
}

template <typename Object>
kube::Watcher::Handlers Cache::following(Table<Object>& table, Owned<Object> (*read)(const Json&)) {
  return {.changed =
              [this, &table, read](const Json& object) {
                const Key key = key_of(object);
                const std::scoped_lock lock(mutex_);
                wake({key.ns, table.insert_or_assign(key, read(object)).first->second.cluster});
              },
          .deleted =
              [this, &table](const std::string& ns, const std::string& name, const std::string& /*uid*/) {
                const std::scoped_lock lock(mutex_);
                if (const auto gone = table.extract({ns, name})) wake({ns, gone.mapped().cluster});
              },
          .failed = warn_once("cannot watch the clusters' objects")};
}

kube::Watcher::Handlers Cache::following_clusters() {
  return {.changed =
              [this](const Json& object) {
                ClusterObject cluster = read_cluster(object);
                const Key key = key_of(object);
                const std::scoped_lock lock(mutex_);
                ClusterObject& cached = clusters_[key];
                const ClusterObject before = std::exchange(cached, std::move(cluster));
                if (before.inputs != cached.inputs || before.deleting != cached.deleting) wake(key);
              },
          .deleted =
              [this](const std::string& ns, const std::string& name, const std::string& /*uid*/) {
                const std::scoped_lock lock(mutex_);
                clusters_.erase({ns, name});
                wake({ns, name});
              },
          .failed = warn_once("cannot watch EtcdClusters; is their CRD installed?")};
}

void Cache::wake_for_pdb(const Key& pdb) {
  if (clusters_.contains(pdb)) return wake(pdb);
  wake_namespace(pdb.ns);
}

void Cache::wake_namespace(const std::string& ns) const {
  for (const auto& [key, cluster] : entries(clusters_, {ns, ""})) wake(key);
}

kube::Watcher::Handlers Cache::following_pdbs() {
  return {.changed =
              [this](const Json& object) {
                const Key key = key_of(object);
                const std::scoped_lock lock(mutex_);
                // The status of other people's PDBs changes often, and does not matter here.
                const bool is_new = pdbs_.insert_or_assign(key, read_pdb(object)).second;
                if (is_new || clusters_.contains(key)) wake_for_pdb(key);
              },
          .deleted =
              [this](const std::string& ns, const std::string& name, const std::string& /*uid*/) {
                const std::scoped_lock lock(mutex_);
                pdbs_.erase({ns, name});
                wake_for_pdb({ns, name});
              },
          .synced =
              [this] {
                const std::scoped_lock lock(mutex_);
                may_use_pdbs_ = true;
              },
          .failed =
              [this, warn = warn_once("the quorum guard is off")](const Error& error) {
                if (error.code != Code::Forbidden) return;
                warn(error);
                const std::scoped_lock lock(mutex_);
                may_use_pdbs_ = false;
              }};
}

kube::Watcher::Handlers Cache::following_network_policies() {
  const auto note = [this](const Key& key, std::optional<AnyNetworkPolicy> policy) {
    const std::scoped_lock lock(mutex_);
    const auto old = network_policies_.extract(key);
    const std::string cluster = policy ? policy->policy.cluster : old ? old.mapped().policy.cluster : "";
    if (policy) network_policies_.emplace(key, std::move(*policy));
    cluster.empty() ? wake_namespace(key.ns) : wake({key.ns, cluster});
  };
  const auto allow = [this](bool allowed) {
    const std::scoped_lock lock(mutex_);
    may_use_network_policies_ = allowed;
  };
  return {.changed = [note](const Json& object) { note(key_of(object), read_network_policy(object)); },
          .deleted = [note](const std::string& ns, const std::string& name,
                            const std::string& /*uid*/) { note({ns, name}, std::nullopt); },
          .synced = [allow] { allow(true); },
          .failed =
              [allow, warn = warn_once("the operator makes no NetworkPolicies")](const Error& error) {
                if (error.code != Code::Forbidden) return;
                warn(error);
                allow(false);
              }};
}

// They wake nothing, since the next health check is soon enough. Without the kind there are none.
kube::Watcher::Handlers Cache::following_change_logs() {
  const auto note = [this](const Key& key, const std::optional<plan::ChangeLog>& log) {
    const std::scoped_lock lock(mutex_);
    change_logs_.erase(key);
    if (log) change_logs_.emplace(key, *log);
  };
  return {.changed = [note](const Json& object) { note(key_of(object), read_change_log(object)); },
          .deleted = [note](const std::string& ns, const std::string& name,
                            const std::string& /*uid*/) { note({ns, name}, std::nullopt); },
          .failed = [](const Error&) {}};
}

std::vector<plan::ChangeLog> Cache::change_logs(const std::string& ns, std::uint64_t cluster_id) const {
  const std::scoped_lock lock(mutex_);
  std::vector<plan::ChangeLog> logs;
  for (const auto& [unused, log] : entries(change_logs_, {ns, ""}))
    if (log.cluster_id == cluster_id && cluster_id != 0) logs.push_back(log);
  return logs;
}

std::optional<ClusterObject> Cache::find(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = clusters_.find(key);
  if (found == clusters_.end()) return std::nullopt;
  ClusterObject cluster = found->second;
  plan::Observed& observed = cluster.observed;
  collect(pods_, key, observed.uid, observed.pods);
  collect(pvcs_, key, observed.uid, observed.pvcs);
  collect(services_, key, observed.uid, observed.services);
  for (const auto& [unused, pdb] : entries(pdbs_, {key.ns, ""})) add_if_relevant(pdb, observed, observed.pdbs);
  observed.may_use_pdbs = may_use_pdbs_;
  for (const auto& [unused, policy] : entries(network_policies_, {key.ns, ""}))
    add_if_relevant(policy, observed, observed.network_policies);
  observed.may_use_network_policies = may_use_network_policies_;
  return cluster;
}

}  // namespace etcdop::controller
