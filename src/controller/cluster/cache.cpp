#include "controller/cluster/cache.h"

#include <ranges>

#include "base/json.h"
#include "base/log.h"
#include "controller/job.h"

namespace etcdop::controller {
namespace {

constexpr std::size_t kWatchers = 5;
// All of a fleet at once would starve the passes of the processor, and their calls would time out.
constexpr Duration kBetweenFirstPasses = 20ms;

Key key_of(const Json& object) {
  return {string_at(object, {"metadata", "namespace"}), string_at(object, {"metadata", "name"})};
}

// The entries whose names start with `prefix`. The names of a cluster's objects all start with its own.
auto entries(auto& table, const Key& prefix) {
  return std::ranges::subrange(table.lower_bound(prefix), table.lower_bound({prefix.ns, prefix.name + '\x7f'}));
}

template <typename Object>
void collect(const std::map<Key, Owned<Object>>& table, const Key& key, const std::string& uid,
             std::vector<Object>& into) {
  for (const auto& [unused, owned] : entries(table, key)) {
    if (owned.cluster == key.name) into.push_back(owned.seen_by(uid));
  }
}

// Each message once, since the watcher goes on trying.
std::function<void(const Error&)> warn_once(std::string what) {
  return [what = std::move(what), last = std::string()](const Error& error) mutable {
    if (std::exchange(last, error.message) != error.message) log::warning(what, {{"error", error.message}});
  };
}

}  // namespace

Cache::Cache(const Context& context, const std::string& ns, Wake wake) : wake_(std::move(wake)) {
  const kube::Client& kube = context.kube;
  const kube::Selector ours{std::string(api::kAppLabel) + "=" + api::kAppName + "," + api::kClusterLabel};
  using Options = kube::Watcher::Options;
  Options clusters = context.watching(kClusters, ns);
  clusters.refused_retry = 2s;  // its Role may be applied a moment after the operator
  watch(kube, std::move(clusters), following_clusters());
  watch(kube, Options{kube::kPods, ns, ours}, following(pods_, read_pod));
  watch(kube, Options{kube::kClaims, ns, ours}, following(claims_, read_claim));
  watch(kube, Options{kube::kServices, ns, ours}, following(services_, read_service));
  watch(kube, Options{kube::kBudgets, ns}, following_budgets());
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
  for (const auto& [key, cluster] : clusters_) wake_(key, std::exchange(delay, delay + kBetweenFirstPasses));
}

// Until the cache is whole, every cluster would seem to lack something.
void Cache::wake(const Key& cluster) const {
  if (answers_ == kWatchers) wake_(cluster, 0s);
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
                if (cached.inputs != cluster.inputs) wake(key);
                cached = std::move(cluster);
              },
          .deleted =
              [this](const std::string& ns, const std::string& name, const std::string& /*uid*/) {
                const std::scoped_lock lock(mutex_);
                clusters_.erase({ns, name});
                wake({ns, name});
              },
          .failed = warn_once("cannot watch EtcdClusters; is their CRD installed?")};
}

void Cache::wake_for_budget(const Key& budget) {
  if (clusters_.contains(budget)) return wake(budget);
  for (const auto& [key, cluster] : entries(clusters_, {budget.ns, ""})) wake(key);
}

kube::Watcher::Handlers Cache::following_budgets() {
  return {.changed =
              [this](const Json& object) {
                const Key key = key_of(object);
                const std::scoped_lock lock(mutex_);
                // The status of other people's budgets changes often, and does not matter here.
                const bool is_new = budgets_.insert_or_assign(key, read_budget(object)).second;
                if (is_new || clusters_.contains(key)) wake_for_budget(key);
              },
          .deleted =
              [this](const std::string& ns, const std::string& name, const std::string& /*uid*/) {
                const std::scoped_lock lock(mutex_);
                budgets_.erase({ns, name});
                wake_for_budget({ns, name});
              },
          .synced =
              [this] {
                const std::scoped_lock lock(mutex_);
                may_use_budgets_ = true;
              },
          .failed =
              [this, warn = warn_once("the quorum guard is off")](const Error& error) {
                if (error.code != Code::Forbidden) return;
                warn(error);
                const std::scoped_lock lock(mutex_);
                may_use_budgets_ = false;
              }};
}

std::optional<ClusterObject> Cache::find(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = clusters_.find(key);
  if (found == clusters_.end()) return std::nullopt;
  ClusterObject cluster = found->second;
  plan::Observed& observed = cluster.observed;
  collect(pods_, key, observed.uid, observed.pods);
  collect(claims_, key, observed.uid, observed.claims);
  collect(services_, key, observed.uid, observed.services);
  for (const auto& [unused, budget] : entries(budgets_, {key.ns, ""}))
    add_if_relevant(budget, observed, observed.budgets);
  observed.may_use_budgets = may_use_budgets_;
  return cluster;
}

}  // namespace etcdop::controller
