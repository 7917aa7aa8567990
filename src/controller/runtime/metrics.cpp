#include "controller/runtime/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <mutex>

namespace etcdop::controller {

// By owner, so that replacing one object's series costs the same however many objects there are.
struct Gauges {
  const char* help = nullptr;
  std::map<Metrics::Labels, Metrics::Values> by_owner;

  [[nodiscard]] prometheus::MetricFamily collect(std::string_view name) const {
    prometheus::MetricFamily family{std::string(name), help, prometheus::MetricType::Gauge};
    for (const auto& [owner, values] : by_owner) {
      for (const auto& [own, value] : values) {
        prometheus::ClientMetric& series = family.metric.emplace_back();
        series.gauge.value = value;
        Metrics::Labels labels = own;
        labels.insert(owner.begin(), owner.end());
        for (const auto& [label, text] : labels) series.label.push_back({label, text});
      }
    }
    return family;
  }
};

struct Metrics::Store {
  std::mutex mutex;
  prometheus::Registry registry;
  std::map<std::string_view, Gauges> gauges;
  // prometheus-cpp removes a series by its address, which it does not give again.
  std::map<prometheus::Histogram*, std::pair<prometheus::Family<prometheus::Histogram>*, Labels>> histograms;

  auto& family(auto builder, const Name& name) { return builder.Name(name.name).Help(name.help).Register(registry); }
};

Metrics::Metrics() : store_(std::make_unique<Store>()) {}
Metrics::~Metrics() = default;

void Metrics::count(const Name& counter, const Labels& labels, double amount) {
  store_->family(prometheus::BuildCounter(), counter).Add(labels).Increment(amount);
}

void Metrics::set(const Name& gauge, const Labels& labels, double value) {
  set_all(gauge, labels, {{Labels(), value}});
}

void Metrics::set_all(const Name& gauge, const Labels& owner, const Values& values) {
  const std::scoped_lock lock(store_->mutex);
  store_->gauges.try_emplace(gauge.name, gauge.help).first->second.by_owner[owner] = values;
}

void Metrics::observe(const Name& histogram, const Labels& labels, Duration duration) {
  static const prometheus::Histogram::BucketBoundaries buckets{0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 51.2};
  const std::scoped_lock lock(store_->mutex);
  auto& family = store_->family(prometheus::BuildHistogram(), histogram);
  prometheus::Histogram& series = family.Add(labels, buckets);
  store_->histograms.try_emplace(&series, &family, labels);
  series.Observe(std::chrono::duration<double>(duration).count());
}

void Metrics::forget(const Labels& labels) {
  const std::scoped_lock lock(store_->mutex);
  for (auto& [name, gauges] : store_->gauges)
    std::erase_if(gauges.by_owner, [&](const auto& entry) { return std::ranges::includes(entry.first, labels); });
  std::erase_if(store_->histograms, [&](const auto& entry) {
    const auto& [family, own_labels] = entry.second;
    const bool matches = std::ranges::includes(own_labels, labels);
    if (matches) family->Remove(entry.first);
    return matches;
  });
}

std::string Metrics::text() const {
  std::unique_lock lock(store_->mutex);
  std::vector<prometheus::MetricFamily> families = store_->registry.Collect();
  for (const auto& [name, gauges] : store_->gauges)
    if (auto family = gauges.collect(name); !family.metric.empty()) families.push_back(std::move(family));
  lock.unlock();
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace etcdop::controller
