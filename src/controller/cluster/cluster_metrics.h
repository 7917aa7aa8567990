#pragma once

#include "api/cluster_status.h"
#include "controller/runtime/metrics.h"
#include "controller/runtime/work_queue.h"
#include "plan/model/observed.h"

namespace etcdop::controller {

// The metrics of the cluster controller. All but the certificates' have the legacy operator's names.
class ClusterMetrics {
 public:
  explicit ClusterMetrics(Metrics& metrics);

  void taken_on();
  void let_go(const Key& cluster);
  void edited() const;
  void entered_phase_failed() const;
  void call_failed(const Error& error) const;
  void broken(const Key& cluster, const std::vector<api::Condition>& conditions) const;
  void reconciled(const Key& cluster, const plan::Observed& observed, const api::ClusterStatus& status,
                  Duration took) const;

 private:
  void count_managed(int more);

  Metrics& metrics_;
  std::mutex mutex_;
  int managed_ = 0;
};

}  // namespace etcdop::controller
