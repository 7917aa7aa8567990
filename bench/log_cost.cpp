// What a continuous backup takes from a cluster that is written to as fast as it goes.

#include <atomic>
#include <format>
#include <thread>

#include "e2e/harness/backup_objects.h"
#include "e2e/harness/cluster.h"
#include "e2e/harness/wait.h"
#include "parts.h"

namespace etcdop::bench {
namespace {

constexpr int kClients = 16;
constexpr Duration kLoadTime = 6s;
// Small segments are deleted up to four minutes after they have been merged, so it takes that long to be steady.
constexpr Duration kSteadyTime = 4min;

double writes_per_second(const etcd::Client& client) {
  std::atomic<int> writes = 0;
  const double seconds = seconds_for([&] {
    std::vector<std::jthread> clients;
    clients.reserve(kClients);
    for (int index = 0; index < kClients; ++index) {
      clients.emplace_back([&, index](const std::stop_token& stop) {
        const std::string value(256, 'v');
        for (int key = 0; !stop.stop_requested(); ++key)
          if (client.put(std::format("{}/{}", index, key % 100), value)) ++writes;
      });
    }
    std::this_thread::sleep_for(kLoadTime);
    for (std::jthread& thread : clients) thread.request_stop();
  });
  return writes / seconds;
}

// By MinIO's own count.
double requests_to(const e2e::StoreServer& minio) {
  return std::stod(
      e2e::run("curl --silent --fail " + minio.config("").endpoint +
               "/minio/v2/metrics/cluster | awk '/^minio_s3_requests_total/ { sum += $NF } END { print sum + 0 }'"));
}

void measure_requests(const e2e::Cluster& cluster, const e2e::StoreServer& minio, Report& report) {
  const e2e::Namespace& ns = cluster.ns();
  e2e::apply_backup(ns, "steady",
                    "etcdCluster: {name: busy}, createBucket: true, backupPolicy: {continuous: true}, " +
                        e2e::storage(minio, "steady/log"));
  e2e::wait_for_success(ns, e2e::kBackups, "steady");
  const std::jthread writer([client = cluster.client(cluster.leader())](const std::stop_token& stop) {
    while (pause_for(100ms, stop)) (void)client.put("steady", "value");
  });
  std::this_thread::sleep_for(kSteadyTime);
  const double before = requests_to(minio);
  std::this_thread::sleep_for(kSteadyTime);
  constexpr double kPerDay = Duration(24h) / kSteadyTime;
  report.add({"log-requests", "Requests to the store under ten writes a second", "/day"},
             kPerDay * (requests_to(minio) - before));
  ns.kubectl("delete etcdbackup steady");
}

}  // namespace

void measure_log_cost(const e2e::Namespace& ns, const Options& options, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  const e2e::Cluster cluster(ns, "busy");
  cluster.apply("{size: 3, pod: {" + e2e::kPvc + "}}");
  cluster.wait_until_settled();
  const etcd::Client client = cluster.client(cluster.leader());
  // So that every round starts from the same database.
  const auto measure = [&] {
    const double rate = writes_per_second(client);
    e2e::must(client.compact(cluster.revision()));
    return rate;
  };
  measure();

  for (int run = 1; run <= options.runs; ++run) {
    const double alone = measure();
    const std::string name = std::format("log{}", run);
    e2e::apply_backup(ns, name,
                      "etcdCluster: {name: busy}, createBucket: true, backupPolicy: {continuous: true}, " +
                          e2e::storage(minio, "bench/" + name));
    e2e::wait_for_success(ns, e2e::kBackups, name);
    const double followed = writes_per_second(client);
    e2e::wait_until_backed_up(ns, name, cluster.revision());
    ns.kubectl("delete etcdbackup " + name);
    e2e::must(client.compact(cluster.revision()));
    report.add({"writes", "Writes with no backup", "/s"}, alone);
    report.add({"writes-logged", "Writes under a continuous backup", "/s"}, followed);
    report.add({"log-cost", "Cost of the continuous backup", "%", 10}, 100 * (1 - (followed / alone)));
  }
  measure_requests(cluster, minio, report);
}

}  // namespace etcdop::bench
