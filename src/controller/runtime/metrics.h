#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "api/cluster_status.h"
#include "base/time.h"

namespace etcdop::controller {

// Everything on /metrics. Safe to share between threads. The first use of a name sets its help text.
class Metrics {
 public:
  using Labels = std::map<std::string, std::string>;
  using Values = std::map<Labels, double>;
  struct Name {
    const char* name;
    const char* help;
  };

  Metrics();
  ~Metrics();

  void count(const Name& counter, const Labels& labels = {}, double amount = 1);
  void set(const Name& gauge, const Labels& labels, double value);
  // Replaces the series that were last set for `owner`, whose labels are added to each.
  void set_all(const Name& gauge, const Labels& owner, const Values& values);
  // Into ten buckets that double from 0.1 s, as the legacy operator's.
  void observe(const Name& histogram, const Labels& labels, Duration duration);
  // Drops the gauges and histograms that have all of `labels`, when their object has gone.
  void forget(const Labels& labels);

  [[nodiscard]] std::string text() const;

 private:
  struct Store;
  std::unique_ptr<Store> store_;
};

// Shows a cluster's status on /metrics, under the labels `cluster`. The quorum alerts are built on these.
void export_health(Metrics& metrics, const Metrics::Labels& cluster, const std::vector<api::MemberDetails>& members,
                   const std::vector<api::Condition>& conditions);

}  // namespace etcdop::controller
