// Backing up and restoring a large database, beside the same with etcd's own tools.

#include <format>
#include <thread>

#include "base/text.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/cluster.h"
#include "e2e/harness/wait.h"
#include "large_data.h"
#include "parts.h"
#include "usage.h"

namespace etcdop::bench {
namespace {

using e2e::require;

double seconds_by_hand(const std::string& commands) {
  const e2e::TemporaryFolder folder;
  return seconds_from_rest([&] { e2e::run("set -e; cd " + folder / "" + "; " + commands); });
}

}  // namespace

void measure_large_backup(const e2e::Namespace& ns, const Options& options, Report& report) {
  const e2e::StoreServer minio = e2e::start_store(e2e::StoreServer::Kind::Minio, e2e::StoreServer::Transport::Tls);
  e2e::grant_access(ns, minio);
  ns.install_operator("--set resources.limits.memory=128Mi");
  const e2e::Object limited = ns.leading_operator();
  require(limited["spec.containers.0.resources.limits.memory"] == "128Mi", "the operator has no memory limit");
  const e2e::Cluster source(ns, "source");
  source.apply("{size: 1}");
  source.wait_until_settled();
  const Hashes hashes = fill(source, options.large_mebibytes);
  const std::string endpoint = host_and_port(source.leader()["status.podIP"], 2379);
  e2e::run(minio.curl("bench") + "--request PUT");

  double peak = 0;
  std::jthread sampler([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1s)) {
      double total = 0;
      for (const int process : processes_in(limited)) total += mebibytes_of(process, "RssAnon");
      peak = std::max(peak, total);
    }
  });
  const std::string size = std::format("{} MiB", options.large_mebibytes);
  for (int run = 1; run <= options.runs; ++run) {
    const std::string name = std::format("copy{}", run);
    report.add({"backup-by-hand", "etcdctl snapshot save of " + size + ", and an upload"},
               seconds_by_hand("etcdctl --endpoints " + endpoint + " snapshot save snapshot; " +
                               minio.curl("bench/by-hand") + "--upload-file snapshot"));
    report.add({"backup", "Back up " + size, "s", 1, "backup-by-hand"}, seconds_from_rest([&] {
                 e2e::apply_backup(ns, name, e2e::storage(minio, "bench/large") + ", etcdCluster: {name: source}");
                 e2e::wait_for_success(ns, e2e::kBackups, name, kLargeTimeout);
               }));
    report.add({"restore-by-hand", "A download, and etcdutl snapshot restore three times"},
               seconds_by_hand(minio.curl("bench/by-hand") + "--output snapshot; " +
                               "for member in a b c; do etcdutl snapshot restore snapshot --data-dir $member; done"));
    report.add(
        {"restore", "Restore " + size + " into three members", "s", 1.2, "restore-by-hand"}, seconds_from_rest([&] {
          e2e::apply_restore(ns, name, std::format("etcdCluster: {{name: {0}, size: 3}}, backup: {{name: {0}}}", name));
          e2e::wait_for_success(ns, e2e::kRestores, name, kLargeTimeout);
        }));
    const e2e::Cluster copy(ns, name);
    require_values(copy, hashes);
    require(!join(ns.events(name), " ").contains("ended with code"), "a worker was killed");
    copy.remove();
    copy.wait_until_no_pods();
  }
  sampler = {};
  report.add({"backup-memory", "Most memory of the operator and its workers meanwhile", "MiB", 128}, peak);
  require(ns.leading_operator()["status.containerStatuses.0.restartCount"] == "0", "the operator was restarted");
}

}  // namespace etcdop::bench
