#include "controller/cluster/cluster_controller.h"

#include <random>
#include <ranges>

#include "base/log.h"
#include "controller/cluster/act.h"
#include "controller/cluster/cache.h"
#include "controller/cluster/cluster_metrics.h"
#include "controller/cluster/mirror_runner.h"
#include "controller/cluster/problem_events.h"
#include "controller/cluster/pulses.h"
#include "controller/cluster/task_runner.h"
#include "controller/observe/access.h"
#include "controller/observe/fresh_read.h"
#include "controller/observe/prober.h"
#include "controller/observe/surroundings.h"
#include "controller/runtime/loop.h"
#include "controller/runtime/rate_limiter.h"
#include "controller/user/users.h"
#include "plan/maintenance/policy.h"

namespace etcdop::controller {
namespace {

constexpr std::size_t kMostThreads = 256;
constexpr Duration kHealthCheckInterval = 10s;
// This bounds the cost of a large fleet at rest. A pod that changes wakes its cluster sooner, and so do Pulses.
constexpr Duration kBetweenHealthChecks = 200ms;
// A partition cuts many clusters off at once. Saying so must not crowd out the reconciles of those that can be helped.
constexpr Duration kBetweenReadsForUnreachable = 80ms;
constexpr Duration kBetweenCertificates = 250ms;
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

bool issues_a_certificate(const plan::Step& step) {
  return std::holds_alternative<plan::IssueCertificate>(step.action) ||
         std::holds_alternative<plan::SaveAuthority>(step.action);
}

std::vector<Prober::Member> healthy_members(const Access& access, const plan::Observed& observed,
                                            const std::vector<etcd::Status>& statuses) {
  std::vector<Prober::Member> members;
  for (const auto& [pod, status] : std::views::zip(observed.pods, statuses))
    if (pod.etcd && pod.etcd->linearizable && pod.etcd->cluster_id == observed.state->cluster_id)
      members.push_back({access.target_for(pod), status, pod.launcher_status ? pod.launcher_status->quota : 0});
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

bool has_every_hash(const plan::DatabaseStatus& status) {
  return std::ranges::all_of(status.databases, [&](const plan::Database& database) {
    return std::ranges::contains(status.fingerprints, database.member, &plan::Fingerprint::member);
  });
}

// One observation, and what the planner made of it.
struct Look {
  ClusterObject cluster;
  api::ClusterSpec spec;  // in force
  plan::Plan plan;
};

// What the reconcilers of all clusters share.
struct Fleet {
  ClusterOptions options;
  TaskContext tasks;
  ClusterMetrics metrics;
  Pulses pulses;
  RateLimiter health_checks{kBetweenHealthChecks};
  RateLimiter reads_for_unreachable{kBetweenReadsForUnreachable};
  RateLimiter certificates{kBetweenCertificates};
  Zones zones;
  std::optional<user::Users> users;

  [[nodiscard]] bool has(const ClusterObject& cluster) const {
    return !cluster.deleting && serves(options.scope, cluster.scope);
  }
};

class ClusterReconciler : public Reconciler {
 public:
  ClusterReconciler(Subject& subject, Fleet& fleet, const Cache& cache)
      : subject_(subject),
        fleet_(fleet),
        cache_(cache),
        task_runner_(fleet.tasks, [&subject] { subject.wake(); }),
        mirror_runner_(fleet.tasks, [&subject] { subject.wake(); }) {
    fleet_.metrics.taken_on();
  }

  std::optional<Duration> reconcile() override {
    const Time start = wall_time();
    std::optional<ClusterObject> cluster = cache_.find(key_);
    if (!cluster) return std::nullopt;
    const std::string& spec = cluster->observed.spec.source;
    if (std::exchange(spec_, spec).value_or(spec) != spec) {
      look_afresh_ = true;
      fleet_.metrics.edited();
    }
    Result<Look> look = decide(std::move(*cluster));
    if (!look) return note_failure("reading the cluster's objects", look.error());
    const Duration next = carry_out(*look);
    fleet_.pulses.take(key_, look->cluster.observed, next);
    fleet_.metrics.reconciled(key_, look->cluster.observed, look->plan.status, wall_time() - start);
    // A slow reconcile means a busy API server or node, which eager polling would only add to.
    return next == 0s ? next : std::max(next, std::min(2 * (wall_time() - start), kLongestRequeueDelay));
  }

  void let_go() override {
    log::info("no longer managing the cluster", {{"cluster", key_.text()}});
    fleet_.metrics.let_go(key_);
    fleet_.pulses.forget(key_);
    fleet_.users->withdraw(key_);
    task_runner_.abandon(key_, subject_.uid());
  }

  void broken(const api::Conditions& conditions) override { fleet_.metrics.broken(key_, conditions); }

 private:
  // From the cache if that shows nothing to write, and otherwise from the API server.
  Result<Look> decide(ClusterObject from_cache) {
    const bool incomplete = lacks_a_member(from_cache.observed);
    // A loss is sure to call for a write, and asking the members twice would double the wait for a silent one.
    if (!look_afresh_ && !(at_rest_ && incomplete)) {
      auto look = look_at(std::move(from_cache));
      if (!look || (!look->plan.look_again && !subject_.would_change(status_of(look->plan)))) return look;
    }
    if (unreachable_ && !incomplete) fleet_.reads_for_unreachable.await_turn(subject_.stop);
    return read_afresh(context_.kube, key_).and_then([&](ClusterObject fresh) { return look_at(std::move(fresh)); });
  }

  Result<Look> look_at(ClusterObject cluster) {
    const plan::Settings& settings = fleet_.options.settings;
    Look look{std::move(cluster)};
    plan::Observed& observed = look.cluster.observed;
    if (!fleet_.has(look.cluster) || (!subject_.uid().empty() && subject_.uid() != observed.uid))
      return fail(Code::Conflict, "it is no longer this operator's");
    subject_.use(observed.uid, look.cluster.generation, Json::parse(look.cluster.status));
    std::random_device random;
    observed.entropy = std::uniform_int_distribution<std::uint64_t>()(random);
    observed.over_quota = over_quota_;
    observed.issuer_is_busy = fleet_.certificates.is_busy();
    surroundings_.explain(context_.kube, observed, wall_time());
    for (plan::Pod& pod : observed.pods)
      if (!pod.zone && !pod.node.empty()) pod.zone = fleet_.zones.of_node(context_.kube, pod.node, wall_time());
    const std::uint64_t cluster_id = observed.state ? observed.state->cluster_id : 0;
    observed.change_logs = cache_.change_logs(key_.ns, cluster_id);
    if (std::exchange(probed_cluster_, cluster_id) != cluster_id) prober_ = {};  // its revisions are another epoch's
    RETURN_IF_ERROR(access_.read_secrets(context_.kube, observed, wall_time(), settings));
    // Before the members are asked, so that their answers are no older than the report.
    mirror_runner_.inform(observed);
    const Time asked = wall_time();
    const std::vector<etcd::Status> statuses = ask_members(context_.pool, access_, observed);
    unreachable_ = !observed.pods.empty() && std::ranges::all_of(observed.pods, [](const plan::Pod& pod) {
      return pod.ready && !pod.launcher_status;
    });
    look.spec = plan::spec_in_force(observed, settings, wall_time());
    task_runner_.inform(observed, look.spec, asked);
    // At first sight too, or each restart of the operator would turn `Consistent` Unknown for a moment.
    const bool may_hash = at_rest_ || (!phase_ && !lacks_a_member(observed));
    observed.databases =
        prober_.probe(context_.pool, healthy_members(access_, observed, statuses), may_hash, wall_time());
    look.plan = plan::make_plan(observed, settings, wall_time());
    return look;
  }

  [[nodiscard]] Json status_of(const plan::Plan& plan) const {
    return api::to_json(plan.status, subject_.stored_status(), wall_time());
  }

  Duration carry_out(Look& look) {
    plan::Plan& plan = look.plan;
    std::vector<std::string> done;
    const auto attempt = [&](const plan::Step& step) {
      const bool succeeded = take_step(look, step);
      if (succeeded) done.push_back(step.reason);
      return succeeded;
    };
    over_quota_ = false;
    std::ranges::for_each(plan.resource_steps, attempt);
    (void)std::ranges::all_of(plan.steps, attempt);
    if (!subject_.may_act()) return kHealthCheckInterval;
    task_runner_.follow(plan.tasks, look.cluster.observed, look.spec, access_);
    const std::optional<Duration> until_mirror = mirror_runner_.follow(plan, look.cluster.observed, access_);
    fleet_.users->offer(key_, {look.cluster.observed, look.spec, plan.status, access_});
    subject_.notify(plan.notices);
    for (const plan::Event& event : problem_events_.due(plan.status.problems, plan.at_rest, wall_time()))
      subject_.emit(event);
    if (std::exchange(phase_, plan.status.phase) != phase_ && phase_ == api::ClusterPhase::Failed)
      fleet_.metrics.entered_phase_failed();
    if (const Result<> written = subject_.publish(status_of(plan)); !written && !is_transient(written.error()))
      fleet_.metrics.call_failed(written.error());

    const bool was_at_rest = std::exchange(at_rest_, plan.at_rest);
    if (was_at_rest) last_progress_ = wall_time();
    has_looked_afresh_ |= look.cluster.observed.fresh;
    look_afresh_ = !plan.resource_steps.empty() || !plan.steps.empty() || !has_looked_afresh_;
    // The same steps twice over may mean that something is undoing them.
    if (!done.empty() && std::exchange(last_done_, done) != done) {
      last_progress_ = wall_time();
      return 0ms;
    }
    const Duration until_check = plan.at_rest ? until_health_check(look) : 3s;
    const Duration until_due = std::min({until_check, until_space_check(look, until_check),
                                         std::max<Duration>(until_mirror.value_or(Duration::max()), 100ms)});
    // New members' hashes are compared only at rest, and that should not wait for a turn.
    if (plan.at_rest && !was_at_rest && !has_every_hash(look.cluster.observed.databases))
      return std::min(until_due, kHealthCheckInterval);
    if (plan.at_rest) return until_due;
    // Launchers and etcd send no events, so they are polled: eagerly while things move, slowly once they do not.
    const bool is_urgent = awaits_a_snapshot(look.cluster.observed) || (plan.status.standby && !look.spec.standby);
    const int eagerness = is_urgent ? 100 : 20;
    return std::clamp<Duration>((wall_time() - last_progress_) / eagerness, 100ms, until_due);
  }

  static Duration until_space_check(const Look& look, Duration until_check) {
    const plan::DatabaseStatus& databases = look.cluster.observed.databases;
    if (!look.spec.maintenance.compact || databases.samples.empty()) return Duration::max();
    // A large fleet of small volumes could not be asked that often.
    if (until_check > 2 * kHealthCheckInterval && Pulses::cover(look.cluster.observed) &&
        !plan::may_need_compaction(databases))
      return Duration::max();
    const Duration until_full = plan::time_to_fill(databases);
    const bool is_busy = wall_time() - databases.samples.back().time < 2s;
    return until_full >= kHealthCheckInterval ? Duration::max() : std::max<Duration>(until_full, is_busy ? 200ms : 1s);
  }

  Duration until_health_check(const Look& look) {
    const api::ClusterSpec& spec = look.spec;
    // What a recovery could lose is known only as closely as the cluster was watched.
    if (spec.recovery.max_loss) return std::clamp<Duration>(*spec.recovery.max_loss / 4, 1s, kHealthCheckInterval);
    // A cluster that is woken early keeps its turn, or busy ones would push the turns of all ever further off.
    const auto now = RateLimiter::Clock::now();
    const plan::Observed& observed = look.cluster.observed;
    const int slots = Pulses::cover(observed) ? cost_of_reconcile(observed) : 1;
    if (next_check_ <= now) next_check_ = fleet_.health_checks.take_turn(now + kHealthCheckInterval, slots);
    return std::chrono::ceil<Duration>(next_check_ - now);
  }

  bool take_step(Look& look, const plan::Step& step) {
    if (!subject_.may_act()) return false;
    if (issues_a_certificate(step)) fleet_.certificates.take_turn(RateLimiter::Clock::now());
    const Result<> result =
        act(context_, fleet_.options.platform, look.cluster, look.spec.common, access_, step.action);
    if (result) {
      log::info(step.reason, {{"cluster", key_.text()}});
      for (const plan::Event& event : step.events) subject_.emit(event);
      return true;
    }
    note_failure(step.reason, result.error());
    over_quota_ |= exceeds_quota(result.error());
    const bool overdue = changes_membership(step) && wall_time() - last_progress_ > kRefusalTimeout;
    if (overdue || !is_transient(result.error())) plan::note_refusal(step.reason, result.error(), look.plan.status);
    return false;
  }

  Duration note_failure(const std::string& what, const Error& error) {
    if (is_transient(error)) {
      log::debug(what + " has to wait", {{"cluster", key_.text()}, {"error", error.message}});
    } else {
      log::warning(what + " failed", {{"cluster", key_.text()}, {"error", error.message}});
      fleet_.metrics.call_failed(error);
    }
    return 1s;
  }

  Subject& subject_;
  const Context& context_ = subject_.context;
  const Key& key_ = subject_.key;
  Fleet& fleet_;
  const Cache& cache_;
  Access access_;
  Prober prober_;
  std::uint64_t probed_cluster_ = 0;
  Surroundings surroundings_;
  ProblemEvents problem_events_;
  TaskRunner task_runner_;
  MirrorRunner mirror_runner_;
  bool over_quota_ = false;

  // For pacing and for metrics. No decision depends on these.
  std::optional<std::string> spec_;
  std::optional<api::ClusterPhase> phase_;
  bool look_afresh_ = false;
  bool has_looked_afresh_ = false;  // the cache leaves out a few objects, such as a preflight pod
  bool at_rest_ = false;
  bool unreachable_ = false;  // its pods are all Ready, and none answers us
  Time last_progress_ = wall_time();
  RateLimiter::Clock::time_point next_check_;
  std::vector<std::string> last_done_;
};

class ClusterController : public Controller {
 public:
  ClusterController(Context context, const ClusterOptions& options)
      : loop_(std::move(context),
              {kClusters, kClusterKind, kMostThreads, [this](Subject& subject) { return make_reconciler(subject); }}),
        fleet_{options,
               {loop_.context, options.backup, backup::Workers(options.backup.most_at_once)},
               ClusterMetrics(loop_.context.metrics),
               Pulses([this](const Key& cluster) { loop_.wake(cluster); }, loop_.context.own_namespace)} {
    fleet_.users.emplace(loop_.context, [this](const Key& cluster) { loop_.wake(cluster); });
    const std::scoped_lock lock(starting_);
    for (const std::string& ns : loop_.context.namespaces) {
      caches_.try_emplace(ns, loop_.context, ns, [this](const Key& key, const ClusterObject* cluster, Duration delay) {
        loop_.note(key, cluster != nullptr && fleet_.has(*cluster) ? cluster->observed.uid : "");
        loop_.wake(key, delay);
      });
    }
  }

  // Reconciles read the caches, and caches wake reconciles.
  ~ClusterController() override { loop_.stop(); }

  [[nodiscard]] bool ready() const override {
    return std::ranges::all_of(caches_, [](const auto& entry) { return entry.second.has_clusters(); });
  }

 private:
  std::unique_ptr<Reconciler> make_reconciler(Subject& subject) {
    const std::scoped_lock lock(starting_);
    return std::make_unique<ClusterReconciler>(subject, fleet_,
                                               caches_.at(caches_.contains(subject.key.ns) ? subject.key.ns : ""));
  }

  Loop loop_;
  Fleet fleet_;
  std::mutex starting_;
  std::map<std::string, Cache> caches_;
};

}  // namespace

bool serves(Scope scope, const std::optional<std::string>& annotation) {
  if (scope == Scope::Unannotated) return !annotation;
  return (annotation == "clusterwide") == (scope == Scope::ClusterWide);
}

std::unique_ptr<Controller> start_cluster_controller(Context context, const ClusterOptions& options) {
  delete_leftover_pods(context, options.backup, kClusterKind, std::not_fn(SurvivorCopies::exist_for));
  return std::make_unique<ClusterController>(std::move(context), options);
}

}  // namespace etcdop::controller
