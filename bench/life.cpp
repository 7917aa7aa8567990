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

// etcd refuses membership changes for 5 s after a member connects, and the kubelet takes a second for each change of a
// pod. No stage should pay for the one before it.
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

struct Return {
  double serves = 0;
  double ready = 0;
};

Return time_deleted_leader(const Cluster& cluster) {
  const Object leader = cluster.leader();
  Return after;
  after.serves = seconds_for([&] {
    cluster.ns().kubectl("delete pod --wait=false " + leader.name());
    eventually("its new pod serves", [&] {
      const Object pod = cluster.ns().get(kube::kPods, leader.name());
      return pod.uid() != leader.uid() && etcd::Pool().client(cluster.target(pod), 250ms).health();
    });
  });
  after.ready =
      after.serves + seconds_for([&] { wait_for_three_ready(cluster.ns(), "etcd_cluster=" + cluster.name()); });
  return after;
}

void require_small_init_image(const Cluster& cluster) {
  e2e::require(e2e::each(cluster.pods(), "spec.initContainers.0.image") == e2e::Names(3, e2e::kInitImage),
               "the members need another image than the one that is weighed");
}

void time_life(const e2e::Namespace& ns, const std::string& name, bool tls, Report& report) {
  const Cluster cluster(ns, name, {.tls_secret = tls ? name + "-client-tls" : ""});
  const std::string labels = "app=etcd,etcd_cluster=" + name;
  const auto add = [&](const Figure& figure, double sample) { report.add(with_tls(tls, figure), sample); };
  const auto stage = [&](const char* id, const char* title, double target, const std::function<void()>& work) {
    add({id, title, "s", target, "floor"}, seconds_for(work));
    cluster.wait_until_settled();
  };
  const auto edit = [&](const char* id, const char* title, double target, const std::string& spec) {
    stage(id, title, target, [&] {
      cluster.patch(spec);
      cluster.wait_until_settled();
    });
  };

  stage("create", "Create three members", 1.5, [&] {
    cluster.apply("{size: 3, version: 3.4.23, volumeRetention: Delete, pod: {" + e2e::kPvc + "}" +
                  (tls ? ", TLS: {auto: {}}}" : "}"));
    wait_for_three_ready(ns, labels);
  });
  e2e::Writer writer(cluster, eager_client(cluster));
  require_small_init_image(cluster);
  double longest_pause = 0;
  double longest_at_rest = 0;
  const auto after_rest = [&](const char* id, const std::function<void()>& change) {
    std::this_thread::sleep_for(kRest);
    longest_at_rest = std::max(longest_at_rest, in_seconds(writer.take_longest_pause()));
    change();
    writer.wait_for_writes();
    const double pause = in_seconds(writer.take_longest_pause());
    add({id, "The longest pause in writes meanwhile", "s"}, pause);
    longest_pause = std::max(longest_pause, pause);
  };
  after_rest("pause-heal", [&] {
    const Return healed = time_deleted_leader(cluster);
    add({"heal-serves", "A deleted pod serves again", "s", 1, "plain-serves"}, healed.serves);
    add({"heal", "A deleted pod is Ready again", "s", 1.3, "floor"}, healed.ready);
    cluster.wait_until_settled();
  });
  after_rest("pause-upgrade", [&] { edit("upgrade", "Upgrade three members", 2.5, "{version: 3.5.16}"); });
  after_rest("pause-grow", [&] {
    const double seconds = seconds_for([&] {
      cluster.patch("{size: 5}");
      cluster.wait_until_settled();
    });
    add({"grow", "Grow 3 to 5, beyond the 5 s that etcd waits", "s", 1.5, "floor"}, seconds - in_seconds(kRest));
  });
  after_rest("pause-shrink", [&] { edit("shrink", "Shrink 5 to 3", 3, "{size: 3}"); });
  add({"pause", "Longest pause in writes through these", "s", 0.1}, std::max(longest_pause, longest_at_rest));
  add({"pause-rest", "The longest between them, with nothing changing", "s"}, longest_at_rest);

  stage("outage", "All pods killed, until it serves again", 3, [&] { kill_all_and_wait(cluster); });
  writer.verify();
  writer.stop();
  cluster.remove();
  cluster.wait_until_no_pods();
}

void time_recovery(const e2e::Namespace& ns, const std::string& name, bool tls, const e2e::StoreServer& store,
                   Report& report) {
  e2e::apply_backup(ns, name,
                    "etcdCluster: {name: " + name + "}, createBucket: true, backupPolicy: {continuous: true}, " +
                        e2e::storage(store, "bench/" + name));
  const Cluster cluster(ns, name, {.tls_secret = tls ? name + "-client-tls" : ""});
  cluster.apply("{size: 3, pod: {inMemory: {sizeLimit: 512Mi}}, recovery: {policy: Automatic, backup: " + name +
                (tls ? "}, TLS: {auto: {}}}" : "}}"));
  cluster.wait_until_settled();
  e2e::Writer writer(cluster, eager_client(cluster));
  const Time safe = e2e::wait_until_backed_up(ns, name, cluster.revision());

  report.add(with_tls(tls, {"recovery", "In memory, all pods killed, back from the backup", "s", 2.3, "floor"}),
             seconds_for([&] { kill_all_and_wait(cluster); }));
  cluster.wait_until_settled();
  writer.wait_for_writes();
  report.add(with_tls(tls, {"loss", "The writes that this loses span", "s", 1}),
             in_seconds(writer.write_off(safe).span));
  writer.verify();
  writer.stop();
  ns.kubectl("delete etcdbackup,etcdcluster " + name);
  cluster.wait_until_no_pods();
}

}  // namespace

void measure_life(const e2e::Namespace& ns, const Options& options, Report& report) {
  const e2e::StoreServer minio = e2e::start_store();
  e2e::grant_access(ns, minio);
  ns.install_operator();
  const Cluster plain = start_plain_cluster(ns);  // which also has each node unpack etcd's image
  for (int run = 1; run <= options.runs; ++run) {
    report.add({"floor", kFloorTitle}, time_floor(ns, std::format("floor{}", run)));
    std::this_thread::sleep_for(kRest);
    const Return healed = time_deleted_leader(plain);
    report.add({"plain-serves", "A plain StatefulSet: a deleted pod serves again"}, healed.serves);
    report.add({"plain-heal", "A plain StatefulSet: a deleted pod is Ready again", "s", {}, "floor"}, healed.ready);
    for (const bool tls : {false, true}) {
      time_life(ns, std::format("{}{}", tls ? "secure" : "open", run), tls, report);
      time_recovery(ns, std::format("memory{}{}", tls ? "-secure" : "", run), tls, minio, report);
    }
  }
  weigh_operator(ns, "one cluster at a time", 28, report);
  report.add({"pull", "What a new node pulls of ours, compressed", "MiB", 15},
             std::stod(e2e::run("gzip --stdout dist/etcd-launcher.tar | wc --bytes")) / (1 << 20));
}

}  // namespace etcdop::bench
