// How long a write takes from its acknowledgement to a standby, at rising rates.

#include <atomic>
#include <format>
#include <mutex>
#include <thread>

#include "e2e/harness/backup_objects.h"
#include "e2e/harness/cluster.h"
#include "e2e/harness/workload.h"
#include "parts.h"

namespace etcdop::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kWriters = 16;
constexpr std::chrono::seconds kTimeAtEachRate = 20s;
constexpr int kUsualRate = 200;
constexpr int kRateStep = 200;
constexpr double kMostLag = 2;

// When each revision was seen.
class Sightings {
 public:
  void add(std::int64_t revision) {
    const std::scoped_lock lock(mutex_);
    times_.emplace(revision, Clock::now());
  }
  [[nodiscard]] std::map<std::int64_t, Clock::time_point> times() const {
    const std::scoped_lock lock(mutex_);
    return times_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::int64_t, Clock::time_point> times_;
};

struct Trial {
  double written = 0;  // a second
  double applied = 0;
  double lag = 0;  // the 99th percentile
};

void write_at(int rate, const etcd::Client& source, Sightings& acknowledged) {
  const Clock::time_point start = Clock::now();
  std::atomic<int> next = 0;
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int index = 0; index < kWriters; ++index) {
    writers.emplace_back([&] {
      for (int number = next++; Clock::now() - start < kTimeAtEachRate; number = next++) {
        std::this_thread::sleep_until(start + (std::chrono::nanoseconds(1s) * number / rate));
        if (const auto revision = source.put(std::to_string(number % 1000), std::string(256, 'v')))
          acknowledged.add(*revision);
      }
    });
  }
}

Trial try_rate(int rate, const e2e::Cluster& source, const e2e::Cluster& standby) {
  const etcd::Client original = source.client(source.leader());
  const etcd::Client copy = standby.client(standby.follower());
  Sightings acknowledged;
  Sightings arrived;
  const std::jthread watcher([&, first = source.revision() + 1](const std::stop_token& stop) {
    const auto take = [&](const etcd::ChangeBatch& batch) {
      for (const etcd::Change& change : batch.changes) arrived.add(change.item.mod_revision);
      return Result<>();
    };
    (void)copy.watch(etcd::KeyRange::all(), first, take, stop);
  });
  write_at(rate, original, acknowledged);
  const auto written = acknowledged.times();
  e2e::eventually("the standby has every write", [&] { return arrived.times().contains(written.rbegin()->first); });
  e2e::require(e2e::items_of(copy) == e2e::items_of(original), "the standby differs from its source");
  const auto applied = arrived.times();
  std::vector<double> lags;
  lags.reserve(written.size());
  for (const auto& [revision, time] : written) lags.push_back(in_seconds(applied.at(revision) - time));
  const auto rate_of = [](const auto& times) {
    return static_cast<double>(times.size()) / in_seconds(times.rbegin()->second - times.begin()->second);
  };
  const Trial trial{rate_of(written), rate_of(applied), percentile(lags, 0.99)};
  e2e::step(std::format("{:.0f} written and {:.0f} applied a second, {:.2f} s behind", trial.written, trial.applied,
                        trial.lag));
  return trial;
}

}  // namespace

void measure_standby_lag(const e2e::Namespace& ns, const Options& options, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  const e2e::Cluster source(ns, "source");
  const e2e::Cluster standby(ns, "standby", {.root_secret = "standby-auto-standby"});
  const auto follow = [&](const std::string& what) {
    standby.apply("{size: 3, pod: {" + e2e::kPvc + "}, standby: {" + what + "}}");
    standby.wait_until_settled();
    standby.wait_for("Following", "True");
  };
  source.apply("{size: 3, pod: {" + e2e::kPvc + "}}");
  source.wait_until_settled();
  follow("etcdCluster: {name: source}");
  for (int run = 1; run <= options.runs; ++run) {
    report.add({"standby-lag-live", "Lag at 200 writes a second, from a running cluster", "s", kMostLag},
               try_rate(kUsualRate, source, standby).lag);
  }

  const std::string bucket = e2e::storage(minio, "bench/standby");
  e2e::apply_backup(ns, "log",
                    "etcdCluster: {name: source}, createBucket: true, backupPolicy: {continuous: true}, " + bucket);
  e2e::wait_for_success(ns, e2e::kBackups, "log");
  follow(bucket);
  for (int run = 1; run <= options.runs; ++run) {
    Trial trial = try_rate(kUsualRate, source, standby);
    report.add({"standby-lag", "Lag at 200 writes a second, from a bucket", "s", kMostLag}, trial.lag);
    double highest = 0;
    // It ends too where the source itself takes no more.
    for (int rate = kUsualRate; trial.lag < kMostLag && trial.written > highest + (kRateStep / 2.0);) {
      highest = trial.written;
      trial = try_rate(rate += kRateStep, source, standby);
    }
    report.add({"standby-rate", "The highest rate with a lag under 2 s", "/s"}, highest);
    report.add({"standby-above", "The next rate", "/s"}, trial.written);
    report.add({"standby-above-applied", "What the standby then applies", "/s"}, trial.applied);
    report.add({"standby-above-lag", "Its lag within 20 s of that"}, trial.lag);
    e2e::must(source.client().compact(source.revision()));
  }
}

}  // namespace etcdop::bench
