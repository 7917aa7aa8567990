#include "controller/recovery/tasks.h"

#include <filesystem>

#include "base/json.h"
#include "base/text.h"
#include "controller/backup/location.h"
#include "controller/backup/restore_snapshot.h"
#include "controller/backup/restore_target.h"
#include "controller/recovery/minor_change.h"
#include "plan/view.h"

namespace etcdop::controller {
namespace {

using backup::Location;
using backup::Outcome;
using backup::Task;
using Place = plan::Copy::Place;

// Of a backup that grows while it is being replayed.
constexpr int kMostReplays = 3;

std::filesystem::path scratch_folder() {
  std::error_code ignored;  // storing reports it
  return std::filesystem::temp_directory_path(ignored);
}
std::string scratch_bucket(const std::string& cluster_uid) { return "survivors-" + cluster_uid; }

plan::TaskResult as_finding(std::string finding) { return {.finding = std::move(finding)}; }

class Runner {
 public:
  Runner(TaskContext& shared, const Assignment& assignment, const std::stop_token& stop)
      : shared_(shared), assignment_(assignment), cluster_(assignment.observed), stop_(stop) {}

  Result<plan::TaskResult> run() const {
    const plan::Copy& copy = assignment_.task.copy;
    switch (assignment_.task.kind) {
      case plan::AsyncTask::Kind::Rescue:
        return rescue();
      case plan::AsyncTask::Kind::Survey:
        return on_backup(Task::Kind::Survey).transform([&](const Outcome& latest) { return found({}, latest); });
      case plan::AsyncTask::Kind::Prepare:
        return prepare();
      case plan::AsyncTask::Kind::Check:
        return on_copy(copy, {Task::Kind::Inspect}).transform([&](const Outcome& read) {
          return plan::TaskResult{copy, restore_snapshot_from(read)};
        });
      case plan::AsyncTask::Kind::FindV2Keys:
        return find_v2_keys(shared_.context.pool, assignment_.members).transform(as_finding);
      case plan::AsyncTask::Kind::FlushLog:
        return flush_logs(shared_.context.pool, assignment_.members, stop_).transform([] {
          return plan::TaskResult{};
        });
      case plan::AsyncTask::Kind::Preserve:
        return preserve(shared_, assignment_, stop_).transform(as_finding);
      case plan::AsyncTask::Kind::CheckLogins:
        return check_logins(shared_.context.pool, assignment_.members, stop_).transform(as_finding);
      case plan::AsyncTask::Kind::Deliver:
        break;
    }
    return deliver();
  }

 private:
  [[nodiscard]] Result<Location> locate_place(Place place) const {
    const std::string& ns = cluster_.namespace_name;
    const std::string& backup = assignment_.spec.recovery.backup;
    if (place == Place::Scratch) {
      const store::Config folder{store::Provider::Folder, scratch_bucket(cluster_.uid), scratch_folder()};
      return Location{.store = folder, .creates_bucket = true};
    }
    if (place == Place::Backup) {
      if (backup.empty()) return fail(Code::NotFound, "spec.recovery.backup is not set");
      return locate_backup(shared_.context, shared_.options, ns, backup);
    }
    if (!shared_.options.has_platform_store()) return fail(Code::NotFound, "the operator has no platform store");
    auto location = locate(shared_.context, shared_.options, ns, {}, cluster_.name + ".survivors", "");
    if (location) location->creates_bucket = true;
    return location;
  }

  [[nodiscard]] Result<Outcome> perform(const Task& task) const {
    return shared_.workers.run(task, [](const backup::Progress&) {}, stop_);
  }

  [[nodiscard]] Result<Outcome> on_backup(Task::Kind kind) const {
    return locate_place(Place::Backup).and_then([&](const Location& location) {
      return perform({.kind = kind, .location = location, .settle_for_last_good = true});
    });
  }

  [[nodiscard]] Result<Outcome> on_copy(const plan::Copy& copy, Task task) const {
    auto location = locate_place(copy.place);
    RETURN_IF_ERROR(location);
    task.location = std::move(*location);
    task.location.key = copy.key;
    task.location.is_series = false;
    return perform(task);
  }

  [[nodiscard]] api::RestoreSnapshot restore_snapshot_from(const Outcome& outcome) const {
    std::int64_t seen = 0;
    if (cluster_.state && cluster_.state->incident) {
      for (const plan::QuorumSample& sample : cluster_.state->incident->samples) seen = std::max(seen, sample.revision);
    }
    return restore_snapshot_for(outcome, cluster_.state, seen);
  }

  [[nodiscard]] plan::TaskResult found(plan::Copy copy, const Outcome& outcome) const {
    copy.key = outcome.key;
    copy.revision = std::max(copy.revision, outcome.revision);
    if (copy.survivor.empty()) copy.cluster_id = parse_hex(outcome.cluster_id).value_or(0);
    // To the second, as the state stores it.
    if (outcome.time) copy.time = std::chrono::floor<std::chrono::seconds>(*outcome.time);
    return {std::move(copy), restore_snapshot_from(outcome), outcome.damage};
  }

  // The last segment of a change log may land just after its cluster has gone.
  [[nodiscard]] Result<plan::TaskResult> prepare() const {
    for (int replays = 1;; ++replays) {
      const auto state = on_backup(Task::Kind::Inspect);
      RETURN_IF_ERROR(state);
      if (replays == kMostReplays || !state->damage.empty()) return found({}, *state);
      const auto latest = on_backup(Task::Kind::Survey);
      if (!latest || latest->revision <= state->revision) return found({}, *state);
    }
  }

  // Into a store if there is one that works, and otherwise onto the operator's own disk.
  [[nodiscard]] Result<plan::TaskResult> rescue() const {
    plan::Copy copy = assignment_.task.copy;
    copy.cluster_id = cluster_.state->cluster_id;
    // A snapshot does not show revisions that have left nothing behind.
    if (const auto& answer = plan::named(cluster_.pods, copy.survivor)->etcd) copy.revision = answer->revision;
    Result<Outcome> stored;
    for (const Place place :
         {assignment_.spec.recovery.backup.empty() ? Place::Platform : Place::Backup, Place::Scratch}) {
      auto location = locate_place(place);
      if (!location) continue;
      location->key = location->key.substr(0, location->key.rfind('/') + 1) + copy.survivor + ".survivor";
      location->is_series = false;
      stored = perform({.kind = Task::Kind::Rescue,
                        .location = *location,
                        .members = {assignment_.survivor},
                        .handover = assignment_.handover});
      copy.place = place;
      if (stored) return found(copy, *stored);
    }
    return fail(stored.error());
  }

  [[nodiscard]] Result<plan::TaskResult> deliver() const {
    InitialMembers initial_members = ask_initial_members(shared_.context, {cluster_});
    if (initial_members.waiting.empty()) return plan::TaskResult{};
    const Task task{.kind = Task::Kind::Deliver,
                    .sha256 = assignment_.task.idempotency_key,
                    .receivers = std::move(initial_members.waiting)};
    return on_copy(assignment_.task.copy, task).transform([](const Outcome&) { return plan::TaskResult{}; });
  }

  TaskContext& shared_;
  const Assignment& assignment_;
  const plan::Observed& cluster_;
  const std::stop_token& stop_;
};

}  // namespace

Result<plan::TaskResult> run_task(TaskContext& shared, const Assignment& assignment, const std::stop_token& stop) {
  return Runner(shared, assignment, stop).run();
}

void clear_scratch(const std::string& cluster_uid) {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_folder() / scratch_bucket(cluster_uid), ignored);
}

std::string backup_problem(const Context& context, const Key& backup) {
  const auto object = context.kube.get(kBackups, backup.ns, backup.name);
  if (failed_with(object, Code::NotFound)) return "EtcdBackup " + backup.name + " does not exist";
  if (!object || bool_at(*object, {"status", "succeeded"})) return "";
  return "EtcdBackup " + backup.name + " is not working; see its status";
}

}  // namespace etcdop::controller
