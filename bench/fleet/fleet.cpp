#include "fleet/fleet.h"

#include <csignal>
#include <format>
#include <thread>

#include "base/json.h"
#include "e2e/harness/backup_objects.h"
#include "e2e/harness/wait.h"
#include "fleet/old_certificate.h"
#include "usage.h"

namespace etcdop::bench {
namespace {

constexpr int kClustersInNamespace = 10;
constexpr int kClustersPerLog = 5;
constexpr int kCreatedAtOnce = 20;
constexpr int kLostPods = 100;
constexpr int kStruck = 20;
constexpr Duration kRestingTime = 30s;
constexpr Duration kValidity = 90 * 24h;

std::string name_of(int index) { return std::format("db{:04}", index); }
std::string namespace_of(int index) { return std::format("team{}", index / kClustersInNamespace); }

Json object_of(const char* kind, int index, const Json& spec) {
  return {{"apiVersion", e2e::kClusters.api_version},
          {"kind", kind},
          {"metadata", {{"name", name_of(index)}}},
          {"spec", spec}};
}

}  // namespace

Fleet::Fleet(int size, bool plain)
    : size_(size),
      plain_(plain),
      members_(e2e::must(read_file(api_.empty_snapshot()))),
      watcher_(api_.client(), {e2e::kClusters}, {[this](const Json& cluster) { note(cluster); }}) {
  start_operator();
  for (int index = 0; index < size_; ++index) {
    create_cluster(index);
    wait_until_at_most(kCreatedAtOnce, index + 1);
  }
  wait_until_at_most(0, size_);
  for (int index = 0; index < size_ && !plain_; index += kClustersPerLog) create_change_log(index);
  wait_until_logs_stream();
}

void Fleet::create_cluster(int index) {
  const kube::Client& kube = api_.client();
  const std::string ns = namespace_of(index);
  if (index % kClustersInNamespace == 0) {
    e2e::must(kube.create({"v1", "namespaces"}, "", {{"metadata", {{"name", ns}, {"labels", {{"fleet", "yes"}}}}}}));
    e2e::must(kube.create(kube::kSecrets, ns, Json::parse(e2e::secret_manifest("root", {{"password", "sesame"}}))));
    e2e::must(kube.create(kube::kSecrets, ns, Json::parse(e2e::secret_manifest("store", minio_.config("").secret))));
  }
  Json spec = Json::parse(
      R"({"size": 3, "pod": {"persistentVolumeClaimSpec": {"resources": {"requests": {"storage": "1Gi"}}}}})");
  if (!plain_)
    spec.update({{"TLS", {{"auto", {{"validity", format_duration(kValidity)}}}}}, {"auth", {{"rootSecret", "root"}}}});
  e2e::must(kube.create(e2e::kClusters, ns, object_of("EtcdCluster", index, spec)));
}

void Fleet::create_change_log(int index) {
  const Json spec{
      {"etcdCluster", {{"name", name_of(index)}}},
      {"createBucket", true},
      {"backupPolicy", {{"continuous", true}}},
      {"storageType", "S3"},
      {"s3", {{"awsSecret", "store"}, {"path", "fleet/" + name_of(index)}, {"endpoint", minio_.config("").endpoint}}}};
  e2e::must(api_.client().create(e2e::kBackups, namespace_of(index), object_of("EtcdBackup", index, spec)));
}

void Fleet::wait_until_logs_stream() const {
  for (int index = 0; index < size_ && !plain_; index += kClustersPerLog) {
    e2e::eventually(name_of(index) + " has its change log", [&] {
      const e2e::Object log(e2e::must(api_.client().get(e2e::kBackups, namespace_of(index), name_of(index))));
      e2e::require(log.condition("Streaming")["status"] == "True" && log.condition("Restorable")["status"] == "True",
                   log["status"]);
      return true;
    });
  }
}

Fleet::Rest Fleet::rest() const {
  std::this_thread::sleep_for(15s);  // until the newest members have been compared
  const std::vector<int> pod = family_of(process_);
  const auto busy = [&] {
    double seconds = 0;
    for (const int process : pod) seconds += processor_seconds_of(process);
    return seconds;
  };
  Rest rest{-busy(), -api_.writes(), -api_.writes("etcdbackups")};
  const double elapsed = seconds_for([&] {
    for (const Time end = wall_time() + kRestingTime; wall_time() < end; std::this_thread::sleep_for(2s))
      rest.mebibytes = std::max(rest.mebibytes, mebibytes_of(pod));
  });
  rest.share_of_core = (rest.share_of_core + busy()) / elapsed;
  rest.backup_checks += api_.writes("etcdbackups");
  rest.writes += api_.writes() - rest.backup_checks;
  e2e::require(family_of(process_) == pod, "a worker has come or gone");
  wait_until_logs_stream();
  return rest;
}

double Fleet::milliseconds_to_replace_pods() {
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

double Fleet::seconds_to_notice(StandInMembers::Fault fault) {
  const double seconds = seconds_for([&] {
    for (int index = 0; index < kStruck; ++index) members_.strike(name_of(index * size_ / kStruck), fault);
    e2e::eventually("each status shows it", [&] { return settled() <= size_ - kStruck; }, 15min);
  });
  members_.mend_all();
  wait_until_at_most(0, size_);
  return seconds;
}

double Fleet::seconds_to_restart() {
  return seconds_for([&] {
    stop_operator();
    members_.forget_visits();
    start_operator();
    e2e::eventually("every cluster has been looked at", [&] { return std::cmp_equal(members_.visited(), size_); });
    wait_until_at_most(0, size_);
  });
}

double Fleet::renewals_per_second() {
  stop_operator();
  for (int index = 0; index < size_; ++index)
    backdate_client_certificate(api_.client(), namespace_of(index), name_of(index), kValidity * 7 / 10, kValidity);
  const double before = api_.writes("secrets");
  const double seconds = seconds_for([&] {
    start_operator();
    std::this_thread::sleep_for(20s);
  });
  const double renewed = api_.writes("secrets") - before;
  e2e::require(renewed > 0, "no certificate was renewed");
  return renewed / seconds;
}

// An annotation wakes each, as its pods' loss of readiness would.
void Fleet::cut_off() {
  cut_ = true;
  for (int index = 0; index < unreachable(); ++index) {
    members_.cut_off(name_of(index));
    e2e::must(api_.client().patch(e2e::kClusters, namespace_of(index), name_of(index),
                                  {{"metadata", {{"annotations", {{"cut", "off"}}}}}}));
  }
  e2e::eventually("the operator has noticed", [&] { return settled() <= size_ - unreachable(); });
}

void Fleet::start_operator() {
  // With the image's setting for malloc.
  operator_.emplace(
      "echo $$; GLIBC_TUNABLES=glibc.malloc.tcache_max=128 exec build/bin/etcd-operator --namespace default "
      "--namespace-selector fleet --tenant-ranges 127.0.0.0/8 --launcher-image launcher --log-level warn "
      "--kubeconfig " +
      api_.kubeconfig());
  e2e::eventually("the operator starts", [&] { return operator_->out().contains('\n'); });
  process_ = std::stoi(operator_->out());
}

void Fleet::stop_operator() {
  kill(process_, SIGTERM);
  operator_->wait();
}

void Fleet::note(const Json& json) {
  const e2e::Object cluster(json);
  const std::scoped_lock lock(mutex_);
  if (cluster["status.state"] == "Settled") {
    settled_.insert(cluster.name());
  } else {
    settled_.erase(cluster.name());
    last_unsettled_ = cluster["status"];
  }
}

int Fleet::settled() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(settled_.size());
}

void Fleet::wait_until_at_most(int unsettled, int of) const {
  if (of - settled() <= unsettled) return;
  e2e::eventually(std::format("{} clusters are settled", of - unsettled), [&] {
    if (of - settled() <= unsettled) return true;
    const std::string log = operator_->errors();
    const std::scoped_lock lock(mutex_);
    throw e2e::Failure(last_unsettled_ + "\n" + log.substr(log.size() - std::min<std::size_t>(log.size(), 2000)));
  });
}

}  // namespace etcdop::bench
