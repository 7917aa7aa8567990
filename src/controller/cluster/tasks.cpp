#include "controller/cluster/tasks.h"

#include <filesystem>
#include <format>

#include "base/json.h"
#include "controller/storage/delivery.h"
#include "plan/lifecycle/task_policy.h"
#include "plan/model/view.h"

namespace etcdop::controller {
namespace {

using protocol::Location;
using protocol::Outcome;
using protocol::Task;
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

  // Into a store if there is one that works, and otherwise onto the operator's own disk.
  Result<plan::TaskResult> operator()(const plan::RescueSurvivor& rescue) const {
    plan::Copy copy{.survivor = rescue.survivor, .cluster_id = cluster_.state->cluster_id};
    // A snapshot does not show revisions that have left nothing behind.
    if (const auto& answer = plan::named(cluster_.pods, copy.survivor)->etcd) copy.revision = answer->revision;
    const auto store_in = [&](Place place) {
      copy.place = place;
      copy.backup = place == Place::Backup ? rescue.backup : "";
      return locate_place(copy).and_then([&](const Location& location) {
        // A copy of the cluster has the same members' names, and may have the same store.
        return perform({location.beside(std::format("{}-{:.8}.survivor", copy.survivor, cluster_.uid)),
                        protocol::Rescue{assignment_.survivor, assignment_.handover}});
      });
    };
    const auto stored = store_in(rescue.backup.empty() ? Place::Platform : Place::Backup).or_else([&](const Error&) {
      return store_in(Place::Scratch);
    });
    return found(copy, stored);
  }

  Result<plan::TaskResult> operator()(const plan::SurveyBackup& task) const {
    return found({.backup = task.backup}, on_backup(task, protocol::Survey{}));
  }

  // The last segment of a change log may land just after its cluster has gone.
  Result<plan::TaskResult> operator()(const plan::PrepareBackup& task) const {
    const plan::Copy copy{.backup = task.backup};
    for (int replays = 1;; ++replays) {
      const auto state = on_backup(task, protocol::Inspect{.settle_for_last_good = true});
      if (!state || replays == kMostReplays || !state->damage.empty()) return found(copy, state);
      const auto latest = on_backup(task, protocol::Survey{});
      if (!latest || latest->revision <= state->source_revision) return found(copy, state);
    }
  }

  Result<plan::TaskResult> operator()(const plan::CheckCopy& check) const {
    auto read = found(check.copy, on_copy(check.copy, protocol::Inspect{}));
    if (read) read->copy = check.copy;
    return read;
  }

  Result<plan::TaskResult> operator()(const plan::DeliverCopy& deliver) const {
    if (const auto job = delivery_for(shared_.context, cluster_)) RETURN_IF_ERROR(on_copy(deliver.copy, *job));
    return {};
  }

  Result<plan::TaskResult> operator()(const plan::KeepSnapshot& keep) const {
    return preserve(shared_, assignment_, keep.next_minor, stop_).transform(as_finding);
  }

  Result<plan::TaskResult> operator()(plan::MemberTask task) const {
    const etcd::Pool& pool = shared_.context.pool;
    if (task == plan::MemberTask::FindV2Keys) return find_v2_keys(pool, assignment_.members).transform(as_finding);
    if (task == plan::MemberTask::CheckLogins)
      return check_logins(pool, assignment_.members, stop_).transform(as_finding);
    RETURN_IF_ERROR(flush_logs(pool, assignment_.members, stop_));
    return {};
  }

 private:
  [[nodiscard]] Result<Location> locate_place(const plan::Copy& copy) const {
    const std::string& ns = cluster_.namespace_name;
    const std::string& backup = copy.backup.empty() ? assignment_.spec.recovery.backup : copy.backup;
    if (copy.place == Place::Scratch) {
      const store::Config folder{store::Provider::Folder, scratch_bucket(cluster_.uid), scratch_folder()};
      return Location{.store = folder, .creates_bucket = true};
    }
    if (copy.place == Place::Backup) {
      if (backup.empty()) return fail(Code::NotFound, "spec.recovery.backup is not set");
      return locate_backup(shared_.context, shared_.options, ns, backup);
    }
    if (!shared_.options.has_platform_store()) return fail(Code::NotFound, "the operator has no platform store");
    auto location = locate(shared_.context, shared_.options, ns, {}, cluster_.name + ".survivors", "");
    if (location) location->creates_bucket = true;
    return location;
  }

  [[nodiscard]] Result<Outcome> perform(const Task& task) const {
    return shared_.workers.run(task, [](const protocol::Progress&) {}, stop_);
  }

  [[nodiscard]] Result<Outcome> on_backup(const auto& task, const auto& job) const {
    Location location = TRY(locate_place({.backup = task.backup}));
    location.requester = task.requester;
    return perform({location, job});
  }

  [[nodiscard]] Result<Outcome> on_copy(const plan::Copy& copy, const auto& job) const {
    return locate_place(copy).and_then(
        [&](const Location& location) { return perform({location.at_key(copy.key), job}); });
  }

  [[nodiscard]] Result<plan::TaskResult> found(const plan::Copy& copy, const Result<Outcome>& outcome) const {
    RETURN_IF_ERROR(outcome);
    return plan::result_of(cluster_, copy, *outcome, wall_time());
  }

  TaskContext& shared_;
  const Assignment& assignment_;
  const plan::Observed& cluster_;
  const std::stop_token& stop_;
};

}  // namespace

Result<plan::TaskResult> run_task(TaskContext& shared, const Assignment& assignment, const std::stop_token& stop) {
  return std::visit(Runner(shared, assignment, stop), assignment.task);
}

void clear_scratch(const std::string& cluster_uid) {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_folder() / scratch_bucket(cluster_uid), ignored);
}

std::string backup_problem(const Context& context, const Key& backup) {
  const auto object = context.kube.get(kBackups, backup.ns, backup.name);
  if (failed_with(object, Code::NotFound)) return "EtcdBackup " + backup.name + " does not exist";
  if (!object) return "";
  const api::BackupStatus status = api::read_backup_status(at(*object, {"status"}));
  const api::Condition* restorable = api::find_condition(status.conditions, api::ConditionType::Restorable);
  if (status.succeeded && (restorable == nullptr || restorable->holds || restorable->unknown)) return "";
  return "EtcdBackup " + backup.name + " is not working; see its status";
}

}  // namespace etcdop::controller
