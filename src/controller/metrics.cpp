#include "controller/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <mutex>

namespace etcdop::controller {
namespace {

// prometheus-cpp removes a series by its address, which it does not give again.
template <typename Metric>
class Series {
 public:
  template <typename... Arguments>
  Metric& get(prometheus::Family<Metric>& family, const Metrics::Labels& labels, const Arguments&... arguments) {
    Metric& metric = family.Add(labels, arguments...);
    known_.try_emplace(&metric, &family, labels);
    return metric;
  }

  void forget(const Metrics::Labels& labels, const prometheus::Family<Metric>* only = nullptr) {
    std::erase_if(known_, [&](const auto& entry) {
      const auto& [family, own_labels] = entry.second;
      const bool matches = (only == nullptr || family == only) && std::ranges::includes(own_labels, labels);
      if (matches) family->Remove(entry.first);
      return matches;
    });
  }

 private:
  std::map<Metric*, std::pair<prometheus::Family<Metric>*, Metrics::Labels>> known_;
};

}  // namespace

struct Metrics::Store {
  std::mutex mutex;
  prometheus::Registry registry;
  Series<prometheus::Gauge> gauges;
  Series<prometheus::Histogram> histograms;

  auto& family(auto builder, const Name& name) { return builder.Name(name.name).Help(name.help).Register(registry); }
};

Metrics::Metrics() : store_(std::make_unique<Store>()) {}
Metrics::~Metrics() = default;

void Metrics::count(const Name& counter, const Labels& labels, double amount) {
  store_->family(prometheus::BuildCounter(), counter).Add(labels).Increment(amount);
}

void Metrics::set(const Name& gauge, const Labels& labels, double value) {
  const std::scoped_lock lock(store_->mutex);
  store_->gauges.get(store_->family(prometheus::BuildGauge(), gauge), labels).Set(value);
}

void Metrics::set_all(const Name& gauge, const Labels& owner, const Values& values) {
  const std::scoped_lock lock(store_->mutex);
  auto& family = store_->family(prometheus::BuildGauge(), gauge);
  store_->gauges.forget(owner, &family);
  for (auto [labels, value] : std::vector<std::pair<Labels, double>>(values.begin(), values.end())) {
    labels.insert(owner.begin(), owner.end());
    store_->gauges.get(family, labels).Set(value);
  }
}

void Metrics::observe(const Name& histogram, const Labels& labels, Duration duration) {
  static const prometheus::Histogram::BucketBoundaries buckets{0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 51.2};
  const std::scoped_lock lock(store_->mutex);
  store_->histograms.get(store_->family(prometheus::BuildHistogram(), histogram), labels, buckets)
      .Observe(std::chrono::duration<double>(duration).count());
}

void Metrics::forget(const Labels& labels) {
  const std::scoped_lock lock(store_->mutex);
  store_->gauges.forget(labels);
  store_->histograms.forget(labels);
}

std::string Metrics::text() const {
  const std::scoped_lock lock(store_->mutex);
  return prometheus::TextSerializer().Serialize(store_->registry.Collect());
}

}  // namespace etcdop::controller
