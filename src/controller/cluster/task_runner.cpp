#include "controller/cluster/task_runner.h"

#include "base/contain.h"
#include "base/log.h"
#include "controller/storage/backups.h"
#include "pki/encoding.h"
#include "plan/lifecycle/safety_copies.h"
#include "plan/lifecycle/task_policy.h"
#include "plan/model/view.h"
#include "protocol/restore_channel.h"

namespace etcdop::controller {
namespace {

constexpr Duration kBackupCheckInterval = 60s;
constexpr Duration kBackupListInterval = 10s;
// A cluster with no backup has safety copies that stay due for good.
constexpr Duration kLongestListInterval = 10min;
// Then the handover is tried all the same, so that its failure is reported.
constexpr Duration kConfigTimeout = 10s;

}  // namespace

void TaskRunner::abandon(const Key& cluster, const std::string& uid) {
  runs_.clear();
  shared_.survivor_copies({kClusterKind, cluster, uid}).clear();
}

void TaskRunner::inform(plan::Observed& observed, const api::ClusterSpec& spec, Time asked) {
  const std::uint64_t cluster_id = observed.state ? observed.state->cluster_id : 0;
  if (std::exchange(sampled_cluster_, cluster_id) != cluster_id) samples_.clear();
  plan::note_sample(observed, asked, samples_);
  const std::string& backup = spec.recovery.backup;
  if (backup.empty() || spec.standby || samples_.size() < plan::kMostSamples) {
    // A backup cannot work before its cluster does.
    backup_problem_.clear();
    backup_checked_ = asked;
  } else if (asked - backup_checked_ >= kBackupCheckInterval) {
    backup_problem_ = backup_problem(shared_.context, {observed.namespace_name, backup});
    backup_checked_ = asked;
  }
  if (!observed.state || !observed.state->incident) {
    backups_listed_ = {};
  } else if (!other_backups_ || asked - backups_listed_ >= kBackupListInterval) {
    other_backups_ = backups_of(shared_.context, observed, Backups::Useful);
    if (other_backups_) std::erase(*other_backups_, backup);
    backups_listed_ = asked;
  }
  if (!plan::has_due_safety_copy(observed, spec, asked)) {
    current_backups_.clear();
  } else if (asked - current_listed_ >=
             std::clamp(spec.recovery.keep_safety_copies, Duration(1s), kLongestListInterval)) {
    current_backups_ = backups_of(shared_.context, observed, Backups::Current).value_or(std::vector<std::string>());
    current_listed_ = asked;
  }
  observed.recovery = {scope_, {}, samples_, handover_config_, backup_problem_, other_backups_, current_backups_};
  const std::scoped_lock lock(mutex_);
  for (const Run& run : runs_)
    if (run.result) observed.recovery.outcomes.push_back({run.task, *run.result});
}

// The key never leaves this operator, so reading a pod's launcher config is not enough to get its data.
bool TaskRunner::make_handover() {
  const auto identity = protocol::make_identity();
  if (!identity) return false;
  handover_config_ = {identity->fingerprint, pki::hex_encode(pki::random_bytes(16))};
  handover_ = {protocol::kRestorePort, handover_config_.token, identity->pair.certificate, identity->pair.key};
  return true;
}

void TaskRunner::follow(const plan::AsyncTasks& tasks, const plan::Observed& observed, const api::ClusterSpec& spec,
                        const Access& access) {
  if (std::exchange(scope_, tasks.scope) != tasks.scope) {
    runs_.clear();
    handover_.reset();
    handover_config_ = {};
  }
  const auto is_seed = [](const plan::AsyncTask& task) { return std::holds_alternative<plan::PrepareSeed>(task); };
  const bool recovering = (observed.state && observed.state->recovering()) ||
                          std::ranges::any_of(tasks.wanted, is_seed) || std::ranges::any_of(runs_, is_seed, &Run::task);
  if (observed.fresh && std::exchange(may_have_scratch_, recovering) && !recovering)
    shared_.survivor_copies({kClusterKind, {observed.namespace_name, observed.name}, observed.uid}).clear();

  for (const plan::AsyncTask& task : tasks.wanted) {
    const auto known = std::ranges::find(runs_, task, &Run::task);
    Run& run = known != runs_.end() ? *known : runs_.emplace_back(task);
    std::unique_lock lock(mutex_);
    if (run.running || wall_time() < run.again) continue;
    lock.unlock();
    Assignment assignment{
        .task = task, .observed = observed, .spec = spec, .members = healthy_targets(observed, access)};
    if (!std::holds_alternative<plan::RescueSurvivor>(task) || equip_rescue(assignment, access, run))
      start(run, std::move(assignment));
  }
}

// False while the survivor's launcher has yet to hear of a handover.
bool TaskRunner::equip_rescue(Assignment& assignment, const Access& access, const Run& run) {
  const plan::Pod& pod = *plan::named(assignment.observed.pods, std::get<plan::RescueSurvivor>(run.task).survivor);
  assignment.survivor = access.target_for(pod);
  if (!plan::rescues_by_handover(pod, assignment.spec, run.failures)) return true;
  if (!handover_ && !make_handover()) return false;
  assignment.handover = handover_;
  const bool has_heard = pod.config.handover == handover_config_ && pod.launcher_status &&
                         pod.launcher_status->config_hash == pod.config_hash;
  return has_heard || wall_time() - run.wanted_since >= kConfigTimeout;
}

void TaskRunner::start(Run& run, Assignment assignment) {
  run.running = true;
  run.thread = std::jthread([this, &run, assignment = std::move(assignment)](const std::stop_token& stop) {
    Result<plan::TaskResult> result;
    if (const Result<> ran = contain([&] { result = run_task(shared_, assignment, stop); }); !ran)
      result = fail(ran.error());
    if (stop.stop_requested()) return;
    if (!result) {
      const Key cluster{assignment.observed.namespace_name, assignment.observed.name};
      log::warning("a background task failed", {{"cluster", cluster.text()}, {"error", result.error().message}});
    }
    std::unique_lock lock(mutex_);
    run.failures = result ? 0 : run.failures + 1;
    run.again = wall_time() + plan::repeat_after(run.task, run.failures);
    run.result = std::move(result);
    run.running = false;
    lock.unlock();
    wake_();
  });
}

}  // namespace etcdop::controller
