#include "controller/recovery/task_runner.h"

#include "base/contain.h"
#include "base/log.h"
#include "launcher/restore_channel.h"
#include "pki/encoding.h"
#include "plan/view.h"

namespace etcdop::controller {
namespace {

using Kind = plan::AsyncTask::Kind;

// Several are kept, because the newest sample may be ahead of every copy of the data.
constexpr std::size_t kMostSamples = 3;
constexpr Duration kBackupCheckInterval = 60s;
// Then the handover is tried all the same, so that its failure is reported.
constexpr Duration kConfigTimeout = 10s;

// For those whose answer can change once they have succeeded.
Duration pause_after_success(Kind kind) {
  if (kind == Kind::Deliver) return 300ms;
  if (kind == Kind::FindV2Keys || kind == Kind::CheckLogins) return 10s;
  return kind == Kind::Survey ? Duration(30s) : Duration(24h * 365);
}

}  // namespace

void TaskRunner::note_sample(const plan::Observed& observed, Time asked) {
  const std::uint64_t cluster_id = observed.state ? observed.state->cluster_id : 0;
  if (std::exchange(sampled_cluster_, cluster_id) != cluster_id) samples_.clear();
  plan::QuorumSample sample{std::chrono::floor<std::chrono::seconds>(asked)};
  bool has_quorum = false;
  for (const plan::Pod& pod : observed.pods) {
    if (!pod.etcd || pod.etcd->cluster_id != cluster_id) continue;
    has_quorum = has_quorum || pod.etcd->linearizable;
    sample.revision = std::max(sample.revision, pod.etcd->revision);
  }
  if (!has_quorum || (!samples_.empty() && samples_.back().time == sample.time)) return;
  samples_.push_back(sample);
  if (samples_.size() > kMostSamples) samples_.erase(samples_.begin());
}

void TaskRunner::inform(plan::Observed& observed, const api::ClusterSpec& spec, Time asked) {
  note_sample(observed, asked);
  const std::string& backup = spec.recovery.backup;
  if (backup.empty() || samples_.size() < kMostSamples) {
    // A backup cannot work before its cluster does.
    backup_problem_.clear();
    backup_checked_ = asked;
  } else if (asked - backup_checked_ >= kBackupCheckInterval) {
    backup_problem_ = backup_problem(shared_.context, {observed.namespace_name, backup});
    backup_checked_ = asked;
  }
  observed.recovery = {scope_, {}, samples_, handover_config_, backup_problem_};
  const std::scoped_lock lock(mutex_);
  for (const Run& run : runs_) {
    if (run.result) observed.recovery.outcomes.push_back({run.task, *run.result});
  }
}

// The key never leaves this operator, so reading a pod's launcher config is not enough to get its data.
bool TaskRunner::make_handover() {
  const auto identity = pki::make_ca("etcd-operator", wall_time(), wall_time() + 24h);
  const auto parsed =
      identity.and_then([](const pki::KeyPair& pair) { return pki::parse_certificates(pair.certificate); });
  if (!parsed) return false;
  handover_config_ = {parsed->front().fingerprint, pki::hex_encode(pki::random_bytes(16))};
  handover_ = {launcher::kRestorePort, handover_config_.token, identity->certificate, identity->key};
  return true;
}

void TaskRunner::follow(const plan::AsyncTasks& tasks, const plan::Observed& observed, const api::ClusterSpec& spec,
                        const Access& access) {
  if (std::exchange(scope_, tasks.scope) != tasks.scope) {
    runs_.clear();
    handover_.reset();
    handover_config_ = {};
  }
  const bool recovering =
      observed.state && (observed.state->incident || (observed.state->origin && !observed.state->origin->served));
  if (observed.fresh && std::exchange(may_have_scratch_, recovering) && !recovering) clear_scratch(observed.uid);

  for (const plan::AsyncTask& task : tasks.wanted) {
    const auto known = std::ranges::find(runs_, task, &Run::task);
    Run& run = known != runs_.end() ? *known : runs_.emplace_back(task);
    std::unique_lock lock(mutex_);
    if (run.running || wall_time() < run.again) continue;
    const int failures = run.failures;
    lock.unlock();
    Assignment assignment{task, observed, spec};
    for (const plan::Pod& pod : observed.pods) {
      if (observed.state && pod.etcd && pod.etcd->linearizable && pod.etcd->cluster_id == observed.state->cluster_id)
        assignment.members[pod.name] = access.target_for(pod);
    }
    if (task.kind != Kind::Rescue || equip_rescue(assignment, access, failures, run.wanted_since))
      start(run, std::move(assignment));
  }
}

// False while the survivor's launcher has yet to hear of a handover.
bool TaskRunner::equip_rescue(Assignment& assignment, const Access& access, int failures, Time wanted_since) {
  const plan::Pod& pod = *plan::named(assignment.observed.pods, assignment.task.copy.survivor);
  assignment.survivor = access.target_for(pod);
  // etcd needs a quorum to sign anybody in, and a learner of 3.4 gives no snapshot. Each way gets its turn.
  const bool etcd_first = assignment.spec.root_secret.empty();
  if (pod.etcd && (failures % 2 == 0) == etcd_first) return true;
  if (!handover_ && !make_handover()) return false;
  assignment.handover = handover_;
  const bool has_heard = pod.config.handover == handover_config_ && pod.launcher_status &&
                         pod.launcher_status->config_hash == pod.config_hash;
  return has_heard || wall_time() - wanted_since >= kConfigTimeout;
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
    run.again = wall_time() + (result ? pause_after_success(run.task.kind) : backoff(run.failures, 250ms, 15s));
    run.result = std::move(result);
    run.running = false;
    lock.unlock();
    wake_();
  });
}

}  // namespace etcdop::controller
