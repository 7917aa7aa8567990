// Observes an EtcdBackup, and has a worker do what plan/backup decides.

#include "controller/backup/backup_reconciler.h"

#include "api/restore.h"
#include "backup/change_log.h"
#include "backup/shared_workers.h"
#include "controller/runtime/metrics.h"
#include "controller/runtime/rate_limiter.h"
#include "controller/storage/backups.h"
#include "controller/storage/scratch_pods.h"
#include "controller/storage/transfer.h"
#include "plan/backup/plan.h"

namespace etcdop::controller {
namespace {

using plan::backup::Step;

// Each continuous backup keeps one.
constexpr std::size_t kMostThreads = 4096;
constexpr char kOldFinalizer[] = "backup-operator-periodic";
// How often a continuous backup looks for other members, Secrets and certificates.
constexpr Duration kReviewInterval = 10s;
// This bounds what many of them cost while all is well. A worker that has lost its members ends by itself.
constexpr Duration kBetweenReviews = 2s;
// Hundreds that start at once, as after a restart, time out on each other and start again without end.
constexpr Duration kBetweenStarts = 100ms;
// The check that follows such a snapshot is soon enough.
constexpr Duration kQuickSnapshot = 30s;
constexpr char kBackupKind[] = "EtcdBackup";

constexpr Metrics::Name kLastSuccess{"etcd_operator_backup_last_success_timestamp_seconds",
                                     "When the last good snapshot was taken; 0 if there is none"};
constexpr Metrics::Name kDue{"etcd_operator_backup_due_timestamp_seconds",
                             "When the next snapshot is or was due; 0 if none is"};
constexpr Metrics::Name kLastSize{"etcd_operator_backup_last_size_bytes", "Stored size of the last good snapshot"};
constexpr Metrics::Name kLastDuration{"etcd_operator_backup_last_duration_seconds", "How long the last good run took"};
constexpr Metrics::Name kFailures{"etcd_operator_backup_consecutive_failures", "Failed tries since the last good run"};
constexpr Metrics::Name kLag{"etcd_operator_backup_change_log_lag_seconds",
                             "How far back the writes go that may not be in the store"};
constexpr Metrics::Name kDamaged{"etcd_operator_backup_damaged",
                                 "1 if what was stored was found not to be restorable in the last five minutes"};

// A look at a store takes a moment, and must not wait behind uploads.
struct BackupWorkers {
  explicit BackupWorkers(int most_at_once) : transfers(most_at_once) {}
  backup::Workers transfers;
  backup::Workers checks{1};
  backup::LogSlots slots;
  backup::SharedWorkers logs;
  RateLimiter starts{kBetweenStarts};
  RateLimiter reviews{kBetweenReviews};
};

class BackupReconciler : public Reconciler {
 public:
  BackupReconciler(Subject& subject, const BackupOptions& options, BackupWorkers& workers)
      : subject_(subject), context_(subject.context), options_(options), workers_(workers), report_(subject) {}

  void let_go() override { context_.metrics.forget(labels_); }

  std::optional<Duration> reconcile() override {
    const auto object = subject_.read();
    if (!object || !subject_.may_act()) return 1s;
    if (!report_.status) observe(*object);
    for (observed_.done.reset();;) {
      const bool may_have_changed = !observed_.done || observed_.done->step == Step::TakeSnapshot;
      if (may_have_changed && spec_.schedule.periodic() && !spec_.continuous && !spec_.cluster.empty())
        observed_.cluster_id =
            lineage_of_source(context_, subject_.key, spec_).value_or(protocol::Lineage{}).cluster_id;
      observed_.status = *report_.status;
      const plan::backup::Plan plan = plan::backup::make_plan(observed_, wall_time());
      const std::optional<Duration> again = follow(plan);
      if (!plan.step) return again;
      auto& done = observed_.done.emplace(*plan.step);
      done.outcome = act(*object, done.step, done.bucket);
      // A snapshot that was stored all the same must be reported, or it would be taken again.
      if (!subject_.may_act() && (!done.outcome || done.step != Step::TakeSnapshot)) return 1s;
    }
  }

 private:
  // An edit gets a new reconciler, so once is enough.
  void observe(const Json& object) {
    observed_.spec = api::read_backup_spec(api::spec_of(object, observed_.findings), observed_.findings);
    check_path(spec_.storage, spec_.is_series(), observed_.findings);
    observed_.created = parse_time(string_at(object, {"metadata", "creationTimestamp"})).value_or(wall_time());
    observed_.deleting = !at(object, {"metadata", "deletionTimestamp"}).is_null();
    observed_.name = subject_.key.name;
    observed_.namespace_name = subject_.key.ns;
    observed_.approval = string_at(object, {"metadata", "annotations", api::kApproveAnnotation});
    report_.status = api::read_backup_status(subject_.stored_status());
  }

  std::optional<Duration> follow(const plan::backup::Plan& plan) {
    observed_.memory = plan.memory;
    export_metrics(plan);
    return report_.publish(plan);
  }

  Result<protocol::Outcome> act(const Json& object, Step step, std::string& bucket) {
    if (step == Step::RemoveFinalizer) return remove_old_finalizer(object);
    if (step == Step::FollowLog && !workers_.starts.await_turn(subject_.stop))
      return fail(Code::Unavailable, "cancelled");
    auto location = TRY(locate());
    if (step == Step::FollowLog) {
      const auto job = TRY(backup_job());
      const auto slot = TRY(workers_.slots.take(location.tenant.name, options_.most_logs_per_tenant));
      bucket = location.store.bucket;
      return keep_worker(location, job);
    }
    bucket = location.store.bucket;
    if (step == Step::Check) return check(location);
    if (step == Step::Survey) {
      location.requester = {TRY(lineage_of_source(context_, subject_.key, spec_)),
                            protocol::Requester::Purpose::Recovery};
      return workers_.checks.run({location, protocol::Survey{}}, report_.reporter(), subject_.stop);
    }
    const auto make_task = [&] {
      return backup_job().transform([&](const protocol::Backup& job) { return protocol::Task{location, job}; });
    };
    const auto hear = [&, publish = report_.reporter(), started = wall_time()](const protocol::Progress& progress) {
      publish(progress);
      if (wall_time() - started < kQuickSnapshot ||
          !plan::backup::check_is_due(*report_.status, observed_.memory, wall_time()))
        return;
      const Result<protocol::Outcome> found = check(location);
      observed_.status = *report_.status;
      if (subject_.may_act()) follow(plan::backup::hear_check(observed_, found, wall_time()));
    };
    return workers_.transfers.run(location, make_task, hear, subject_.stop, supervision(bucket, spec_.timeout));
  }

  [[nodiscard]] Result<protocol::Location> locate() const {
    return locate_backup(context_, options_, subject_.key, in_force(spec_, *report_.status));
  }

  backup::Supervision supervision(const std::string& bucket, Duration timeout = {}) {
    const auto pod_policy = [this] { return pod_policy_of_source(context_, subject_.key.ns, spec_); };
    const auto before_pruning = [this, bucket](const protocol::Outcome& newest) -> Result<> {
      plan::backup::note_pruning(spec_, newest, bucket, *report_.status);
      RETURN_IF_ERROR(report_.write());
      // An operator that no longer leads has written nothing.
      return subject_.may_act() ? Result<>() : fail(Code::Unavailable, "cancelled");
    };
    return {timeout, scratch_pods_for(context_, options_, {kBackupKind, subject_.key, subject_.uid(), pod_policy}),
            before_pruning};
  }

  Result<protocol::Outcome> check(protocol::Location location) const {
    const api::BackupStatus& status = *report_.status;
    if (spec_.continuous) {
      note_reported(location, status);
      location.requester = protocol::Requester::of_epoch(backup::Timeline{location.reported_timeline}.cluster_id());
    } else {
      location = location.at_key(status.last_snapshot.object.substr(status.last_snapshot.object.find('/') + 1));
    }
    return workers_.checks.run(
        {location, protocol::Survey{.opens = true}}, [](const protocol::Progress&) {}, subject_.stop);
  }

  Result<protocol::Outcome> remove_old_finalizer(const Json& object) const {
    Json finalizers = at(object, {"metadata", "finalizers"});
    if (const auto found = std::ranges::find(finalizers, Json(kOldFinalizer)); found != finalizers.end()) {
      finalizers.erase(found);
      const Json metadata{{"finalizers", finalizers}, {"resourceVersion", at(object, {"metadata", "resourceVersion"})}};
      RETURN_IF_ERROR(context_.kube.patch(kBackups, subject_.key.ns, subject_.key.name, {{"metadata", metadata}}));
    }
    return {};
  }

  [[nodiscard]] Result<protocol::Backup> backup_job() const {
    const std::string& ns = subject_.key.ns;
    auto members = TRY(members_to_back_up(context_, ns, spec_));
    protocol::Backup job{.members = std::move(members),
                         .lineage = TRY(lineage_of_source(context_, subject_.key, spec_)),
                         .compress = spec_.compress,
                         .verify = spec_.verify,
                         .retention = spec_.retention,
                         .name = subject_.key.name};
    // Its snapshots would not say what they descend from.
    if (!spec_.cluster.empty() && job.lineage.cluster_id == 0)
      return fail(Code::NotReady, "waiting for EtcdCluster " + spec_.cluster + " to serve");
    if (job.retention != api::Retention{}) {
      RETURN_IF_ERROR(context_.kube.list(kBackups, ns, {}, [&](const Json& other) {
        if (std::string name = string_at(other, {"metadata", "name"}); name != job.name)
          job.others.push_back(std::move(name));
      }));
    }
    (void)context_.kube.list(kRestores, ns, {}, [&](const Json& restore) {
      api::Findings ignored;
      // Endpoints do not say whose they are, so then any restore in the namespace counts.
      job.restore_pending |=
          !api::read_restore_status(at(restore, {"status"})).is_over() &&
          (spec_.cluster.empty() || api::read_restore_spec(at(restore, {"spec"}), ignored).cluster == spec_.cluster);
    });
    return job;
  }

  // Succeeds if the worker was stopped because its task is out of date.
  Result<protocol::Outcome> keep_worker(const protocol::Location& location, const protocol::Backup& job) {
    protocol::Task task{location, protocol::Follow{job, spec_.schedule, spec_.timeout, spec_.max_lag}};
    note_reported(task.location, *report_.status);
    std::stop_source stop;
    const std::stop_callback relay(subject_.stop, [&] { stop.request_stop(); });
    Time reviewed = wall_time();
    const protocol::Reporter first_snapshot = report_.reporter();
    const auto hear = [&](const protocol::Progress& progress) {
      if (!progress.log && progress.bytes > 0) first_snapshot(progress);
      observed_.status = *report_.status;
      if (progress.log) follow(plan::backup::hear(observed_, *progress.log, location.store.bucket, wall_time()));
      if (!subject_.may_act()) stop.request_stop();
      if (!review_is_due(progress, reviewed)) return;
      if (is_outdated(location, job)) stop.request_stop();
      reviewed = wall_time();
    };
    const auto ended = workers_.logs.supervise(task, hear, stop.get_token(), supervision(location.store.bucket));
    return stop.stop_requested() ? protocol::Outcome{} : ended;
  }

  // One that is in trouble may need a new Secret, and endpoints may have changed hands. The others take turns.
  bool review_is_due(const protocol::Progress& progress, Time reviewed) {
    if (wall_time() - reviewed < kReviewInterval) return false;
    const bool is_well = !progress.log || (progress.log->problem.empty() && progress.log->snapshot_problem.empty());
    if (!is_well || !spec_.endpoints.empty()) return true;
    if (!review_turn_) review_turn_ = workers_.reviews.take_turn(RateLimiter::Clock::now());
    if (RateLimiter::Clock::now() < *review_turn_) return false;
    review_turn_.reset();
    return true;
  }

  // A worker goes from member to member by itself, so one that is still good is enough.
  [[nodiscard]] bool is_outdated(const protocol::Location& location, const protocol::Backup& job) const {
    const auto present = locate();
    if (present && encode(protocol::Task{*present}) != encode(protocol::Task{location})) return true;
    const auto members = members_to_back_up(context_, subject_.key.ns, spec_);
    // An address may have gone to another namespace.
    if (!spec_.endpoints.empty() && failed_with(members, Code::Invalid)) return true;
    return members && std::ranges::find_first_of(*members, job.members) == members->end();
  }

  // From the status, so that they outlast a restart.
  void export_metrics(const plan::backup::Plan& plan) const {
    const auto set = [&](const Metrics::Name& name, std::chrono::duration<double> value) {
      context_.metrics.set(name, labels_, value.count());
    };
    const std::optional<Time>& last = plan.status.last_success;
    const Time due = !last                       ? observed_.created
                     : spec_.schedule.periodic() ? spec_.schedule.next_run(last, wall_time())
                                                 : Time{};
    set(kLastSuccess, last.value_or(Time{}).time_since_epoch());
    set(kDue, (spec_.suspend ? Time{} : due).time_since_epoch());
    set(kLastDuration, plan.status.last_snapshot.duration.value_or(0s));
    if (spec_.continuous && !spec_.suspend) set(kLag, lag_of(observed_, plan, wall_time()));
    context_.metrics.set(kLastSize, labels_, static_cast<double>(plan.status.last_snapshot.size));
    // A repair may take less time than there is between two scrapes.
    context_.metrics.set(kDamaged, labels_, wall_time() - plan.memory.damaged < 5min ? 1 : 0);
    context_.metrics.set(kFailures, labels_, plan.memory.failures);
  }

  Subject& subject_;
  const Context& context_;
  const BackupOptions& options_;
  BackupWorkers& workers_;
  TransferReport<api::BackupStatus> report_;
  plan::backup::Observed observed_;
  std::optional<RateLimiter::Clock::time_point> review_turn_;
  const api::BackupSpec& spec_ = observed_.spec;
  const Metrics::Labels labels_{{"namespace", subject_.key.ns}, {"backup", subject_.key.name}};
};

}  // namespace

std::unique_ptr<Controller> start_backup_controller(Context context, BackupOptions options) {
  const auto workers = std::make_shared<BackupWorkers>(options.most_at_once);
  delete_leftover_pods(context, options, kBackupKind);
  return start_watching(std::move(context), {kBackups, kBackupKind, kMostThreads,
                                             [options = std::move(options), workers](Subject& subject) {
                                               return std::make_unique<BackupReconciler>(subject, options, *workers);
                                             }});
}

}  // namespace etcdop::controller
