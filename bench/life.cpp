// Each stage of a cluster's life, beside what Kubernetes and etcd alone cost.

#include <algorithm>
#include <format>
#include <thread>

#include "base/text.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/wait.h"
#include "e2e/harness/writer.h"
#include "floor.h"
#include "parts.h"
#include "usage.h"

namespace etcdop::bench {
namespace {

using e2e::Cluster;
using e2e::eventually;
using e2e::Object;

// etcd refuses membership changes for 5 s after a member connects. No stage should pay for the one before it.
constexpr Duration kRest = 5s;

// As a client that knows every member: it goes on to the next one as soon as a write fails or is slow.
e2e::WriterOptions eager_client(const Cluster& cluster) {
  const auto next_member = [cluster, turn = std::size_t{0}]() mutable {
    std::vector<Object> pods = cluster.pods();
    std::erase_if(pods, [](const Object& pod) { return !pod.ready(); });
    e2e::require(!pods.empty(), "no member is Ready");
    return cluster.target(pods[turn++ % pods.size()]);
  };
  return {.interval = 20ms, .timeout = 250ms, .route = next_member};
}

// Only new pods are listed after the kill, so an old process that lingers cannot be the one that answers.
void kill_all_and_wait(const Cluster& cluster) {
  cluster.kill_pods(e2e::names_of(cluster.pods()));
  eventually("a new pod takes a write", [&] {
    return std::ranges::any_of(cluster.pods(), [&](const Object& pod) {
      return !pod["status.podIP"].empty() && etcd::Pool().client(cluster.target(pod), 250ms).put("probe", "");
    });
  });
}

void time_life(const e2e::Namespace& ns, const std::string& name, bool tls, Report& report) {
  const Cluster cluster(ns, name, {.tls_secret = tls ? name + "-client-tls" : ""});
  const std::string labels = "app=etcd,etcd_cluster=" + name;
  const auto add = [&](Figure figure, double sample) {
    if (tls) figure = {figure.id + "-tls", "TLS: " + figure.title, figure.unit, figure.target, figure.baseline};
    report.add(figure, sample);
  };
  const auto stage = [&](const char* id, const char* title, double target, const std::function<void()>& work) {
    add({id, title, "s", target, "floor"}, seconds_for(work));
    cluster.wait_until_settled();
  };
  const auto edit = [&](const char* id, const char* title, double target, const std::string& spec) {
    std::this_thread::sleep_for(kRest);
    stage(id, title, target, [&] {
      cluster.patch(spec);
      cluster.wait_until_settled();
    });
  };

  stage("create", "Create three members", 2, [&] {
    cluster.apply("{size: 3, version: 3.4.23, volumeRetention: Delete, pod: {" + e2e::kPvc + "}" +
                  (tls ? ", TLS: {auto: {}}}" : "}"));
    wait_for_three_ready(ns, labels);
  });
  e2e::Writer writer(cluster, eager_client(cluster));
  const std::string leader = cluster.leader().name();
  stage("heal", "A deleted pod is Ready again", 2.5, [&] {
    ns.kubectl("delete pod --wait=false " + leader);
    wait_for_three_ready(ns, labels);
  });
  edit("upgrade", "Upgrade three members", 6, "{version: 3.5.16}");
  edit("grow", "Grow 3 to 5", 5, "{size: 5}");
  edit("shrink", "Shrink 5 to 3", 3, "{size: 3}");
  writer.wait_for_writes();
  add({"pause", "Longest pause in writes through these", "s", 0.5}, in_seconds(writer.take_longest_pause()));

  stage("outage", "All pods killed, until it serves again", 3, [&] { kill_all_and_wait(cluster); });
  writer.verify();
  writer.stop();
  cluster.remove();
  cluster.wait_until_no_pods();
}

void time_recovery(const e2e::Namespace& ns, const std::string& name, const e2e::StoreServer& store, Report& report) {
  e2e::apply_backup(ns, name,
                    "etcdCluster: {name: " + name + "}, createBucket: true, backupPolicy: {continuous: true}, " +
                        e2e::storage(store, "bench/" + name));
  const Cluster cluster(ns, name);
  cluster.apply("{size: 3, pod: {inMemory: {sizeLimit: 512Mi}}, recovery: {policy: Automatic, backup: " + name + "}}");
  cluster.wait_until_settled();
  e2e::Writer writer(cluster, eager_client(cluster));
  const Time safe = e2e::wait_until_backed_up(ns, name, cluster.revision());

  report.add({"recovery", "In memory, all pods killed, back from the backup", "s", 5, "floor"},
             seconds_for([&] { kill_all_and_wait(cluster); }));
  cluster.wait_until_settled();
  writer.wait_for_writes();
  report.add({"loss", "The writes that this loses span", "s", 1}, in_seconds(writer.write_off(safe).span));
  writer.verify();
  writer.stop();
  ns.kubectl("delete etcdbackup,etcdcluster " + name);
  cluster.wait_until_no_pods();
}

void weigh_idle_operator(const e2e::Namespace& ns, Report& report) {
  std::this_thread::sleep_for(kRest);
  const int process = processes_in(ns.leading_operator()).at(0);
  report.add({"idle-memory", "The operator's resident memory, idle", "MiB", 20}, mebibytes_of(process, "VmRSS"));
  report.add({"idle-heap", "The part of that which is not pages of programs", "MiB"}, mebibytes_of(process, "RssAnon"));
}

}  // namespace

void measure_life(const e2e::Namespace& ns, const Options& options, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  weigh_idle_operator(ns, report);
  for (int run = 1; run <= options.runs; ++run) {
    report.add({"floor", kFloorTitle}, time_floor(ns, std::format("floor{}", run)));
    time_life(ns, std::format("plain{}", run), /*tls=*/false, report);
    time_life(ns, std::format("secure{}", run), /*tls=*/true, report);
    time_recovery(ns, std::format("memory{}", run), minio, report);
  }
}

}  // namespace etcdop::bench
