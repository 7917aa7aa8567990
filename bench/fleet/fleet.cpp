// The real operator and a real API server, with stand-ins for the kubelets and for etcd.

#include <sys/resource.h>

#include <csignal>
#include <format>
#include <ranges>
#include <thread>

#include "base/json.h"
#include "e2e/harness/wait.h"
#include "fleet/api_server.h"
#include "fleet/stand_in_kubelet.h"
#include "fleet/stand_in_ports.h"
#include "parts.h"
#include "usage.h"

namespace etcdop::bench {
namespace {

constexpr int kClustersInNamespace = 10;
constexpr int kCreatedAtOnce = 20;
constexpr int kLostPods = 100;
constexpr Duration kRestingTime = 30s;

class Fleet {
 public:
  explicit Fleet(int size) : size_(size) { start_operator(); }

  void create() {
    const Json spec = Json::parse(R"({"size": 3, "pod": {"persistentVolumeClaimSpec":
                                      {"resources": {"requests": {"storage": "1Gi"}}}}})");
    for (int index = 0; index < size_; ++index) {
      if (index % kClustersInNamespace == 0) {
        e2e::must(api_.client().create(
            {"v1", "namespaces"}, "", {{"metadata", {{"name", namespace_of(index)}, {"labels", {{"fleet", "yes"}}}}}}));
      }
      e2e::must(api_.client().create(e2e::kClusters, namespace_of(index),
                                     {{"apiVersion", e2e::kClusters.api_version},
                                      {"kind", "EtcdCluster"},
                                      {"metadata", {{"name", name_of(index)}}},
                                      {"spec", spec}}));
      wait_until_at_most(kCreatedAtOnce, index + 1);
    }
    wait_until_at_most(0, size_);
  }

  // Returns the operator's share of a core, and the writes.
  [[nodiscard]] std::pair<double, double> rest() const {
    std::this_thread::sleep_for(5s);
    const double writes = api_.writes();
    const double busy = processor_seconds_of(process_);
    const double elapsed = seconds_for([] { std::this_thread::sleep_for(kRestingTime); });
    return {(processor_seconds_of(process_) - busy) / elapsed, api_.writes() - writes};
  }

  [[nodiscard]] double mebibytes() const { return mebibytes_of(process_, "VmRSS"); }

  // Of the clusters that are never cut off.
  double milliseconds_to_replace_pods() {
    std::vector<double> samples;
    for (int round = 0; round < kLostPods; ++round) {
      const int index = unreachable() + (round * 7 % (size_ - unreachable()));
      const e2e::Object cluster(e2e::must(api_.client().get(e2e::kClusters, namespace_of(index), name_of(index))));
      const auto took = kubelet_.time_replacement(namespace_of(index), cluster["status.memberDetails.0.name"]);
      samples.push_back(std::chrono::duration<double, std::milli>(took).count());
      std::this_thread::sleep_for(150ms);
    }
    wait_until_at_most(cut_ ? unreachable() : 0, size_);
    return percentile(samples, 0.99);
  }

  double seconds_to_restart() {
    return seconds_for([&] {
      kill(process_, SIGTERM);
      operator_->wait();
      members_.forget_visits();
      start_operator();
      e2e::eventually("every cluster has been looked at", [&] { return std::cmp_equal(members_.visited(), size_); });
      wait_until_at_most(0, size_);
    });
  }

  [[nodiscard]] int unreachable() const { return size_ / 10; }

  // An annotation wakes each, as its pods' loss of readiness would.
  void cut_off() {
    cut_ = true;
    for (int index = 0; index < unreachable(); ++index) {
      members_.cut_off(name_of(index));
      e2e::must(api_.client().patch(e2e::kClusters, namespace_of(index), name_of(index),
                                    {{"metadata", {{"annotations", {{"cut", "off"}}}}}}));
    }
    e2e::eventually("the operator has noticed", [&] { return settled() <= size_ - unreachable(); });
  }

 private:
  static std::string name_of(int index) { return std::format("db{:04}", index); }
  static std::string namespace_of(int index) { return std::format("team{}", index / kClustersInNamespace); }

  void start_operator() {
    operator_.emplace("echo $$; exec build/bin/etcd-operator --namespace default --namespace-selector fleet " +
                      std::string("--launcher-image launcher --log-level warn --kubeconfig ") + api_.kubeconfig());
    e2e::eventually("the operator starts", [&] { return operator_->out().contains('\n'); });
    process_ = std::stoi(operator_->out());
  }

  void note(const Json& json) {
    const e2e::Object cluster(json);
    const std::scoped_lock lock(mutex_);
    if (cluster.condition("Progressing")["reason"] == "Settled" && cluster.condition("Available")["status"] == "True") {
      settled_.insert(cluster.name());
    } else {
      settled_.erase(cluster.name());
      last_unsettled_ = cluster["status"];
    }
  }

  [[nodiscard]] int settled() const {
    const std::scoped_lock lock(mutex_);
    return static_cast<int>(settled_.size());
  }

  void wait_until_at_most(int unsettled, int of) const {
    if (of - settled() <= unsettled) return;
    e2e::eventually(std::format("{} clusters are settled", of - unsettled), [&] {
      if (of - settled() <= unsettled) return true;
      const std::string log = operator_->errors();
      const std::scoped_lock lock(mutex_);
      throw e2e::Failure(last_unsettled_ + "\n" + log.substr(log.size() - std::min<std::size_t>(log.size(), 2000)));
    });
  }

  const int size_;
  const ApiServer api_;
  StandInMembers members_;
  const std::shared_ptr<void> ports_ = serve(members_);
  StandInKubelet kubelet_{api_.client(), members_};
  std::optional<e2e::Process> operator_;
  int process_ = 0;
  bool cut_ = false;

  mutable std::mutex mutex_;
  std::set<std::string> settled_;
  std::string last_unsettled_;
  const kube::Watcher watcher_{api_.client(), {e2e::kClusters}, {[this](const Json& cluster) { note(cluster); }}};
};

void allow_all_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// By the name of each cost that may grow with the fleet.
using Costs = std::map<std::string, double>;

Costs measure_fleet(int size, Report& report) {
  const auto add = [&](const char* id, const std::string& title, const char* unit, double target, double sample) {
    report.add({std::format("fleet-{}-{}", size, id), std::format("{} stand-ins: {}", size, title), unit, target},
               sample);
    return sample;
  };
  Fleet fleet(size);
  fleet.create();
  const auto [share, writes] = fleet.rest();
  Costs costs;
  costs["memory"] = add("memory", "resident memory", "MiB", 150, fleet.mebibytes());
  costs["processor"] = add("processor", "share of a core at rest", "%", 10, 100 * share);
  add("writes", "API writes at rest", "", 0, writes);
  add("lost-pod", "a lost pod is made again, 99th percentile", "ms", 200, fleet.milliseconds_to_replace_pods());
  costs["restart"] = add("restart", "a restart settles", "s", 30, fleet.seconds_to_restart());
  fleet.cut_off();
  add("lost-pod-cut-off", std::format("a lost pod, as {} clusters go unreachable", fleet.unreachable()), "ms", 200,
      fleet.milliseconds_to_replace_pods());
  add("lost-pod-still-cut-off", "a lost pod, while they stay so", "ms", 200, fleet.milliseconds_to_replace_pods());
  return costs;
}

}  // namespace

void measure_fleets(const Options& options, Report& report) {
  std::signal(SIGPIPE, SIG_IGN);
  allow_all_descriptors();
  e2e::set_poll_interval(100ms);
  std::map<int, Costs> by_size;
  for (const int size : options.fleet_sizes) by_size[size] = measure_fleet(size, report);
  if (by_size.size() < 2) return;
  const auto& [few, small] = *by_size.begin();
  const auto& [many, large] = *by_size.rbegin();
  for (const auto& [name, cost] : large) {
    report.add({"fleet-growth-" + name, std::format("From {} to {} stand-ins: {} grows by", few, many, name), "x",
                static_cast<double>(many) / few},
               cost / small.at(name));
  }
}

}  // namespace etcdop::bench
