#include "controller/recovery/salvager.h"

#include "base/contain.h"
#include "base/log.h"
#include "launcher/restore_channel.h"
#include "pki/encoding.h"
#include "plan/view.h"

namespace etcdop::controller {
namespace {

using Kind = plan::Errand::Kind;

// The newest may be ahead of every copy.
constexpr std::size_t kMostSightings = 3;
constexpr Duration kBackupCheckInterval = 60s;
// Then the handover is tried all the same, so that its failure is reported.
constexpr Duration kPatienceWithOrders = 10s;

// For those whose answer can change once they have succeeded.
Duration pause_after_success(Kind kind) {
  if (kind == Kind::Deliver) return 300ms;
  if (kind == Kind::FindV2Keys || kind == Kind::CheckLogins) return 10s;
  return kind == Kind::Survey ? Duration(30s) : Duration(24h * 365);
}

}  // namespace

void Salvager::note_sighting(const plan::Observed& observed, Time asked) {
  const std::uint64_t cluster_id = observed.record ? observed.record->cluster_id : 0;
  if (std::exchange(sighted_cluster_, cluster_id) != cluster_id) sightings_.clear();
  plan::Sighting sighting{std::chrono::floor<std::chrono::seconds>(asked)};
  bool has_quorum = false;
  for (const plan::Pod& pod : observed.pods) {
    if (!pod.etcd || pod.etcd->cluster_id != cluster_id) continue;
    has_quorum = has_quorum || pod.etcd->linearizable;
    sighting.revision = std::max(sighting.revision, pod.etcd->revision);
  }
  if (!has_quorum || (!sightings_.empty() && sightings_.back().time == sighting.time)) return;
  sightings_.push_back(sighting);
  if (sightings_.size() > kMostSightings) sightings_.erase(sightings_.begin());
}

void Salvager::inform(plan::Observed& observed, const api::ClusterSpec& spec, Time asked) {
  note_sighting(observed, asked);
  const std::string& backup = spec.recovery.backup;
  if (backup.empty() || sightings_.size() < kMostSightings) {
    // A backup cannot work before its cluster does.
    backup_problem_.clear();
    backup_checked_ = asked;
  } else if (asked - backup_checked_ >= kBackupCheckInterval) {
    backup_problem_ = backup_problem(depot_.context, {observed.namespace_name, backup});
    backup_checked_ = asked;
  }
  observed.salvage = {scope_, {}, sightings_, handover_order_, backup_problem_};
  const std::scoped_lock lock(mutex_);
  for (const Run& run : runs_) {
    if (run.result) observed.salvage.outcomes.push_back({run.errand, *run.result});
  }
}

// The key never leaves this operator, so reading a pod's orders is not enough to get its data.
bool Salvager::make_handover() {
  const auto identity = pki::make_ca("etcd-operator", wall_time(), wall_time() + 24h);
  const auto parsed =
      identity.and_then([](const pki::KeyPair& pair) { return pki::parse_certificates(pair.certificate); });
  if (!parsed) return false;
  handover_order_ = {parsed->front().fingerprint, pki::hex_encode(pki::random_bytes(16))};
  handover_ = {launcher::kSeedPort, handover_order_.token, identity->certificate, identity->key};
  return true;
}

void Salvager::follow(const plan::Errands& errands, const plan::Observed& observed, const api::ClusterSpec& spec,
                      const Access& access) {
  if (std::exchange(scope_, errands.scope) != errands.scope) {
    runs_.clear();
    handover_.reset();
    handover_order_ = {};
  }
  const bool recovering =
      observed.record && (observed.record->incident || (observed.record->origin && !observed.record->origin->served));
  if (observed.fresh && std::exchange(may_have_scratch_, recovering) && !recovering) clear_scratch(observed.uid);

  for (const plan::Errand& errand : errands.wanted) {
    const auto known = std::ranges::find(runs_, errand, &Run::errand);
    Run& run = known != runs_.end() ? *known : runs_.emplace_back(errand);
    std::unique_lock lock(mutex_);
    if (run.running || wall_time() < run.again) continue;
    const int failures = run.failures;
    lock.unlock();
    Assignment assignment{errand, observed, spec};
    for (const plan::Pod& pod : observed.pods) {
      if (observed.record && pod.etcd && pod.etcd->linearizable && pod.etcd->cluster_id == observed.record->cluster_id)
        assignment.members[pod.name] = access.target_for(pod);
    }
    if (errand.kind != Kind::Rescue || equip_rescue(assignment, access, failures, run.wanted_since))
      start(run, std::move(assignment));
  }
}

// False while the survivor's launcher has yet to hear of a handover.
bool Salvager::equip_rescue(Assignment& assignment, const Access& access, int failures, Time wanted_since) {
  const plan::Pod& pod = *plan::named(assignment.observed.pods, assignment.errand.copy.survivor);
  assignment.survivor = access.target_for(pod);
  // etcd needs a quorum to sign anybody in, and a learner of 3.4 gives no snapshot. Each way gets its turn.
  const bool etcd_first = assignment.spec.root_secret.empty();
  if (pod.etcd && (failures % 2 == 0) == etcd_first) return true;
  if (!handover_ && !make_handover()) return false;
  assignment.handover = handover_;
  const bool has_heard =
      pod.orders.handover == handover_order_ && pod.report && pod.report->orders_hash == pod.orders_hash;
  return has_heard || wall_time() - wanted_since >= kPatienceWithOrders;
}

void Salvager::start(Run& run, Assignment assignment) {
  run.running = true;
  run.thread = std::jthread([this, &run, assignment = std::move(assignment)](const std::stop_token& stop) {
    Result<plan::Found> result;
    if (const Result<> ran = contain([&] { result = run_errand(depot_, assignment, stop); }); !ran)
      result = fail(ran.error());
    if (stop.stop_requested()) return;
    if (!result) {
      const Key cluster{assignment.observed.namespace_name, assignment.observed.name};
      log::warning("a background task failed", {{"cluster", cluster.text()}, {"error", result.error().message}});
    }
    std::unique_lock lock(mutex_);
    run.failures = result ? 0 : run.failures + 1;
    run.again = wall_time() + (result ? pause_after_success(run.errand.kind) : backoff(run.failures, 250ms, 15s));
    run.result = std::move(result);
    run.running = false;
    lock.unlock();
    wake_();
  });
}

}  // namespace etcdop::controller
