#include "controller/cluster/cluster_controller.h"

#include <random>
#include <ranges>
#include <thread>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/cluster/act.h"
#include "controller/cluster/cache.h"
#include "controller/cluster/cluster_metrics.h"
#include "controller/cluster/fresh_read.h"
#include "controller/cluster/observe.h"
#include "controller/internal_error.h"
#include "controller/prober.h"
#include "controller/rate_limiter.h"
#include "controller/recovery/task_runner.h"
#include "controller/status_writer.h"

namespace etcdop::controller {
namespace {

constexpr std::size_t kMostThreads = 256;
constexpr Duration kHealthCheckInterval = 10s;
// This bounds the cost of a large fleet at rest. A member that fails loses its readiness, and that wakes a reconcile.
constexpr Duration kBetweenHealthChecks = 200ms;
// A partition cuts many clusters off at once. Saying so must not crowd out the reconciles of those that can be helped.
constexpr Duration kBetweenReadsForUnreachable = 80ms;
constexpr Duration kLongestRequeueDelay = 500ms;
// etcd refuses changes of membership for 5 s after a member connects. If it goes on, the user should hear of it.
constexpr Duration kRefusalTimeout = 60s;

// Another reconcile will see what has changed, or etcd only wants a moment.
bool is_transient(const Error& error) {
  return error.code == Code::Conflict || error.code == Code::AlreadyExists || error.code == Code::NotFound ||
         error.code == Code::NotReady;
}

bool changes_membership(const plan::Step& step) {
  return std::holds_alternative<plan::AddMember>(step.action) ||
         std::holds_alternative<plan::RemoveMember>(step.action);
}

// For pacing and for saying things once. No decision depends on it.
struct Memory {
  std::string uid;
  std::string spec;
  std::string phase;
  bool look_afresh = false;
  bool has_looked_afresh = false;  // the cache leaves out a few objects, such as a preflight pod
  bool at_rest = false;
  bool unreachable = false;  // its pods are all Ready, and none answers us
  Time last_progress;
  RateLimiter::Clock::time_point next_check;
  std::vector<std::string> last_done;
  std::vector<plan::Event> notices;
  Access access;
  Prober prober;
  std::unique_ptr<TaskRunner> task_runner;
};

std::vector<Prober::Member> healthy_members(const Access& access, const plan::Observed& observed,
                                            const std::vector<etcd::Status>& statuses) {
  std::vector<Prober::Member> members;
  for (const auto& [pod, status] : std::views::zip(observed.pods, statuses)) {
    if (pod.etcd && pod.etcd->linearizable && pod.etcd->cluster_id == observed.state->cluster_id)
      members.push_back({access.target_for(pod), status});
  }
  return members;
}

// Only for pacing, so it need not ask which spec is in force.
bool lacks_a_member(const plan::Observed& observed) {
  const auto is_up = [](const plan::Pod& pod) { return pod.ready && !pod.terminating; };
  return observed.state && !observed.spec.hibernate && !observed.spec.paused &&
         std::ranges::count_if(observed.pods, is_up) < std::ssize(observed.state->members);
}

// Unpacking a large one shows no progress for long, and all the while clients are without etcd.
bool awaits_a_snapshot(const plan::Observed& observed) {
  return observed.state && observed.state->restore_snapshot && observed.state->initial_cluster.empty() &&
         std::ranges::any_of(observed.pods, [](const plan::Pod& pod) { return pod.launcher_status.has_value(); });
}

// One observation, and what the planner made of it.
struct Look {
  ClusterObject cluster;
  api::ClusterSpec spec;  // in force
  plan::Plan plan;
};

class ClusterController : public Controller {
 public:
  ClusterController(Context context, ClusterOptions options)
      : context_(std::move(context)),
        options_(std::move(options)),
        status_(context_.kube, kClusters),
        shared_{context_, options_.backup, backup::Workers(options_.backup.most_at_once)},
        metrics_(context_.metrics) {
    export_internal_errors(context_.metrics, kClusters);
    const std::scoped_lock lock(mutex_);
    queue_.emplace([this](const Key& key) { return reconcile(key); },
                   [this](const Key& key, const Error& error) {
                     metrics_.broken(key, report_internal_error(context_, status_, kClusters, key, error));
                   },
                   kMostThreads);
    for (const std::string& ns : context_.namespaces) {
      caches_.try_emplace(ns, context_, ns, [this](const Key& key, Duration delay) { wake(key, delay); });
    }
  }

  ~ClusterController() override {
    std::unique_lock lock(waking_);
    stopping_ = true;
    lock.unlock();
    queue_.reset();
    memories_.clear();  // their tasks wake reconciles too
  }

  [[nodiscard]] bool ready() const override {
    return std::ranges::all_of(caches_, [](const auto& entry) { return entry.second.has_clusters(); });
  }

 private:
  void wake(const Key& key, Duration delay = {}) {
    const std::scoped_lock lock(waking_);
    if (!stopping_) queue_->wake(key, delay);
  }

  // A cluster that is woken early keeps its turn, or busy ones would push the turns of all ever further off.
  Duration until_health_check(Memory& memory) {
    const auto now = RateLimiter::Clock::now();
    if (memory.next_check <= now) memory.next_check = health_checks_.take_turn(now + kHealthCheckInterval);
    return std::chrono::ceil<Duration>(memory.next_check - now);
  }

  [[nodiscard]] bool is_ours(const ClusterObject& cluster) const {
    return !cluster.deleting && serves(options_.scope, cluster.scope);
  }

  std::optional<ClusterObject> cached(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto cache = caches_.find(key.ns);
    return (cache == caches_.end() ? caches_.begin() : cache)->second.find(key);
  }

  Memory& memory_of(const Key& key, const plan::Observed& observed) {
    Memory replaced;  // its tasks are waited for once the lock is released
    const std::scoped_lock lock(mutex_);
    Memory& memory = memories_[key];
    if (memory.uid != observed.uid) {
      replaced =
          std::exchange(memory, {.uid = observed.uid,
                                 .spec = observed.spec.source,
                                 .last_progress = wall_time(),
                                 .task_runner = std::make_unique<TaskRunner>(shared_, [this, key] { wake(key); })});
      if (!replaced.uid.empty()) clear_scratch(replaced.uid);
      metrics_.taken_on(memories_.size());
    } else if (std::exchange(memory.spec, observed.spec.source) != observed.spec.source) {
      memory.look_afresh = true;
      metrics_.edited();
    }
    return memory;
  }

  void forget(const Key& key) {
    std::unique_lock lock(mutex_);
    auto forgotten = memories_.extract(key);
    if (!forgotten) return;
    log::info("no longer managing the cluster", {{"cluster", key.text()}});
    metrics_.let_go(key, memories_.size());
    lock.unlock();
    forgotten.mapped().task_runner.reset();
    clear_scratch(forgotten.mapped().uid);
  }

  Result<Look> look_at(ClusterObject cluster, Memory& memory) const {
    Access& access = memory.access;
    Look look{std::move(cluster)};
    plan::Observed& observed = look.cluster.observed;
    std::random_device random;
    observed.entropy = std::uniform_int_distribution<std::uint64_t>()(random);
    RETURN_IF_ERROR(access.read_secrets(context_.kube, observed, wall_time(), options_.settings));
    const Time asked = wall_time();
    const std::vector<etcd::Status> statuses = ask_members(context_.pool, access, observed);
    memory.unreachable = !observed.pods.empty() && std::ranges::all_of(observed.pods, [](const plan::Pod& pod) {
      return pod.ready && !pod.launcher_status;
    });
    look.spec = plan::spec_in_force(observed, options_.settings, wall_time());
    memory.task_runner->inform(observed, look.spec, asked);
    // At first sight too, or each restart of the operator would turn `Consistent` Unknown for a moment.
    const bool may_hash = memory.at_rest || (memory.phase.empty() && !lacks_a_member(observed));
    observed.databases =
        memory.prober.probe(context_.pool, healthy_members(access, observed, statuses), may_hash, wall_time());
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

  void await_turn_to_read() {
    const auto turn = reads_for_unreachable_.take_turn(RateLimiter::Clock::now());
    while (context_.may_act() && RateLimiter::Clock::now() < turn)
      std::this_thread::sleep_for(kBetweenReadsForUnreachable);
  }

  // From the cache if that shows nothing to write, and otherwise from the API server.
  Result<Look> decide(const Key& key, ClusterObject from_cache, Memory& memory) {
    const bool incomplete = lacks_a_member(from_cache.observed);
    // A loss is sure to call for a write, and asking the members twice would double the wait for a silent one.
    if (!memory.look_afresh && !(memory.at_rest && incomplete)) {
      auto look = look_at(std::move(from_cache), memory);
      if (!look || !calls_for_a_write(key, *look)) return look;
    }
    if (memory.unreachable && !incomplete) await_turn_to_read();
    auto fresh = read_afresh(context_.kube, key);
    RETURN_IF_ERROR(fresh);
    return look_at(std::move(*fresh), memory);
  }

  std::optional<Duration> reconcile(const Key& key) {
    const Time start = wall_time();
    std::optional<ClusterObject> cluster = cached(key);
    if (!cluster || !is_ours(*cluster)) {
      forget(key);
      return std::nullopt;
    }
    Memory& memory = memory_of(key, cluster->observed);
    Result<Look> look = decide(key, std::move(*cluster), memory);
    if (!look) return note_failure(key, "reading the cluster's objects", look.error());
    if (!is_ours(look->cluster)) return std::nullopt;
    const Duration next = carry_out(key, *look, memory);
    metrics_.reconciled(key, look->cluster.observed, look->plan.status, wall_time() - start);
    // A slow reconcile means a busy API server or node, which eager polling would only add to.
    return next == 0s ? next : std::max(next, std::min(2 * (wall_time() - start), kLongestRequeueDelay));
  }

  Duration carry_out(const Key& key, Look& look, Memory& memory) {
    plan::Plan& plan = look.plan;
    std::vector<std::string> done;
    const auto attempt = [&](const plan::Step& step) {
      const bool succeeded = take_step(key, look, memory, step);
      if (succeeded) done.push_back(step.reason);
      return succeeded;
    };
    std::ranges::for_each(plan.resource_steps, attempt);
    for (const plan::Step& step : plan.steps) {
      if (!attempt(step)) break;
    }
    if (!context_.may_act()) return kHealthCheckInterval;
    memory.task_runner->follow(plan.tasks, look.cluster.observed, look.spec, memory.access);
    report(key, look, memory);

    if (std::exchange(memory.at_rest, plan.at_rest)) memory.last_progress = wall_time();
    memory.has_looked_afresh |= look.cluster.observed.fresh;
    memory.look_afresh = !plan.resource_steps.empty() || !plan.steps.empty() || !memory.has_looked_afresh;
    // The same steps twice over may mean that something is undoing them.
    if (!done.empty() && std::exchange(memory.last_done, done) != done) {
      memory.last_progress = wall_time();
      return 0ms;
    }
    if (plan.at_rest) {
      Duration next = until_health_check(memory);
      // What a recovery could lose is known only as closely as the cluster was watched.
      if (const auto& max_loss = look.spec.recovery.max_loss) {
        next = std::clamp<Duration>(*max_loss / 4, 1s, kHealthCheckInterval);
      }
      return next;
    }
    // Launchers and etcd send no events, so they are polled: eagerly while things move, slowly once they do not.
    const int eagerness = awaits_a_snapshot(look.cluster.observed) ? 100 : 20;
    return std::clamp<Duration>((wall_time() - memory.last_progress) / eagerness, 100ms, 3s);
  }

  bool take_step(const Key& key, Look& look, Memory& memory, const plan::Step& step) {
    if (!context_.may_act()) return false;
    const Result<> result = act(context_, options_.platform, look.cluster, memory.access, step.action);
    if (result) {
      log::info(step.reason, {{"cluster", key.text()}});
      for (const plan::Event& event : step.events) emit(look.cluster.observed, event);
      return true;
    }
    note_failure(key, step.reason, result.error());
    const bool overdue = changes_membership(step) && wall_time() - memory.last_progress > kRefusalTimeout;
    if (overdue || !is_transient(result.error())) {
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
    if (std::exchange(memory.phase, plan.status.phase) != "Failed" && memory.phase == "Failed") {
      metrics_.entered_phase_failed();
    }
    const Json stored = Json::parse(look.cluster.status);
    const auto written =
        status_.write(object_of(key, look.cluster), stored, api::to_json(plan.status, stored, wall_time()));
    if (!written) note_failure(key, "writing the status", written.error());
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
    if (is_transient(error)) {
      log::debug(what + " has to wait", {{"cluster", key.text()}, {"error", error.message}});
    } else {
      log::warning(what + " failed", {{"cluster", key.text()}, {"error", error.message}});
      metrics_.call_failed(error);
    }
    return 1s;
  }

  Context context_;
  ClusterOptions options_;
  StatusWriter status_;
  TaskContext shared_;
  ClusterMetrics metrics_;
  RateLimiter health_checks_{kBetweenHealthChecks};
  RateLimiter reads_for_unreachable_{kBetweenReadsForUnreachable};
  std::mutex mutex_;  // for the two maps; a Memory itself belongs to its cluster's reconcile
  std::map<Key, Memory> memories_;
  // Reconciles read the caches and caches wake reconciles, so the queue is stopped by hand before either goes.
  std::mutex waking_;
  bool stopping_ = false;
  std::optional<WorkQueue> queue_;
  std::map<std::string, Cache> caches_;
};

}  // namespace

bool serves(Scope scope, const std::optional<std::string>& annotation) {
  if (scope == Scope::Unannotated) return !annotation;
  return (annotation == "clusterwide") == (scope == Scope::ClusterWide);
}

std::unique_ptr<Controller> start_cluster_controller(Context context, ClusterOptions options) {
  return std::make_unique<ClusterController>(std::move(context), std::move(options));
}

}  // namespace etcdop::controller
