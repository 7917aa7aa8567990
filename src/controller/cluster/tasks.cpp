#include "controller/cluster/tasks.h"

#include <format>

#include "base/json.h"
#include "controller/storage/backups.h"
#include "controller/storage/delivery.h"
#include "controller/storage/standby_source.h"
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

plan::TaskResult as_finding(std::string finding) { return {.finding = std::move(finding)}; }

class Runner {
 public:
  Runner(TaskContext& shared, const Assignment& assignment, const std::stop_token& stop)
      : shared_(shared), assignment_(assignment), cluster_(assignment.observed), stop_(stop) {}

  // Into a store if there is one that works, and otherwise into scratch space.
  Result<plan::TaskResult> operator()(const plan::RescueSurvivor& rescue) const {
    plan::Copy copy{.survivor = rescue.survivor, .cluster_id = cluster_.state->cluster_id};
    // A snapshot does not show revisions that have left nothing behind.
    if (const auto& answer = plan::named(cluster_.pods, copy.survivor)->etcd) copy.revision = answer->revision;
    // A copy of the cluster has the same members' names, and may have the same store.
    const std::string name = std::format("{}-{:.8}.survivor", copy.survivor, cluster_.uid);
    const auto store_at = [&](const Location& location, std::optional<std::int64_t> most_bytes) {
      return perform({location, protocol::Rescue{assignment_.survivor, assignment_.handover, most_bytes}});
    };
    copy.place = rescue.backup.empty() ? Place::Platform : Place::Backup;
    copy.backup = rescue.backup;
    const auto store = locate_store(copy);
    if (auto kept = store ? found(copy, store_at(store->beside(name), std::nullopt)) : fail(store.error())) {
      kept->finding = store->store.bucket + "/" + kept->copy.key;
      return kept;
    }
    copy.place = Place::Scratch;
    copy.backup.clear();
    return found(copy, shared_.survivor_copies(owner()).store(name, store_at, stop_));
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

  Result<plan::TaskResult> operator()(const plan::ProveBackup& task) const {
    const plan::SurveyBackup survey{task.backup, protocol::Requester::of_epoch(task.cluster_id)};
    const Outcome latest = TRY(on_backup(survey, protocol::Survey{}));
    if (latest.key.empty() || latest.cluster_id != task.cluster_id || !latest.damage.empty())
      return fail(Code::NotReady, "EtcdBackup " + task.backup + " holds nothing whole of this epoch");
    const plan::Copy copy{.key = latest.key, .revision = latest.revision, .backup = task.backup};
    return found(copy, on_copy(copy, protocol::Inspect{}));
  }

  // The credentials come from whichever of the cluster's stores has that bucket.
  Result<plan::TaskResult> operator()(const plan::DeleteSnapshot& task) const {
    std::vector<plan::Copy> places{{.place = Place::Platform}};
    for (std::string& name : TRY(backups_of(shared_.context, cluster_, Backups::Useful)))
      places.push_back({.backup = std::move(name)});
    const store::Path path = TRY(store::parse_path(task.object));
    std::map<std::string, Location> by_endpoint;
    for (const plan::Copy& place : places)
      if (auto store = locate_store(place); store && store->store.bucket == path.bucket)
        by_endpoint.emplace(store->store.endpoint, store->at_key(path.key));
    if (by_endpoint.empty())
      return fail(Code::NotReady,
                  "no EtcdBackup of the cluster has the bucket of " + task.object + "; delete that yourself");
    for (const auto& [endpoint, location] : by_endpoint) RETURN_IF_ERROR(perform({location, protocol::Remove{}}));
    return {};
  }

  Result<plan::TaskResult> operator()(plan::MemberTask task) const {
    const etcd::Pool& pool = shared_.context.pool;
    if (task == plan::MemberTask::FindV2Keys) return find_v2_keys(pool, assignment_.members).transform(as_finding);
    if (task == plan::MemberTask::CheckLogins)
      return check_logins(pool, assignment_.members, stop_).transform(as_finding);
    RETURN_IF_ERROR(flush_logs(pool, assignment_.members, stop_));
    return {};
  }

  Result<plan::TaskResult> operator()(const plan::SurveySource& task) const {
    if (!task.source.is_live()) return found({}, on_source(task.source, {task.line}));
    const LiveSource live = TRY(look_at_source(shared_.context, owner().key, task.source));
    return found({},
                 Outcome{.revision = live.revision, .cluster_id = live.lineage.cluster_id, .lineage = live.lineage});
  }

  Result<plan::TaskResult> operator()(const plan::PrepareSeed& task) const {
    const bool is_live = task.source.is_live();
    Outcome seed =
        TRY(is_live ? take_seed(task.source) : on_source(task.source, {{.named = task.cluster_id}, /*reads=*/true}));
    if (seed.cluster_id != task.cluster_id) return fail(Code::NotReady, "it has been replaced");
    seed.source_revision = 0;  // the standby starts at the snapshot's own
    return found({.place = is_live ? Place::Scratch : Place::Source, .source = task.source.name()}, seed);
  }

 private:
  [[nodiscard]] Result<Outcome> on_source(const api::StandbySource& source, const protocol::FindSeed& job) const {
    return perform({TRY(locate_stored_source(shared_.context, shared_.options, cluster_, source)), job});
  }

  [[nodiscard]] Result<Outcome> take_seed(const api::StandbySource& source) const {
    const LiveSource live = TRY(look_at_source(shared_.context, owner().key, source));
    const auto store_at = [&](const Location& location, std::optional<std::int64_t> most_bytes) {
      return perform({location, protocol::Rescue{live.donor, std::nullopt, most_bytes}});
    };
    Outcome seed = TRY(shared_.survivor_copies(owner()).store("seed", store_at, stop_));
    seed.cluster_id = live.lineage.cluster_id;
    seed.revision = std::max(seed.revision, live.revision);
    return seed;
  }

  [[nodiscard]] ScratchOwner owner() const {
    return {
        kClusterKind, {cluster_.namespace_name, cluster_.name}, cluster_.uid, [this] { return assignment_.spec.pod; }};
  }

  [[nodiscard]] Result<Location> locate_store(const plan::Copy& copy) const {
    const std::string& ns = cluster_.namespace_name;
    const std::string& backup = copy.backup.empty() ? assignment_.spec.recovery.backup : copy.backup;
    if (copy.place == Place::Source) {
      const std::optional<plan::Standby>& standby = cluster_.state->standby;
      return locate_stored_source(shared_.context, shared_.options, cluster_,
                                  standby ? standby->source : api::StandbySource{});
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
    return shared_.workers.run(task, [](const protocol::Progress&) {}, stop_,
                               {.scratch = scratch_pods_for(shared_.context, shared_.options, owner())});
  }

  [[nodiscard]] Result<Outcome> on_backup(const auto& task, const auto& job) const {
    Location location = TRY(locate_store({.backup = task.backup}));
    location.requester = task.requester;
    return perform({location, job});
  }

  [[nodiscard]] Result<Outcome> on_copy(const plan::Copy& copy, const auto& job) const {
    Location location = copy.place == Place::Scratch ? TRY(shared_.survivor_copies(owner()).locate(copy.key))
                                                     : TRY(locate_store(copy)).at_key(copy.key);
    return perform({std::move(location), job});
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

NamedTargets healthy_targets(const plan::Observed& observed, const Access& access) {
  NamedTargets members;
  for (const plan::Pod& pod : observed.pods)
    if (observed.state && pod.etcd && pod.etcd->linearizable && pod.etcd->cluster_id == observed.state->cluster_id)
      members[pod.name] = access.target_for(pod);
  return members;
}

Result<plan::TaskResult> run_task(TaskContext& shared, const Assignment& assignment, const std::stop_token& stop) {
  return std::visit(Runner(shared, assignment, stop), assignment.task);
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
