// EtcdBackup: finds out when a snapshot is due, has a worker take it, and reports. A continuous one keeps a worker
// running, which times its own snapshots.

#include "api/restore.h"
#include "backup/series.h"
#include "backup/workers.h"
#include "base/text.h"
#include "controller/backup/location.h"
#include "controller/backup/log_status.h"
#include "controller/backup/object_controller.h"
#include "controller/metrics.h"

namespace etcdop::controller {
namespace {

using backup::Outcome;
using backup::Task;

// coreos/etcd-operator put this on periodic backups. Nothing else would remove it.
constexpr char kOldFinalizer[] = "backup-operator-periodic";

constexpr Metrics::Name kLastSuccess{"etcd_operator_backup_last_success_timestamp_seconds",
                                     "When the last good snapshot was taken; 0 if there is none"};
constexpr Metrics::Name kDue{"etcd_operator_backup_due_timestamp_seconds",
                             "When the next snapshot is or was due; 0 if none is"};
constexpr Metrics::Name kLastSize{"etcd_operator_backup_last_size_bytes", "Stored size of the last good snapshot"};
constexpr Metrics::Name kLastDuration{"etcd_operator_backup_last_duration_seconds", "How long the last good run took"};
constexpr Metrics::Name kFailures{"etcd_operator_backup_consecutive_failures", "Failed tries since the last good run"};
constexpr Metrics::Name kLag{"etcd_operator_backup_change_log_lag_seconds",
                             "How far back the writes go that may not be in the store"};

// How often a continuous backup looks for other members, Secrets and certificates.
constexpr Duration kReviewInterval = 10s;
// A cluster that comes back should be protected again within a second or so.
constexpr Duration kEagerTime = 10min;

void remove_old_finalizer(const Subject& subject) {
  Json finalizers = at(subject.object, {"metadata", "finalizers"});
  const auto found = std::ranges::find(finalizers, Json(kOldFinalizer));
  if (found == finalizers.end()) return;
  finalizers.erase(found);
  const Json& version = at(subject.object, {"metadata", "resourceVersion"});
  (void)subject.context.kube.patch(kBackups, subject.key.ns, subject.key.name,
                                   {{"metadata", {{"finalizers", finalizers}, {"resourceVersion", version}}}});
}

// With `cluster` empty, into any cluster of the namespace, since endpoints do not say whose they are.
bool restore_is_pending(const Subject& subject, const std::string& cluster) {
  bool pending = false;
  (void)subject.context.kube.list(kRestores, subject.key.ns, {}, [&](const Json& restore) {
    api::Findings ignored;
    const std::string phase = string_at(restore, {"status", "phase"});
    const bool ended_by_legacy_operator = phase.empty() && !string_at(restore, {"status", "reason"}).empty();
    const bool over = bool_at(restore, {"status", "succeeded"}) || phase == "Failed" || ended_by_legacy_operator;
    pending |= !over && (cluster.empty() || api::read_restore_spec(at(restore, {"spec"}), ignored).cluster == cluster);
  });
  return pending;
}

class BackupReconciler : public Reconciler {
 public:
  BackupReconciler(const BackupOptions& options, backup::Workers& workers, Metrics& metrics)
      : options_(options), workers_(workers), metrics_(metrics) {}
  ~BackupReconciler() override {
    if (!labels_.empty()) metrics_.forget(labels_);
  }

  std::optional<Duration> reconcile(Subject& subject) override {
    if (!at(subject.object, {"metadata", "deletionTimestamp"}).is_null()) {
      remove_old_finalizer(subject);
      return 5s;
    }
    const auto again = decide(subject);
    export_metrics(subject);
    return again;
  }

 private:
  std::optional<Duration> decide(Subject& subject) {
    Json& status = subject.status;
    api::Findings findings;
    spec_ = api::read_backup_spec(at(subject.object, {"spec"}), findings);
    check_path(findings);
    const bool periodic = spec_.is_series();
    if (!spec_.schedule.periodic() || spec_.continuous) status.erase("nextRun");
    // Only the legacy operator leaves a Reason with no phase, and it never tried again.
    const bool ended_by_legacy_operator = !status.contains("phase") && !string_at(status, {"Reason"}).empty();
    if (!periodic && ended_by_legacy_operator) return std::nullopt;
    if (!subject.validate(findings)) {
      status.erase("nextRun");
      status.update({{"phase", "Invalid"}, {"Reason", join(findings.errors, "; ")}});
      status["succeeded"] = !periodic && bool_at(status, {"succeeded"});
      if (!spec_.continuous) return std::nullopt;
      log_.note_interruption(subject, "InvalidSpec", "", wall_time());
      return kReviewInterval;  // for the lag
    }
    if (spec_.continuous) return follow(subject);
    forget_log(status);
    if (!periodic && bool_at(status, {"succeeded"})) {
      status["phase"] = "Succeeded";
      status.erase("Reason");
      return std::nullopt;
    }

    if (wall_time() < retry_at_) return retry_at_ - wall_time();
    const auto done = run_if_due(subject);
    status.erase("progress");
    if (!done) return subject.may_act() ? note_failure(subject, done.error()) : 1s;
    failures_ = 0;
    status["phase"] = periodic ? "Scheduled" : "Succeeded";
    if (!periodic) return std::nullopt;
    const Time next = backup::next_run(spec_.schedule, last_, wall_time());
    status["nextRun"] = format_time(next);
    // The queue's clock stands still while a machine is suspended.
    return std::min<Duration>(next - wall_time(), 10min);
  }

  void check_path(api::Findings& findings) const {
    const api::Storage& storage = spec_.storage;
    if (storage.path.empty()) return;
    if (const auto path = store::parse_path(storage.path); !path) {
      findings.errors.push_back(storage.field + ".path: " + path.error().message);
    } else if (path->key.ends_with('/') && !spec_.is_series()) {
      findings.errors.push_back(storage.field + ".path: must name an object, so it cannot end with a slash");
    }
  }

  Result<> run_if_due(Subject& subject) {
    const bool periodic = spec_.schedule.periodic();
    const auto is_due = [&] {
      return !periodic || backup::next_run(spec_.schedule, last_, wall_time()) <= wall_time();
    };
    if (surveyed_ && !is_due()) return {};
    const auto location = locate_backup(subject.context, options_, subject.key, spec_);
    RETURN_IF_ERROR(location);
    if (periodic && !surveyed_) RETURN_IF_ERROR(survey(subject, *location));
    surveyed_ = true;
    return is_due() ? take(subject, *location) : Result<>();
  }

  // The next run is computed from the newest snapshot in the bucket, so restarts neither delay a snapshot nor add one.
  Result<> survey(Subject& subject, const backup::Location& location) {
    const auto found = workers_.run({Task::Kind::Survey, location}, subject.reporter(), subject.stop);
    if (failed_with(found, Code::Forbidden)) {  // credentials that can only write
      last_ = parse_time(string_at(subject.status, {"lastSuccessDate"}));
      return {};
    }
    if (failed_with(found, Code::NotFound)) return {};  // the snapshot will say what to do about the bucket
    RETURN_IF_ERROR(found);
    if (!found->time) return {};
    last_ = std::min(*found->time, wall_time());
    subject.status.update({{"succeeded", true},
                           {"restorableFrom", format_time(*found->oldest)},
                           {"restorableTo", format_time(*found->time)},
                           {"restorableRevision", found->revision}});
    subject.status.erase("Reason");
    const std::string object = object_name(location, found->key);
    subject.set({"Succeeded", true, "Stored", object});
    note_found(subject, object, *found);
    return {};
  }

  Result<Task> task_for(const Subject& subject, const backup::Location& location) const {
    auto members = members_to_back_up(subject.context, subject.key.ns, spec_);
    RETURN_IF_ERROR(members);
    Task task{.kind = Task::Kind::Backup,
              .location = location,
              .members = std::move(*members),
              .restore_pending = restore_is_pending(subject, spec_.cluster),

              .compress = spec_.compress,
              .verify = spec_.verify,
              .retention = spec_.retention};
    if (!spec_.cluster.empty()) {
      const auto cluster = subject.context.kube.get(kClusters, subject.key.ns, spec_.cluster);
      RETURN_IF_ERROR(cluster);
      task.owner = string_at(*cluster, {"metadata", "uid"});
    }
    return task;
  }

  Result<> take(Subject& subject, const backup::Location& location) {
    const auto task = task_for(subject, location);
    RETURN_IF_ERROR(task);
    const auto outcome = workers_.run(*task, subject.reporter(), subject.stop, spec_.timeout);
    RETURN_IF_ERROR(outcome);
    last_ = outcome->time;
    report(subject, object_name(location, outcome->key), *outcome);
    subject.status.update({{"succeeded", true},
                           {"restorableFrom", format_time(outcome->oldest.value_or(*outcome->time))},
                           {"restorableTo", format_time(*outcome->time)},
                           {"restorableRevision", outcome->revision}});
    subject.status.erase("Reason");
    subject.set({"Succeeded", true, "Stored", object_name(location, outcome->key)});
    return {};
  }

  // Returns only once the worker has ended.
  Duration follow(Subject& subject) {
    const auto task = locate_backup(subject.context, options_, subject.key, spec_).and_then([&](const auto& location) {
      return task_for(subject, location);
    });
    const Result<> ended = task ? keep_worker(subject, *task) : fail(task.error());
    subject.status.erase("progress");
    if (ended || !subject.may_act()) return subject.may_act() ? 0s : 1s;

    const Error& error = ended.error();
    const bool waiting = error.code == Code::NotReady;
    if (failures_++ == 0) failing_since_ = wall_time();
    // The first failure may be no more than an election.
    if (failures_ > 1 && std::exchange(warned_of_, error.message) != error.message)
      subject.warn("BackupFailed", error.message);
    subject.status.update(
        {{"succeeded", false}, {"Reason", error.message}, {"phase", waiting ? "Waiting" : "Retrying"}});
    subject.set({"Succeeded", false, reason_for(error), error.message});
    log_.note_interruption(subject, reason_for(error), error.message, wall_time());
    if (wall_time() - failing_since_ > kEagerTime) return 5s;
    return task ? backoff(failures_, 100ms, waiting ? 2s : 5s) : 500ms;
  }

  // Succeeds if the worker was stopped because its task is out of date.
  Result<> keep_worker(Subject& subject, const Task& given) {
    Task task = given;
    task.kind = Task::Kind::Follow;
    task.schedule = spec_.schedule;
    task.timeout = spec_.timeout;
    note_reported(task.location, subject.status);
    std::stop_source stop;
    const std::stop_callback relay(subject.stop, [&] { stop.request_stop(); });
    Time reviewed = wall_time();
    bool unpublished = false;
    const backup::Reporter first_snapshot = subject.reporter();
    const auto hear = [&](const backup::Progress& progress) {
      if (!progress.log && progress.bytes > 0) first_snapshot(progress);
      if (const auto& log = progress.log) {
        if (log->snapshot) report(subject, object_name(task.location, log->snapshot->key), *log->snapshot);
        if (log_.note(subject, *log, wall_time()) || log->snapshot || unpublished) unpublished = !subject.publish();
        if (log->complete_to) {
          failures_ = 0;
          warned_of_.clear();
        }
        export_metrics(subject);
      }
      if (!subject.may_act()) stop.request_stop();
      if (wall_time() - reviewed < kReviewInterval) return;
      if (is_outdated(subject, given)) stop.request_stop();
      reviewed = wall_time();
    };
    const auto ended = backup::supervise(task, hear, stop.get_token());
    return stop.stop_requested() ? Result<>() : fail(ended.error());
  }

  // A worker goes from member to member by itself, so one that is still good is enough.
  bool is_outdated(const Subject& subject, const Task& task) const {
    const auto location = locate_backup(subject.context, options_, subject.key, spec_);
    if (location && encode(Task{.location = *location}) != encode(Task{.location = task.location})) return true;
    const auto members = members_to_back_up(subject.context, subject.key.ns, spec_);
    return members && std::ranges::find_first_of(*members, task.members) == members->end();
  }

  static void note_snapshot(Subject& subject, const std::string& object, const Outcome& outcome) {
    subject.status.update(
        {{"etcdRevision", outcome.revision},
         {"lastSuccessDate", format_time(*outcome.time)},
         {"lastSnapshot", {{"object", object}, {"size", outcome.size}, {"revision", outcome.revision}}}});
  }

  static void note_found(Subject& subject, const std::string& object, const Outcome& outcome) {
    if (string_at(subject.status, {"lastSnapshot", "object"}) != object) note_snapshot(subject, object, outcome);
  }

  void report(Subject& subject, const std::string& object, const Outcome& outcome) const {
    if (outcome.sha256.empty()) return note_found(subject, object, outcome);
    Json& status = subject.status;
    note_snapshot(subject, object, outcome);
    status["lastSnapshot"].update({{"sha256", outcome.sha256}, {"durationMilliseconds", outcome.duration.count()}});
    status["etcdVersion"] = outcome.etcd_version;
    subject.announce("BackupSucceeded", "stored " + object + " (" + std::to_string(outcome.size) + " bytes)");
    const auto conclude = [&](const std::string& type, const std::string& failure, const std::string& problem) {
      subject.set({type, problem.empty(), problem.empty() ? type : failure, problem});
      if (!problem.empty()) subject.warn(failure, problem);
    };
    const std::string left_out = outcome.lacks_v2_keys == true
                                     ? "etcd has keys in its v2 store, which no snapshot holds; copy them to the v3 API"
                                     : "";
    if (outcome.lacks_v2_keys.has_value()) {
      conclude("Complete", "V2KeysLeftOut", left_out);
    } else {
      subject.set({"Complete", false, "NotChecked", "etcd did not say whether it has v2 keys", true});
    }
    if (spec_.verify)
      conclude("Verified", "VerificationFailed", outcome.verify_problem.empty() ? left_out : outcome.verify_problem);
    if (spec_.retention != api::Retention{}) conclude("Pruned", "PruningFailed", outcome.prune_problem);
  }

  Duration note_failure(Subject& subject, const Error& error) {
    const bool waiting = error.code == Code::NotReady;
    Duration delay = backoff(++failures_, 1s, waiting ? 30s : 5min);
    if (spec_.schedule.interval > 0s) delay = std::min(delay, spec_.schedule.interval);
    retry_at_ = wall_time() + delay;
    if (string_at(subject.status, {"Reason"}) != error.message) subject.warn("BackupFailed", error.message);
    subject.status.update({{"succeeded", false},
                           {"Reason", error.message},
                           {"phase", waiting ? "Waiting" : "Retrying"},
                           {"nextRun", format_time(retry_at_)}});
    subject.set({"Succeeded", false, reason_for(error), error.message});
    return delay;
  }

  // From the status, so that they outlast a restart.
  void export_metrics(const Subject& subject) {
    labels_ = {{"namespace", subject.key.ns}, {"backup", subject.key.name}};
    const Time last = parse_time(string_at(subject.status, {"lastSuccessDate"})).value_or(Time{});
    const auto number = [&](std::string_view key) {
      return static_cast<double>(integer_at(subject.status, {"lastSnapshot", key}));
    };
    metrics_.set(kLastSuccess, labels_, std::chrono::duration<double>(last.time_since_epoch()).count());
    const Time due = last == Time{}
                         ? parse_time(string_at(subject.object, {"metadata", "creationTimestamp"})).value_or(Time{})
                     : spec_.schedule.periodic() ? backup::next_run(spec_.schedule, last, wall_time())
                                                 : Time{};
    metrics_.set(kDue, labels_, std::chrono::duration<double>(due.time_since_epoch()).count());
    metrics_.set(kLastSize, labels_, number("size"));
    metrics_.set(kLastDuration, labels_, number("durationMilliseconds") / 1000);
    metrics_.set(kFailures, labels_, failures_);
    if (spec_.continuous)
      metrics_.set(kLag, labels_, std::chrono::duration<double>(log_.lag(subject, wall_time())).count());
  }

  const BackupOptions& options_;
  backup::Workers& workers_;
  Metrics& metrics_;
  Metrics::Labels labels_;
  api::BackupSpec spec_;
  bool surveyed_ = false;
  std::optional<Time> last_;
  int failures_ = 0;
  Time retry_at_;

  // Of a continuous backup.
  LogStatus log_;
  Time failing_since_;
  std::string warned_of_;
};

}  // namespace

std::unique_ptr<Controller> start_backup_controller(Context context, BackupOptions options) {
  auto workers = std::make_shared<backup::Workers>(options.most_at_once);
  Metrics& metrics = context.metrics;
  return std::make_unique<ObjectController>(std::move(context), kBackups,
                                            [options = std::move(options), workers, &metrics] {
                                              return std::make_unique<BackupReconciler>(options, *workers, metrics);
                                            });
}

}  // namespace etcdop::controller
