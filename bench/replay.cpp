// A point-in-time restore with a long way to go from its snapshot.

#include <format>

#include "e2e/harness/backup_objects.h"
#include "e2e/harness/wait.h"
#include "e2e/harness/workload.h"
#include "load.h"
#include "parts.h"

namespace etcdop::bench {
namespace {

constexpr int kReplayedRevisions = 100'000;

void time_replay(const e2e::Namespace& ns, bool tls, const e2e::StoreServer& minio, int runs, Report& report) {
  const e2e::Cluster cluster = start_busy_cluster(ns, tls);
  const std::string& log = cluster.name();
  ns.apply(log_manifest(log, cluster, minio));
  const std::string first = e2e::wait_for_success(ns, e2e::kBackups, log)["status.lastSnapshot.object"];
  const etcd::Client client = cluster.client(cluster.leader());
  const Figure writing = with_tls(tls, {"replay-writes", "Sixteen clients write 100,000 revisions"});
  report.add(writing,
             seconds_for([&] { write_while(client, [](int writes) { return writes < kReplayedRevisions; }); }));
  const std::int64_t revision = cluster.revision();
  const std::vector<etcd::KeyValue> written = e2e::items_of(client);
  e2e::wait_until_backed_up(ns, log, revision);

  // The backup of so small a database takes snapshots far more often.
  ns.kubectl("patch etcdbackup " + log + " --type merge --patch 'spec: {suspend: true}'");
  e2e::eventually("the backup rests", [&] { return ns.get(e2e::kBackups, log)["status.phase"] == "Suspended"; });
  cluster.remove();
  cluster.wait_until_no_pods();
  for (const std::string& snapshot : minio.objects("bench/" + log + "_v"))
    if (snapshot != first) minio.remove(snapshot);

  for (int run = 1; run <= runs; ++run) {
    const std::string name = std::format("{}{}", log, run);
    const e2e::Cluster copy(ns, name, {.tls_secret = tls ? name + "-client-tls" : ""});
    const std::string spec = std::format("etcdCluster: {{name: {}, size: 3{}}}, backup: {{name: {}}}, toRevision: {}",
                                         name, tls ? ", TLS: {auto: {}}" : "", log, revision);
    report.add(with_tls(tls, {"replay", "Restore them into three members", "s", 0.5, writing.id}), seconds_for([&] {
                 e2e::apply_restore(ns, name, spec);
                 e2e::wait_for_success(ns, e2e::kRestores, name);
               }));
    e2e::require(e2e::items_of(copy.client(copy.leader())) == written, "the restored keys differ");
    copy.remove();
    copy.wait_until_no_pods();
  }
}

}  // namespace

void measure_replay(const e2e::Namespace& ns, const Options& options, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  for (const bool tls : {false, true}) time_replay(ns, tls, minio, options.runs, report);
}

}  // namespace etcdop::bench
