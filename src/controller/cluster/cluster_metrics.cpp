#include "controller/cluster/cluster_metrics.h"

#include "controller/observe/prober.h"

namespace etcdop::controller {
namespace {

constexpr Metrics::Name kManaged{"etcd_operator_controller_clusters", "Number of clusters managed by the controller"};
constexpr Metrics::Name kCreated{"etcd_operator_controller_clusters_created", "Clusters that came under management"};
constexpr Metrics::Name kDeleted{"etcd_operator_controller_clusters_deleted", "Clusters that were deleted"};
constexpr Metrics::Name kModified{"etcd_operator_controller_clusters_modified", "Edits to the spec of a cluster"};
constexpr Metrics::Name kFailed{"etcd_operator_controller_clusters_failed",
                                "Times that a cluster's phase became Failed"};
constexpr Metrics::Name kReconcileDuration{"etcd_operator_cluster_reconcile_duration",
                                           "Duration of a reconcile, in seconds"};
constexpr Metrics::Name kReconcileFailed{"etcd_operator_cluster_reconcile_failed",
                                         "Calls that failed during a reconcile"};
constexpr Metrics::Name kState{"etcd_operator_cluster_state", "1 for the worst that is true of a cluster"};
constexpr Metrics::Name kStandbyLag{"etcd_operator_standby_lag_seconds",
                                    "How long ago a standby last had all that its source offered; absent if unknown"};
constexpr Metrics::Name kCertificateExpiry{"etcd_operator_certificate_expiry_timestamp_seconds",
                                           "When the certificate in a Secret, or its CA, expires"};

Metrics::Labels labels_of(const Key& cluster) { return {{"namespace", cluster.ns}, {"cluster", cluster.name}}; }

// An ExternalEtcd may have the same name.
Metrics::Labels health_labels_of(const Key& cluster) {
  Metrics::Labels labels = labels_of(cluster);
  labels["kind"] = "EtcdCluster";
  return labels;
}

void export_state(Metrics& metrics, const Metrics::Labels& cluster, api::Reason state) {
  Metrics::Values values;
  values[{{"state", name_of(state)}}] = 1;
  metrics.set_all(kState, cluster, values);
}

Metrics::Values expiries_in(const plan::Observed& observed) {
  Metrics::Values values;
  const auto add = [&](const std::string& secret, Time expiry) {
    values[{{"secret", secret}}] = std::chrono::duration<double>(expiry.time_since_epoch()).count();
  };
  for (const plan::Credential& credential : observed.credentials)
    if (credential.expiry != Time{}) add(credential.secret, credential.expiry);
  for (const auto& leaf : observed.leaves)
    if (leaf.content) add(leaf.name, leaf.content->expiry);
  if (observed.authority.content) add(observed.authority.name, observed.authority.content->expiry);
  return values;
}

}  // namespace

ClusterMetrics::ClusterMetrics(Metrics& metrics) : metrics_(metrics) {
  metrics_.set(kManaged, {}, 0);
  for (const auto& counter : {kCreated, kDeleted, kModified, kFailed}) metrics_.count(counter, {}, 0);
}

void ClusterMetrics::count_managed(int more) {
  const std::scoped_lock lock(mutex_);
  metrics_.set(kManaged, {}, managed_ += more);
}

void ClusterMetrics::taken_on() {
  metrics_.count(kCreated);
  count_managed(1);
}

void ClusterMetrics::let_go(const Key& cluster) {
  metrics_.count(kDeleted);
  count_managed(-1);
  metrics_.forget({{"ClusterName", cluster.name}});
  metrics_.forget(labels_of(cluster));
}

void ClusterMetrics::edited() const { metrics_.count(kModified); }

void ClusterMetrics::entered_phase_failed() const { metrics_.count(kFailed); }

void ClusterMetrics::call_failed(const Error& error) const {
  metrics_.count(kReconcileFailed, {{"Reason", error.code == Code::Unavailable ? "Unavailable" : "Refused"}});
}

void ClusterMetrics::broken(const Key& cluster, const std::vector<api::Condition>& conditions) const {
  export_health(metrics_, health_labels_of(cluster), {}, conditions);
  export_state(metrics_, health_labels_of(cluster), api::Reason::InternalError);
}

void ClusterMetrics::reconciled(const Key& cluster, const plan::Observed& observed, const api::ClusterStatus& status,
                                Duration took) const {
  metrics_.observe(kReconcileDuration, {{"ClusterName", cluster.name}}, took);
  metrics_.set_all(kCertificateExpiry, labels_of(cluster), expiries_in(observed));
  Metrics::Values lag;
  if (status.standby && status.standby->lag_seconds) lag[{}] = static_cast<double>(*status.standby->lag_seconds);
  metrics_.set_all(kStandbyLag, labels_of(cluster), lag);
  const Metrics::Labels labels = health_labels_of(cluster);
  export_health(metrics_, labels, status.members, status.conditions);
  export_state(metrics_, labels, status.headline->state);
  export_databases(metrics_, labels, observed.databases, status.members);
}

}  // namespace etcdop::controller
