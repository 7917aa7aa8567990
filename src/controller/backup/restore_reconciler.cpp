// EtcdRestore. Until the order is on the cluster nothing has changed, and a reconcile starts over: verify the backup,
// keep what is there, order. From then on the cluster's planner leads, and a reconcile feeds its initial members until
// they serve.

#include "api/releases.h"
#include "api/restore.h"
#include "backup/workers.h"
#include "base/text.h"
#include "controller/backup/location.h"
#include "controller/backup/log_status.h"
#include "controller/backup/object_controller.h"
#include "controller/backup/restore_snapshot.h"
#include "controller/backup/restore_target.h"
#include "controller/cluster/access.h"

namespace etcdop::controller {
namespace {

using backup::Location;
using backup::Outcome;
using backup::Task;

// A change is stored well within this, so a point as young may still be on its way.
constexpr Duration kShippingTime = 3s;
// So that one download can serve all initial members.
constexpr Duration kInitialMembersTimeout = 15s;

class RestoreReconciler : public Reconciler {
 public:
  RestoreReconciler(const BackupOptions& options, const api::Version& default_version, backup::Workers& workers)
      : options_(options), default_version_(default_version), workers_(workers) {}

  std::optional<Duration> reconcile(Subject& subject) override {
    Json& status = subject.status;
    if (!at(subject.object, {"metadata", "deletionTimestamp"}).is_null()) return std::nullopt;
    // Only the legacy operator leaves an outcome with no phase.
    if (!status.contains("phase") && (bool_at(status, {"succeeded"}) || !string_at(status, {"reason"}).empty())) {
      return std::nullopt;
    }
    api::Findings findings;
    spec_ = api::read_restore_spec(at(subject.object, {"spec"}), findings);
    if (const auto path = store::parse_path(spec_.storage.path); !path && !spec_.storage.path.empty()) {
      findings.errors.push_back(spec_.storage.field + ".path: " + path.error().message);
    }
    if (is_over(subject)) return tidy_up(subject);
    status.erase("completionTime");
    if (!subject.validate(findings)) {
      status.update({{"phase", "Invalid"}, {"succeeded", false}, {"reason", join(findings.errors, "; ")}});
      return std::nullopt;
    }
    const auto again = advance(subject);
    status.erase("progress");
    if (again) failures_ = 0;
    if (!again && !subject.may_act()) return 1s;
    return again ? *again : note_failure(subject, again.error());
  }

 private:
  static std::string incident(const Subject& subject) { return "repeat-" + subject.uid.substr(0, 8); }
  static bool repeat_approved(const Subject& subject) {
    return string_at(subject.object, {"metadata", "annotations", api::kApproveAnnotation}) == incident(subject);
  }
  static std::string spec_hash(const Subject& subject) {
    return to_hex(stable_hash(to_text(at(subject.object, {"spec"}))));
  }

  static bool is_over(const Subject& subject) {
    const std::string phase = string_at(subject.status, {"phase"});
    return phase == "Succeeded" || (phase == "AlreadyDone" && !repeat_approved(subject)) ||
           (phase == "Failed" && string_at(subject.status, {"failedSpecHash"}) == spec_hash(subject));
  }

  // A stale order would be carried out again by a copy of the EtcdCluster.
  std::optional<Duration> tidy_up(const Subject& subject) const {
    if (!spec_.cluster.empty()) {
      const auto target = read_target(subject.context, {subject.key.ns, spec_.cluster});
      const bool ours = target && target->order && target->order->restore_uid == subject.uid &&
                        bool_at(subject.status, {"succeeded"});
      if (failed_with(target, Code::Unavailable) || (ours && !place_order(subject.context, *target, std::nullopt)))
        return 1s;
    }
    const auto finished = parse_time(string_at(subject.status, {"completionTime"}));
    if (!spec_.time_to_live || !finished) return std::nullopt;
    if (const Duration left = *finished + *spec_.time_to_live - wall_time(); left > 0s) return left;
    (void)subject.context.kube.remove(kRestores, subject.key.ns, subject.key.name, {.uid = subject.uid});
    return 30s;
  }

  Result<Duration> advance(Subject& subject) {
    const std::string base_id = api::restore_id(subject.key.name, spec_);
    const std::string id = repeat_approved(subject) ? base_id + "-" + incident(subject) : base_id;
    const auto target = read_target(subject.context, {subject.key.ns, spec_.cluster});
    if (failed_with(target, Code::NotFound)) {
      if (!spec_.cluster_spec.empty()) return begin(subject, id, nullptr);
      return fail(Code::NotReady,
                  "waiting for EtcdCluster " + spec_.cluster +
                      " to exist; to create it, give its size and version beside spec.etcdCluster.name");
    }
    RETURN_IF_ERROR(target);
    if (const auto& order = target->order) {
      const bool ours = order->restore_uid == subject.uid && order->request.id.starts_with(base_id);
      // One that was deleted and applied again carries on where the first left off.
      const bool unfinished = !target->has_begun(order->request.id) || target->observed.state->restore_snapshot;
      if (ours || (order->request.id == id && unfinished)) return carry_on(subject, *target);
      if (order->restore_uid != subject.uid) RETURN_IF_ERROR(wait_for_other(subject, *order));
    }
    if (!target->has_begun(id)) return begin(subject, id, &*target);
    finish(subject, "AlreadyDone",
           "EtcdCluster " + spec_.cluster +
               " has had this restore before, so nothing was done; to repeat it: kubectl -n " + subject.key.ns +
               " annotate --overwrite etcdrestore " + subject.key.name + " " + api::kApproveAnnotation + "=" +
               incident(subject));
    return 0s;
  }

  static Result<> wait_for_other(const Subject& subject, const RestoreOrder& order) {
    const auto other = subject.context.kube.get(kRestores, subject.key.ns, order.request.name);
    if (failed_with(other, Code::NotFound)) return {};
    RETURN_IF_ERROR(other);
    if (string_at(*other, {"metadata", "uid"}) != order.restore_uid || bool_at(*other, {"status", "succeeded"}))
      return {};
    return fail(Code::NotReady, "waiting for EtcdRestore " + order.request.name + " to finish or be deleted");
  }

  Result<Location> find_source(const Subject& subject) const {
    const std::string& ns = subject.key.ns;
    if (spec_.backup.empty()) return locate(subject.context, options_, ns, spec_.storage, "", spec_.encryption_secret);
    const auto object = subject.context.kube.get(kBackups, ns, spec_.backup);
    if (!object && object.error().code != Code::NotFound) return fail(object.error());
    // The platform store knows a backup by its name alone, so there the EtcdBackup may be long gone.
    if (!object && !options_.has_platform_store()) return fail(backup_missing());
    api::Findings findings;
    const api::BackupSpec source = object ? api::read_backup_spec(at(*object, {"spec"}), findings) : api::BackupSpec{};
    if (!findings.errors.empty()) return fail(Code::NotReady, "EtcdBackup " + spec_.backup + " is not valid");
    auto location = locate(subject.context, options_, ns, source.storage, spec_.backup,
                           spec_.encryption_secret.empty() ? source.encryption_secret : spec_.encryption_secret);
    RETURN_IF_ERROR(location);
    location->is_series = spec_.snapshot.empty() && (!object || source.is_series());
    if (object) note_reported(*location, at(*object, {"status"}));
    if (!spec_.snapshot.empty()) location->key = location->key.substr(0, location->key.rfind('/') + 1) + spec_.snapshot;
    return location;
  }

  [[nodiscard]] Error backup_missing() const {
    return {Code::NotReady, "waiting for EtcdBackup " + spec_.backup + " to exist"};
  }

  // `target` is null if the cluster is to be created.
  Result<Duration> begin(Subject& subject, const std::string& id, const RestoreTarget* target) {
    if (target != nullptr) RETURN_IF_ERROR(check_restorable(target->observed));
    const auto location = find_source(subject);
    RETURN_IF_ERROR(location);
    if (spec_.to_time && *spec_.to_time > wall_time() + 1min) {
      return refuse(subject, {Code::Unsupported, "spec.toTime: " + format_time(*spec_.to_time) + " is in the future"});
    }
    if (const Duration wait = time_to_arrive(subject); wait > 0s) return wait;
    const Task inspect{.kind = Task::Kind::Inspect, .location = *location, .point = {spec_.to_revision, spec_.to_time}};
    const auto snapshot = workers_.run(inspect, subject.reporter(), subject.stop).and_then([&](Outcome found) {
      return check_version(found, target).transform([&] { return found; });
    });
    if (!snapshot) return refuse(subject, snapshot.error());
    if (!snapshot->verify_problem.empty()) {
      subject.warn("SnapshotDamaged", "replayed from an earlier snapshot: " + snapshot->verify_problem);
    }

    RestoreOrder order{.request = {id, subject.key.name}, .restore_uid = subject.uid, .key = snapshot->key};
    Outcome kept;
    if (target != nullptr) RETURN_IF_ERROR(keep(subject, *target, *location, kept));
    order.replaced = kept.key;
    order.request.restore_snapshot =
        restore_snapshot_for(*snapshot, target != nullptr ? target->observed.state : std::nullopt,
                             std::max(kept.revision, latest_revision(subject, *location, target)));
    order.revision = snapshot->revision;
    order.time = snapshot->time ? format_time(*snapshot->time) : "";

    if (!subject.may_act()) return 1s;
    const Key cluster{subject.key.ns, spec_.cluster};

    auto placed = target == nullptr ? create_target(subject.context, cluster, spec_.cluster_spec, order, subject.object)
                                    : place_order(subject.context, *target, order);
    // A status write can slip in between a read and the patch.
    for (int tries = 0; target != nullptr && tries < 5 && failed_with(placed, Code::Conflict); ++tries) {
      placed = place_order(subject.context, *target, order);
    }
    RETURN_IF_ERROR(placed);
    subject.announce("RestoreStarted", "restoring " + object_name(*location, order.key) + " into " + spec_.cluster);
    subject.status["phase"] = "Restoring";
    return 0s;
  }

  // The highest that clients may have seen, by the backup and by any member that answers.
  std::int64_t latest_revision(const Subject& subject, const Location& location, const RestoreTarget* target) {
    const auto stored = workers_.run({Task::Kind::Survey, location}, [](const backup::Progress&) {}, subject.stop);
    std::int64_t latest = stored ? stored->revision : 0;
    if (target == nullptr) return latest;
    const auto members = ready_members(subject.context.kube, {subject.key.ns, spec_.cluster});
    for (const etcd::Target& member : members.value_or(std::vector<etcd::Target>())) {
      if (const auto status = subject.context.pool.client(member, 1s).status())
        return std::max(latest, status->revision);
    }
    return latest;
  }

  [[nodiscard]] Duration time_to_arrive(const Subject& subject) const {
    const auto created = parse_time(string_at(subject.object, {"metadata", "creationTimestamp"}));
    const auto written_by = spec_.to_revision && created ? std::min(*created, started_) : spec_.to_time;
    return written_by ? *written_by + kShippingTime - wall_time() : 0s;
  }

  [[nodiscard]] Result<> check_restorable(const plan::Observed& cluster) const {
    const auto waiting = [&](const std::string& why) {
      return fail(Code::NotReady, "EtcdCluster " + spec_.cluster + " " + why);
    };
    if (!cluster.findings.errors.empty()) return waiting("is not valid: " + cluster.findings.errors.front());
    if (cluster.spec.hibernate) return waiting("is hibernating");
    if (!cluster.state && std::ranges::any_of(cluster.pods, [](const plan::Pod& pod) {
          return (!pod.metadata || pod.legacy) && pod.owner != plan::Owner::Another;
        })) {
      return waiting("has members that another operator made, and that have not been adopted yet");
    }
    return {};
  }

  Result<> check_version(const Outcome& snapshot, const RestoreTarget* target) const {
    api::Findings ignored;
    const auto wanted = target != nullptr ? target->observed.spec.version
                                          : api::read_cluster_spec(Json::parse(spec_.cluster_spec), ignored).version;
    const bool has_run = target != nullptr && target->observed.state;
    const api::Version& otherwise = has_run ? target->observed.state->settled_version : default_version_;
    const int minor = wanted.value_or(otherwise).minor;
    const std::string newer = "the snapshot is from a newer etcd, " + api::minor_text(snapshot.minor) + ", than ";
    if (!api::tools_for(snapshot.minor)) return fail(Code::Unsupported, newer + "this operator can restore");
    if (snapshot.minor <= minor) return {};
    return fail(Code::Unsupported, newer + "the cluster's " + api::minor_text(minor) +
                                       "; raise its spec.version, and make a new EtcdRestore");
  }

  // A backup that is missing or unfit ends the restore: if one turned up next month, nobody would expect it to replace
  // the cluster. What a person has to fix elsewhere, such as a Secret, is tried again.
  Result<Duration> refuse(Subject& subject, const Error& error) const {
    if (error.code != Code::NotFound && error.code != Code::Corrupt && error.code != Code::Unsupported)
      return fail(error);
    if (error.code == Code::NotFound && !spec_.backup.empty()) {
      const auto source = subject.context.kube.get(kBackups, subject.key.ns, spec_.backup);
      if (!source) return fail(Code::NotReady, error.message + "; " + backup_missing().message);
    }
    subject.status.update({{"phase", "Failed"},
                           {"succeeded", false},
                           {"reason", error.message},
                           {"failedSpecHash", spec_hash(subject)},
                           {"completionTime", format_time(wall_time())}});
    subject.set({"Succeeded", false, reason_for(error), error.message});
    subject.warn("RestoreFailed", error.message);
    return 0s;
  }

  // Snapshots the present data beside the backup, from any member that still answers.
  Result<> keep(Subject& subject, const RestoreTarget& target, Location location, Outcome& kept) {
    const plan::Observed& cluster = target.observed;
    if (!spec_.keep_replaced || !cluster.state || cluster.state->restore_snapshot) return {};
    auto members = ready_members(subject.context.kube, {subject.key.ns, spec_.cluster}, /*also_unready=*/true);
    if (members && members->empty()) return {};
    location.key = location.key.substr(0, location.key.rfind('/') + 1) + spec_.cluster + ".before-" +
                   subject.key.name.substr(0, 63) + "-" + subject.uid.substr(0, 8) + "-epoch" +
                   std::to_string(cluster.state->epoch);
    location.is_series = false;
    const backup::Reporter report = subject.reporter();
    const auto outcome = members.and_then([&](const auto& sources) {
      return workers_.run(
          {.kind = Task::Kind::Backup,
           .location = location,
           .members = sources,
           .owner = cluster.uid,
           .needs_quorum = false},
          [&](const backup::Progress& progress) { report({"Keeping", progress.bytes, progress.total}); }, subject.stop);
    });
    if (outcome) {
      kept = *outcome;
      return {};
    }
    const bool on_pvcs = std::ranges::all_of(cluster.pods, &plan::Pod::has_pvc);
    const bool dead = outcome.error().code == Code::NotReady && std::ranges::none_of(cluster.pods, &plan::Pod::ready);
    if (subject.may_act() && (on_pvcs || dead)) {
      subject.warn("NoSnapshotKept", "going on without a snapshot of the present data: " + outcome.error().message);
      return {};
    }
    return fail(outcome.error().during("cannot keep the present data (set keepReplaced to false to do without)"));
  }

  Result<Duration> carry_on(Subject& subject, const RestoreTarget& target) {
    const RestoreOrder& order = *target.order;
    if (order.restore_uid != subject.uid) {
      RestoreOrder taken_over = order;
      taken_over.restore_uid = subject.uid;
      return place_order(subject.context, target, taken_over).transform([] { return 0ms; });
    }
    auto location = find_source(subject);
    if (location) {
      subject.status["snapshot"] = {{"object", object_name(*location, order.key)},
                                    {"sha256", order.request.restore_snapshot.sha256},
                                    {"revision", order.revision}};
      if (!order.time.empty()) subject.status["snapshot"]["time"] = order.time;
      if (!order.replaced.empty()) subject.status["replacedSnapshot"] = object_name(*location, order.replaced);
    }
    const bool begun = target.has_begun(order.request.id);
    if (begun && serves(subject.context, target)) {
      finish(subject, "Succeeded", "a quorum of " + spec_.cluster + " serves " + order.key);
      return 0s;
    }
    subject.status.update({{"phase", "Restoring"}, {"succeeded", false}});
    subject.status.erase("reason");
    subject.set({"Succeeded", false, "Restoring", target.waiting_for});
    if (!waiting_since_) waiting_since_ = wall_time();
    const Duration waited = wall_time() - *waiting_since_;
    if (std::exchange(waiting_for_, target.waiting_for) != target.waiting_for) last_progress_ = wall_time();
    const Duration soon = std::clamp<Duration>((wall_time() - last_progress_) / 20, 300ms, 5s);
    if (!begun || !target.observed.state->restore_snapshot) return soon;

    InitialMembers initial_members = ask_initial_members(subject.context, target);
    if (initial_members.waiting.empty() || (initial_members.more_to_come && waited < kInitialMembersTimeout))
      return soon;
    RETURN_IF_ERROR(location);
    location->key = order.key;
    RETURN_IF_ERROR(store::check_key(order.key));
    const Task task{.kind = Task::Kind::Deliver,
                    .location = *location,
                    .sha256 = order.request.restore_snapshot.sha256,
                    .receivers = std::move(initial_members.waiting)};
    RETURN_IF_ERROR(workers_.run(task, subject.reporter(), subject.stop));
    waiting_since_.reset();
    last_progress_ = wall_time();
    subject.status["phase"] = "Restoring";
    return 300ms;
  }

  static void finish(Subject& subject, const std::string& phase, const std::string& message) {
    subject.status.update({{"phase", phase}, {"succeeded", true}, {"completionTime", format_time(wall_time())}});
    subject.status.erase("reason");
    subject.status.erase("failedSpecHash");
    const bool acted = phase == "Succeeded";
    subject.set({"Succeeded", true, acted ? "Restored" : phase, message});
    subject.announce(acted ? "RestoreSucceeded" : phase, message);
  }

  Duration note_failure(Subject& subject, const Error& error) {
    const bool waiting = error.code == Code::NotReady;
    if (string_at(subject.status, {"reason"}) != error.message) {
      subject.warn(waiting ? "RestoreWaiting" : "RestoreFailed", error.message);
    }
    subject.status.update(
        {{"succeeded", false}, {"reason", error.message}, {"phase", waiting ? "Waiting" : "Retrying"}});
    subject.set({"Succeeded", false, reason_for(error), error.message});
    return backoff(++failures_, 500ms, waiting ? 10s : 30s);
  }

  const BackupOptions& options_;
  const api::Version& default_version_;
  backup::Workers& workers_;
  api::RestoreSpec spec_;
  const Time started_ = wall_time();
  int failures_ = 0;
  std::optional<Time> waiting_since_;
  std::string waiting_for_;
  Time last_progress_ = started_;
};

}  // namespace

std::unique_ptr<Controller> start_restore_controller(Context context, BackupOptions options,
                                                     api::Version default_version) {
  auto workers = std::make_shared<backup::Workers>(options.most_at_once);
  return std::make_unique<ObjectController>(
      std::move(context), kRestores, [options = std::move(options), version = std::move(default_version), workers] {
        return std::make_unique<RestoreReconciler>(options, version, *workers);
      });
}

}  // namespace etcdop::controller
