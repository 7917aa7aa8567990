#include "controller/user/users.h"

#include "base/json.h"
#include "base/log.h"

namespace etcdop::controller::user {
namespace {

constexpr std::size_t kMostThreads = 16;
// Neither etcd's users nor Secrets can be watched.
constexpr Duration kCheckInterval = 10s;

}  // namespace

Users::Users(const Context& context, std::function<void(const Key&)> wake_cluster)
    : context_(context),
      wake_cluster_(std::move(wake_cluster)),
      writer_(context.kube, kUsers),
      queue_(
          std::bind_front(&Users::reconcile_users, this),
          [this](const Key& cluster, const Error& error) {
            report_obstacle(cluster, {api::ConditionType::Ready, false, api::Reason::InternalError,
                                      "please report this fault in the operator: " + error.message, true});
          },
          kMostThreads, context.own_namespace) {
  const kube::Watcher::Handlers handlers{
      .changed =
          [this](const Json& object) {
            const std::string identity =
                to_text({at(object, {"metadata", "uid"}), at(object, {"metadata", "generation"})});
            note(key_of(object), Watched{read_user(object).cluster(), identity});
          },
      .deleted = [this](const std::string& ns, const std::string& name, const std::string&) { note({ns, name}, {}); },
      .failed =
          [said = false](const Error& error) mutable {
            if ((error.code == Code::NotFound || error.code == Code::Forbidden) && !std::exchange(said, true))
              log::warning("etcdusers are off until their CRD exists and may be watched", {{"error", error.message}});
          }};
  for (const std::string& ns : context.namespaces) {
    kube::Watcher::Options options = context.watching(kUsers, ns);
    options.selector = {};
    watchers_.emplace_back(context.kube, std::move(options), handlers);
  }
}

void Users::note(const Key& user, std::optional<Watched> watched) {
  std::set<Key> affected;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto old = users_.find(user); old != users_.end()) {
      if (watched && watched->identity == old->second.identity) return;
      affected.insert({user.ns, old->second.cluster});
      users_.erase(old);
    }
    if (watched) affected.insert({user.ns, users_.emplace(user, std::move(*watched)).first->second.cluster});
    for (const Key& cluster : affected) {
      if (const auto known = clusters_.find(cluster); known != clusters_.end()) {
        known->second.settled_epoch = 0;
        ++known->second.edits;
      }
    }
  }
  for (const Key& cluster : affected) {
    wake_cluster_(cluster);
    queue_.wake(cluster);
  }
}

bool Users::has_users(const Key& cluster) const {
  for (auto user = users_.lower_bound({cluster.ns, ""}); user != users_.end() && user->first.ns == cluster.ns; ++user)
    if (user->second.cluster == cluster.name) return true;
  return false;
}

void Users::offer(const Key& cluster, const ObservedCluster& seen) {
  const std::scoped_lock lock(mutex_);
  const auto known = clusters_.find(cluster);
  // A cluster with no EtcdUsers is looked at once in each epoch, since restored data may have users that are stale.
  const bool is_swept = known != clusters_.end() && known->second.settled_epoch == seen.status.cluster_id;
  if (!has_users(cluster) && (is_swept || !seen.observed.auth.is_on())) {
    if (known != clusters_.end()) known->second.info.reset();
    return;
  }
  auto info = std::make_shared<const ClusterInfo>(cluster_info_of(seen));
  const auto before = std::exchange(clusters_[cluster].info, info);
  if (before == nullptr || !before->is_like(*info)) queue_.wake(cluster);
}

void Users::withdraw(const Key& cluster) {
  const std::scoped_lock lock(mutex_);
  clusters_.erase(cluster);
  if (has_users(cluster)) queue_.wake(cluster);
}

std::optional<Duration> Users::reconcile_users(const Key& cluster) {
  std::unique_lock lock(mutex_);
  const KnownCluster before = clusters_.contains(cluster) ? clusters_.at(cluster) : KnownCluster{};
  const bool is_named = has_users(cluster);
  lock.unlock();
  if (before.info == nullptr) {
    if (!is_named) return std::nullopt;
    report_absence(cluster);
    return kCheckInterval;
  }

  const Outcome outcome = reconcile(context_, writer_, cluster, *before.info, *before.memory);
  if (outcome != Outcome::Settled) return outcome == Outcome::Changed ? 0s : kCheckInterval / 2;
  lock.lock();
  if (const auto after = clusters_.find(cluster); after != clusters_.end() && after->second.edits == before.edits)
    after->second.settled_epoch = before.info->cluster_id;
  return is_named ? std::optional(kCheckInterval) : std::nullopt;
}

// One that exists is another operator's, or has yet to be reconciled.
void Users::report_absence(const Key& cluster) {
  if (!cluster.name.empty() && !failed_with(context_.kube.get(kClusters, cluster.ns, cluster.name), Code::NotFound))
    return;
  report_obstacle(cluster, {api::ConditionType::Ready, false, api::Reason::Waiting,
                            "EtcdCluster " + cluster.name + " does not exist"});
}

void Users::report_obstacle(const Key& cluster, api::Condition ready) {
  Memory none;
  reconcile(context_, writer_, cluster, {.cluster = {cluster.name, std::move(ready)}}, none);
}

}  // namespace etcdop::controller::user
