#include "plan/lifecycle/safety_copies.h"

#include "plan/model/lineage.h"

namespace etcdop::plan {
namespace {

// The state has to fit in an annotation. Older ones are left to the user.
constexpr std::size_t kMostSafetyCopies = 64;
constexpr char kExpiryScope[] = "expiry";

void add_safety_copy(SafetyCopy copy, ClusterState& next) {
  std::vector<SafetyCopy>& copies = next.safety_copies;
  const auto known = std::ranges::find_if(
      copies, [&](const SafetyCopy& one) { return one.snapshot == copy.snapshot && one.pvc == copy.pvc; });
  if (known != copies.end() && known->revision >= copy.revision) return;
  if (known != copies.end()) copies.erase(known);
  copies.push_back(std::move(copy));
  if (copies.size() > kMostSafetyCopies) copies.erase(copies.begin());
}

// No value for data that the present epoch has not taken the place of, as after an empty start.
std::optional<Time> expiry_of(const Observed& observed, const api::ClusterSpec& spec, const SafetyCopy& copy) {
  if (copy.expires) return copy.expires;
  const protocol::Lineage own = lineage_of(observed);
  const bool is_past = copy.cluster_id != 0 && (copy.cluster_id == own.cluster_id || own.replaced({copy.cluster_id}));
  return is_past ? std::optional(copy.since + spec.recovery.keep_safety_copies) : std::nullopt;
}

bool is_due(const Observed& observed, const api::ClusterSpec& spec, const SafetyCopy& copy, Time now) {
  return expiry_of(observed, spec, copy).value_or(Time::max()) <= now;
}

bool is_of_earlier_epoch(const View& view, const Pvc* pvc) {
  return pvc != nullptr && pvc->metadata && pvc->metadata->token != view.state->token && !pvc->terminating &&
         pvc->owner != Owner::Another;
}

Decision forget_safety_copy(const View& view, const SafetyCopy& copy, std::vector<Event> events = {}) {
  ClusterState state = *view.state;
  std::erase(state.safety_copies, copy);
  return take(save(view, std::move(state), "noting that " + copy.snapshot + copy.pvc + " is gone", std::move(events)));
}

// How far a backup of this epoch has been shown to reach.
std::optional<std::int64_t> proven_revision(const View& view, AsyncTasks& tasks) {
  std::optional<std::int64_t> revision;
  for (const std::string& backup : view.observed.recovery.current_backups) {
    const AsyncTask& task = tasks.wanted.emplace_back(ProveBackup{backup, view.state->cluster_id});
    if (const auto* proof = view.observed.recovery.outcome_of(tasks.scope, task); proof != nullptr && *proof)
      revision = std::max(revision.value_or(0), (*proof)->copy.revision);
  }
  return revision;
}

}  // namespace

void keep_snapshot(const View& view, const std::string& object, std::uint64_t cluster_id, std::int64_t revision,
                   ClusterState& next) {
  if (object.empty() || view.state == nullptr) return;
  add_safety_copy({.snapshot = object, .cluster_id = cluster_id, .revision = revision, .since = view.now}, next);
}

void keep_survivor_snapshots(const View& view, ClusterState& next) {
  for (const auto& [task, result] : view.observed.recovery.outcomes) {
    if (!std::holds_alternative<RescueSurvivor>(task) || !result || result->finding.empty()) continue;
    add_safety_copy({result->finding, "", result->copy.cluster_id, result->copy.revision, view.now}, next);
  }
}

void keep_replaced_pvcs(const View& view, ClusterState& next) {
  for (const Pvc& pvc : view.observed.pvcs) {
    const Pod* pod = named(view.observed.pods, pvc.name);
    const bool is_foreign = pod != nullptr && pod->reports(protocol::LauncherStatus::State::Foreign);
    if (pvc.metadata && pvc.metadata->token == view.state->token && !pvc.terminating && !is_foreign)
      add_safety_copy({.pvc = pvc.name, .cluster_id = view.state->cluster_id, .since = view.now}, next);
  }
}

bool has_due_safety_copy(const Observed& observed, const api::ClusterSpec& spec, Time now) {
  return observed.state && std::ranges::any_of(observed.state->safety_copies, [&](const SafetyCopy& copy) {
           return is_due(observed, spec, copy, now);
         });
}

Decision expire_safety_copies(const View& view) {
  const Observed& observed = view.observed;
  for (const SafetyCopy& copy : view.state->safety_copies)
    if (!copy.pvc.empty() && named(observed.pvcs, copy.pvc) == nullptr) return forget_safety_copy(view, copy);
  if (!view.quorum || view.state->comparison || !has_due_safety_copy(observed, view.spec, view.now)) return {};

  AsyncTasks tasks{kExpiryScope};
  const bool needs_proof = std::ranges::any_of(view.state->safety_copies, [&](const SafetyCopy& copy) {
    return !copy.expires && is_due(observed, view.spec, copy, view.now);
  });
  const std::optional<std::int64_t> proven = needs_proof ? proven_revision(view, tasks) : std::nullopt;
  Decision decision;
  for (const SafetyCopy& copy : view.state->safety_copies) {
    const std::optional<std::int64_t> covered = copy.expires ? view.revision() : proven;
    if (!decision.steps.empty() || covered < copy.revision || !is_due(observed, view.spec, copy, view.now)) continue;
    const Event expired{"SafetyCopyExpired", (copy.pvc.empty() ? "snapshot " + copy.snapshot : "PVC " + copy.pvc) +
                                                 " is deleted, since " + (copy.expires ? "the cluster" : "a backup") +
                                                 " holds later data"};
    if (copy.pvc.empty()) {
      const auto* deleted =
          observed.recovery.outcome_of(tasks.scope, tasks.wanted.emplace_back(DeleteSnapshot{copy.snapshot}));
      if (deleted != nullptr && *deleted) decision = forget_safety_copy(view, copy, {expired});
    } else if (const Pvc* pvc = named(observed.pvcs, copy.pvc);
               is_of_earlier_epoch(view, pvc) && named(observed.pods, copy.pvc) == nullptr) {
      decision = take({DeletePvc{pvc->name, pvc->uid}, "deleting PVC " + pvc->name + ", which has expired", {expired}});
    }
  }
  decision.tasks = std::move(tasks);
  return decision;
}

std::vector<api::SafetyCopy> list_safety_copies(const View& view) {
  const std::vector<SafetyCopy>& known = view.state->safety_copies;
  std::vector<api::SafetyCopy> copies;
  for (const Pvc& pvc : view.observed.pvcs)
    if (is_of_earlier_epoch(view, &pvc) && !std::ranges::contains(known, pvc.name, &SafetyCopy::pvc))
      copies.push_back({.pvc = pvc.name});
  std::ranges::sort(copies, {}, &api::SafetyCopy::pvc);
  for (const SafetyCopy& copy : known)
    copies.push_back({copy.snapshot, copy.pvc, expiry_of(view.observed, view.spec, copy)});
  return copies;
}

}  // namespace etcdop::plan
