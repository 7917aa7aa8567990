#pragma once

#include "api/cluster_status.h"
#include "controller/metrics.h"
#include "controller/work_queue.h"
#include "plan/observed.h"

namespace etcdop::controller {

// The metrics of the cluster controller. All but the certificates' have the legacy operator's names.
class ClusterMetrics {
 public:
  explicit ClusterMetrics(Metrics& metrics);

  // `managed` is how many clusters there are now.
  void taken_on(std::size_t managed) const;
  void let_go(const Key& cluster, std::size_t managed) const;
  void edited() const;
  void entered_phase_failed() const;
  void call_failed(const Error& error) const;
  void broken(const Key& cluster, const std::vector<api::Condition>& conditions) const;
  void reconciled(const Key& cluster, const plan::Observed& observed, const api::ClusterStatus& status,
                  Duration took) const;

 private:
  Metrics& metrics_;
};

}  // namespace etcdop::controller
