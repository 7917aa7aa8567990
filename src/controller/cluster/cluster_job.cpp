#include "controller/cluster/cluster_job.h"

#include <random>

#include "base/json.h"
#include "base/log.h"
#include "controller/cluster/act.h"
#include "controller/cluster/cache.h"
#include "controller/cluster/observe.h"
#include "controller/metrics.h"
#include "controller/status_writer.h"

namespace etcdop::controller {
namespace {

constexpr std::size_t kMostThreads = 256;
constexpr Duration kHealthCheckInterval = 10s;

// The original's names.
constexpr Metrics::Name kManaged{"etcd_operator_controller_clusters", "Number of clusters managed by the controller"};
constexpr Metrics::Name kCreated{"etcd_operator_controller_clusters_created", "Clusters that came under management"};
constexpr Metrics::Name kDeleted{"etcd_operator_controller_clusters_deleted", "Clusters that were deleted"};
constexpr Metrics::Name kModified{"etcd_operator_controller_clusters_modified", "Edits to the spec of a cluster"};
constexpr Metrics::Name kFailed{"etcd_operator_controller_clusters_failed",
                                "Times that a cluster's phase became Failed"};
constexpr Metrics::Name kPassDuration{"etcd_operator_cluster_reconcile_duration", "Duration of a pass, in seconds"};
constexpr Metrics::Name kPassFailed{"etcd_operator_cluster_reconcile_failed", "Calls that failed during a pass"};

constexpr Metrics::Name kCertificateExpiry{"etcd_operator_certificate_expiry_timestamp_seconds",
                                           "When the certificate in a Secret, or its CA, expires"};

// Another pass will see what has changed, or etcd only wants a moment.
bool passes_by_itself(const Error& error) {
  return error.code == Code::Conflict || error.code == Code::AlreadyExists || error.code == Code::NotFound ||
         error.code == Code::NotReady;
}

// For pacing and for saying things once. No decision depends on it.
struct Memory {
  std::string uid;
  std::string spec;
  std::string phase;
  bool look_afresh = true;
  Time last_progress;
  std::vector<std::string> last_done;
  std::vector<plan::Event> notices;
  Access access;
};

// One observation, and what the planner made of it.
struct Look {
  ClusterObject cluster;
  plan::Plan plan;
};

class ClusterJob : public Job {
 public:
  ClusterJob(Context context, ClusterOptions options)
      : context_(std::move(context)), options_(std::move(options)), status_(context_.kube, kClusters) {
    context_.metrics.set(kManaged, {}, 0);
    for (const auto& counter : {kCreated, kDeleted, kModified, kFailed}) context_.metrics.count(counter, {}, 0);
    const std::scoped_lock lock(mutex_);
    queue_.emplace([this](const Key& key) { return pass(key); }, kMostThreads);
    for (const std::string& ns : context_.namespaces) {
      caches_.try_emplace(ns, context_.kube, ns, [this](const Key& key) { wake(key); });
    }
  }

  ~ClusterJob() override {
    std::unique_lock lock(waking_);
    stopping_ = true;
    lock.unlock();
    queue_.reset();
  }

  [[nodiscard]] bool ready() const override {
    return std::ranges::all_of(caches_, [](const auto& entry) { return entry.second.has_clusters(); });
  }

 private:
  void wake(const Key& key) {
    const std::scoped_lock lock(waking_);
    if (!stopping_) queue_->wake(key);
  }

  [[nodiscard]] bool is_ours(const ClusterObject& cluster) const {
    if (cluster.deleting) return false;
    if (options_.scope == Scope::Unannotated) return !cluster.scope;
    return (cluster.scope == "clusterwide") == (options_.scope == Scope::ClusterWide);
  }

  std::optional<ClusterObject> cached(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto cache = caches_.find(key.ns);
    return (cache == caches_.end() ? caches_.begin() : cache)->second.find(key);
  }

  Memory& memory_of(const Key& key, const plan::Observed& observed) {
    const std::scoped_lock lock(mutex_);
    Memory& memory = memories_[key];
    if (memory.uid != observed.uid) {
      memory = {.uid = observed.uid, .spec = observed.spec.source, .last_progress = wall_time()};
      context_.metrics.count(kCreated);
      context_.metrics.set(kManaged, {}, static_cast<double>(memories_.size()));
    } else if (std::exchange(memory.spec, observed.spec.source) != observed.spec.source) {
      memory.look_afresh = true;
      context_.metrics.count(kModified);
    }
    return memory;
  }

  void forget(const Key& key) {
    const std::scoped_lock lock(mutex_);
    if (memories_.erase(key) == 0) return;
    log::info("no longer managing the cluster", {{"cluster", key.text()}});
    context_.metrics.count(kDeleted);
    context_.metrics.set(kManaged, {}, static_cast<double>(memories_.size()));
    context_.metrics.forget({{"ClusterName", key.name}});
    context_.metrics.forget({{"namespace", key.ns}, {"cluster", key.name}});
  }

  Result<Look> look_at(ClusterObject cluster, Access& access) const {
    Look look{std::move(cluster)};
    plan::Observed& observed = look.cluster.observed;
    std::random_device random;
    observed.entropy = std::uniform_int_distribution<std::uint64_t>()(random);
    RETURN_IF_ERROR(access.read_secrets(context_.kube, observed, wall_time()));
    ask_members(context_.pool, access, observed);
    access.try_login(context_.pool, observed, wall_time());
    look.plan = plan::make_plan(observed, options_.settings, wall_time());
    return look;
  }

  static StatusWriter::Object object_of(const Key& key, const ClusterObject& cluster) {
    return {key, cluster.observed.uid, cluster.generation};
  }

  [[nodiscard]] bool calls_for_a_write(const Key& key, const Look& look) const {
    const Json stored = Json::parse(look.cluster.status);
    return look.plan.look_again ||
           status_.differs(object_of(key, look.cluster), stored, api::to_json(look.plan.status, stored, wall_time()));
  }

  std::optional<Duration> pass(const Key& key) {
    const Time start = wall_time();
    std::optional<ClusterObject> cluster = cached(key);
    if (!cluster || !is_ours(*cluster)) {
      forget(key);
      return std::nullopt;
    }
    Memory& memory = memory_of(key, cluster->observed);
    Result<Look> look = memory.look_afresh ? fail(Code::Expired, "") : look_at(std::move(*cluster), memory.access);
    if (!look || calls_for_a_write(key, *look)) {
      look = read_afresh(context_.kube, key).and_then([&](ClusterObject fresh) {
        return look_at(std::move(fresh), memory.access);
      });
    }
    if (!look) return note_failure(key, "reading the cluster's objects", look.error());
    if (!is_ours(look->cluster)) return std::nullopt;
    publish_expiries(key, look->cluster.observed);
    const Duration next = carry_out(key, *look, memory);
    context_.metrics.observe(kPassDuration, {{"ClusterName", key.name}}, wall_time() - start);
    return next;
  }

  Duration carry_out(const Key& key, Look& look, Memory& memory) {
    plan::Plan& plan = look.plan;
    std::vector<std::string> done;
    const auto attempt = [&](const plan::Step& step) {
      const bool succeeded = take_step(key, look, memory.access, step);
      if (succeeded) done.push_back(step.reason);
      return succeeded;
    };
    std::ranges::for_each(plan.upkeep, attempt);
    for (const plan::Step& step : plan.steps) {
      if (!attempt(step)) break;
    }
    if (!context_.may_act()) return kHealthCheckInterval;
    report(key, look, memory);

    memory.look_afresh = !plan.upkeep.empty() || !plan.steps.empty();
    // The same steps twice over may mean that something is undoing them.
    if (!done.empty() && std::exchange(memory.last_done, done) != done) {
      memory.last_progress = wall_time();
      return 0ms;
    }
    if (plan.at_rest) memory.last_progress = wall_time() + kHealthCheckInterval;
    // Launchers and etcd send no events, so they are polled: eagerly while things move, slowly once they do not.
    return plan.at_rest ? kHealthCheckInterval
                        : std::clamp<Duration>((wall_time() - memory.last_progress) / 20, 100ms, 3s);
  }

  bool take_step(const Key& key, Look& look, Access& access, const plan::Step& step) {
    if (!context_.may_act()) return false;
    const Result<> result = act(context_, options_.platform, look.cluster, access, step.action);
    if (result) {
      log::info(step.reason, {{"cluster", key.text()}});
      for (const plan::Event& event : step.events) emit(look.cluster.observed, event);
      return true;
    }
    note_failure(key, step.reason, result.error());
    if (!passes_by_itself(result.error())) {
      plan::note_refusal(look.plan.status, step, result.error());
      look.plan.notices.push_back({"Refused", step.reason + ": " + result.error().message, true});
    }
    return false;
  }

  void report(const Key& key, const Look& look, Memory& memory) {
    const plan::Plan& plan = look.plan;
    for (const plan::Event& notice : plan.notices) {
      if (std::ranges::contains(memory.notices, notice)) continue;
      log::warning(notice.message, {{"cluster", key.text()}, {"reason", notice.reason}});
      emit(look.cluster.observed, notice);
    }
    memory.notices = plan.notices;
    if (std::exchange(memory.phase, plan.status.phase) != "Failed" && memory.phase == "Failed")
      context_.metrics.count(kFailed);
    const Json stored = Json::parse(look.cluster.status);
    const auto written =
        status_.write(object_of(key, look.cluster), stored, api::to_json(plan.status, stored, wall_time()));
    if (!written) note_failure(key, "writing the status", written.error());
  }

  void publish_expiries(const Key& key, const plan::Observed& observed) const {
    std::map<std::string, Time> expiries;
    for (const plan::Credential& credential : observed.credentials) {
      if (credential.expiry != Time{}) expiries[credential.secret] = credential.expiry;
    }
    for (const auto& leaf : observed.leaves) {
      if (leaf.content) expiries[leaf.name] = leaf.content->expiry;
    }
    if (observed.authority.content) expiries[observed.authority.name] = observed.authority.content->expiry;
    Metrics::Values values;
    for (const auto& [secret, expiry] : expiries) {
      values[{{"secret", secret}}] = std::chrono::duration<double>(expiry.time_since_epoch()).count();
    }
    context_.metrics.set_all(kCertificateExpiry, {{"namespace", key.ns}, {"cluster", key.name}}, values);
  }

  void emit(const plan::Observed& observed, const plan::Event& event) {
    kube::ObjectReference object{api::kApiVersion, "EtcdCluster", observed.namespace_name, observed.name, observed.uid};
    if (event.warning) {
      context_.events.warning(std::move(object), event.reason, event.message);
    } else {
      context_.events.normal(std::move(object), event.reason, event.message);
    }
  }

  Duration note_failure(const Key& key, const std::string& what, const Error& error) {
    if (passes_by_itself(error)) {
      log::debug(what + " has to wait", {{"cluster", key.text()}, {"error", error.message}});
    } else {
      log::warning(what + " failed", {{"cluster", key.text()}, {"error", error.message}});
      context_.metrics.count(kPassFailed, {{"Reason", error.code == Code::Unavailable ? "Unavailable" : "Refused"}});
    }
    return 1s;
  }

  Context context_;
  ClusterOptions options_;
  StatusWriter status_;
  std::mutex mutex_;  // for the two maps; a Memory itself belongs to its cluster's pass
  std::map<Key, Memory> memories_;
  // Passes read the caches and caches wake passes, so the queue is stopped by hand before either goes.
  std::mutex waking_;
  bool stopping_ = false;
  std::optional<WorkQueue> queue_;
  std::map<std::string, Cache> caches_;
};

}  // namespace

std::unique_ptr<Job> start_cluster_job(Context context, ClusterOptions options) {
  return std::make_unique<ClusterJob>(std::move(context), std::move(options));
}

}  // namespace etcdop::controller
