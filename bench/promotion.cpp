// How long clients are without etcd while a standby is promoted, beside a cold restore.

#include <format>

#include "e2e/harness/backup_objects.h"
#include "e2e/harness/external.h"
#include "e2e/harness/writer.h"
#include "floor.h"
#include "large_data.h"
#include "parts.h"

namespace etcdop::bench {
namespace {

void wait_for_a_write(const e2e::Cluster& cluster) {
  e2e::eventually(
      "its Service takes a write",
      [&] { return etcd::Pool().client(cluster.service_target(), 500ms).put("probe", "").has_value(); }, kLargeTimeout);
}

void promote(const e2e::Cluster& cluster) {
  cluster.patch("{standby: null}");
  wait_for_a_write(cluster);
}

void make_standby(const e2e::Cluster& cluster, const std::string& fields) {
  cluster.apply("{size: 3, volumeRetention: Delete, " + fields + "}");
  e2e::eventually(
      "it follows", [&] { return cluster.object().condition("Following")["status"] == "True"; }, kLargeTimeout);
  cluster.wait_for("Progressing", "False/Settled");
}

void discard(const e2e::Cluster& cluster) {
  cluster.remove();
  cluster.wait_until_no_pods();
}

void time_moving_in(const e2e::Namespace& ns, int runs, Report& report) {
  const e2e::Authority authority;
  const e2e::HostEtcd old(authority, 23790);
  e2e::turn_auth_on(old.client());
  const e2e::Leaf leaf = authority.issue({});
  e2e::put_secret(ns, "client",
                  {{"tls.crt", leaf.certificate}, {"tls.key", leaf.key}, {"ca.crt", authority.certificate()}});
  e2e::put_secret(ns, "root", {{"password", e2e::kRoot.password}});
  e2e::apply_external(ns, "old", "endpoints: ['" + old.url() + "'], clientTLSSecret: client, auth: {rootSecret: root}");
  for (int run = 1; run <= runs; ++run) {
    const e2e::Cluster moved(ns, std::format("moved{}", run), {.root_secret = "root"});
    e2e::Writer writer(moved, {.interval = 5ms, .route = [&] { return old.client().target(); }});
    make_standby(moved, "auth: {rootSecret: root}, standby: {externalEtcd: {name: old}}");
    report.add({"move-in", "Writers are stopped to move an etcd with auth in", "s", 10}, seconds_for([&] {
                 writer.stop();
                 promote(moved);
               }));
    moved.wait_until_settled();
    writer.verify();
    discard(moved);
  }
}

}  // namespace

void measure_promotion(const e2e::Namespace& ns, const Options& options, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator("--set defaultStorage=");
  time_moving_in(ns, options.runs, report);

  const e2e::Cluster source(ns, "source");
  source.apply("{size: 1, volumeRetention: Delete}");
  source.wait_until_settled();
  const Hashes hashes = fill(source, options.large_mebibytes);
  const std::string bucket = e2e::storage(minio, "bench/promoted");
  e2e::apply_backup(ns, "last", "etcdCluster: {name: source}, createBucket: true, " + bucket);
  e2e::wait_for_success(ns, e2e::kBackups, "last", kLargeTimeout);
  discard(source);

  const std::string size = std::format("{} MiB", options.large_mebibytes);
  for (int run = 1; run <= options.runs; ++run) {
    report.add({"promotion-floor", kFloorTitle}, time_floor(ns, std::format("floor{}", run)));
    const e2e::Cluster standby(ns, std::format("standby{}", run));
    make_standby(standby, "standby: {" + bucket + "}");
    report.add({"promotion", "Promote three members with " + size, "s", 3, "promotion-floor"},
               seconds_from_rest([&] { promote(standby); }));
    require_values(standby, hashes);
    discard(standby);

    const e2e::Cluster cold(ns, std::format("cold{}", run));
    report.add({"cold-restore", "Restore the same into three new members", "s", std::nullopt, "promotion-floor"},
               seconds_from_rest([&] {
                 e2e::apply_restore(ns, cold.name(),
                                    "backup: {name: last}, etcdCluster: {name: " + cold.name() +
                                        ", size: 3, volumeRetention: Delete}");
                 wait_for_a_write(cold);
               }));
    require_values(cold, hashes);
    discard(cold);
  }
}

}  // namespace etcdop::bench
