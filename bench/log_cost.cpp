// What continuous backups cost: in writes, in requests to the store, and in memory.

#include <format>
#include <thread>

#include "e2e/harness/backup_objects.h"
#include "e2e/harness/wait.h"
#include "e2e/harness/writer.h"
#include "load.h"
#include "parts.h"
#include "usage.h"

namespace etcdop::bench {
namespace {

constexpr Duration kLoadTime = 6s;
// Small segments are deleted up to four minutes after they have been merged, so it takes that long to be steady.
constexpr Duration kSteadyTime = 4min;

double writes_per_second(const etcd::Client& client) {
  int writes = 0;
  const double seconds = seconds_for(
      [&] { writes = write_while(client, [end = wall_time() + kLoadTime](int) { return wall_time() < end; }); });
  return writes / seconds;
}

// By MinIO's own count.
double requests_to(const e2e::StoreServer& minio) {
  return std::stod(
      e2e::run("curl --silent --fail " + minio.config("").endpoint +
               "/minio/v2/metrics/cluster | awk '/^minio_s3_requests_total/ { sum += $NF } END { print sum + 0 }'"));
}

void measure_throughput(const e2e::Cluster& cluster, bool tls, const e2e::StoreServer& minio, int runs,
                        Report& report) {
  const e2e::Namespace& ns = cluster.ns();
  const etcd::Client client = cluster.client(cluster.leader());
  // So that every round starts from the same database.
  const auto measure = [&] {
    const double rate = writes_per_second(client);
    e2e::must(client.compact(cluster.revision()));
    return rate;
  };
  measure();
  for (int run = 1; run <= runs; ++run) {
    const double alone = measure();
    const std::string name = std::format("{}{}", cluster.name(), run);
    ns.apply(log_manifest(name, cluster, minio));
    e2e::wait_for_success(ns, e2e::kBackups, name);
    const double followed = writes_per_second(client);
    e2e::wait_until_backed_up(ns, name, cluster.revision());
    ns.kubectl("delete etcdbackup " + name);
    e2e::must(client.compact(cluster.revision()));
    report.add(with_tls(tls, {"writes", "Writes with no backup", "/s"}), alone);
    report.add(with_tls(tls, {"writes-logged", "Writes under a continuous backup", "/s"}), followed);
    report.add(with_tls(tls, {"log-cost", "Cost of the continuous backup", "%", 5}), 100 * (1 - (followed / alone)));
  }
}

}  // namespace

void measure_log_cost(const e2e::Namespace& ns, const Options& options, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  for (const bool tls : {false, true}) {
    const e2e::Cluster cluster = start_busy_cluster(ns, tls);
    measure_throughput(cluster, tls, minio, options.runs, report);
    cluster.remove();
    cluster.wait_until_no_pods();
  }
}

void measure_log_requests(const e2e::Namespace& ns, const Options& /*options*/, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  const e2e::Cluster cluster = start_busy_cluster(ns, /*tls=*/false);
  ns.apply(log_manifest("steady", cluster, minio));
  e2e::wait_for_success(ns, e2e::kBackups, "steady");
  const e2e::Writer writer(cluster, {.interval = 100ms});
  std::this_thread::sleep_for(kSteadyTime);
  const double before = requests_to(minio);
  std::this_thread::sleep_for(kSteadyTime);
  constexpr double kPerDay = Duration(24h) / kSteadyTime;
  report.add({"log-requests", "Requests to the store under ten writes a second", "/day"},
             kPerDay * (requests_to(minio) - before));
  writer.verify();
}

void measure_many_logs(const e2e::Namespace& ns, const Options& /*options*/, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  const e2e::Object pod = ns.leading_operator();
  const e2e::Cluster cluster = start_busy_cluster(ns, /*tls=*/true);
  const e2e::Writer writer(cluster, {.interval = 3s});
  int started = 0;
  for (const auto& [count, target] : {std::pair(20, 80.0), {200, 256.0}}) {
    double peak = 0;
    std::jthread sampler([&](const std::stop_token& stop) {
      while (pause_for(1s, stop)) peak = std::max(peak, mebibytes_of(processes_in(pod)));
    });
    std::string manifests;
    while (started < count) manifests += log_manifest(std::format("log{}", ++started), cluster, minio);
    ns.apply(manifests);
    for (const Duration work : {0s, 20s}) {
      std::this_thread::sleep_for(work);
      const std::int64_t revision = cluster.revision();
      for (int index = 1; index <= count; ++index) e2e::wait_until_backed_up(ns, std::format("log{}", index), revision);
    }
    sampler = {};
    report.add({std::format("logs-{}", count),
                std::format("The operator's pod with {} continuous backups, at most", count), "MiB", target},
               peak);
  }
  writer.verify();
}

}  // namespace etcdop::bench
