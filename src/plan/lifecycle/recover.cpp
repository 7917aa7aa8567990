// When no majority can return on its own data, the furthest copy that is left becomes a new epoch. Until that copy is
// verified and the user's consent is in hand, nothing is deleted or restarted.

#include "base/text.h"
#include "plan/lifecycle/consent.h"
#include "plan/lifecycle/evidence.h"
#include "plan/lifecycle/lifecycle.h"
#include "plan/lifecycle/safety_copies.h"
#include "plan/lifecycle/standby.h"
#include "plan/model/lineage.h"

namespace etcdop::plan {
namespace {

Decision save_incident(const View& view, std::optional<Incident> incident, const std::string& reason) {
  ClusterState state = *view.state;
  state.incident = std::move(incident);
  keep_survivor_snapshots(view, state);
  return take(save(view, std::move(state), reason));
}

void restore_snapshot_from(const View& view, const TaskResult& found, ClusterState& state) {
  state.restore_snapshot = found.restore_snapshot;
  state.first_revision = found.restore_snapshot.first_revision;
  state.origin = {found.copy};
  state.ancestors = ancestors_of_next(view, {{found.copy.cluster_id, found.copy.revision}});
  state.last_recovery = {view.now, source_name(view, found.copy), found.copy.revision};
}

Decision start_epoch(const View& view, const Search& search, const std::string& loss) {
  // The same token on a second try, so that what the first left behind is cleared away as ours.
  ClusterState state = plan_epoch(view, view.state->epoch + 1, to_hex(stable_hash(view.state->incident->id)),
                                  search.best ? std::optional(search.best->restore_snapshot) : std::nullopt);
  state.restores = view.state->restores;
  state.last_recovery = {view.now, kEmptySource};
  state.ancestors = ancestors_of_next(view, std::nullopt);
  if (search.best) {
    restore_snapshot_from(view, *search.best, state);
    state.origin->progress = way_back_to(*view.state);
  }
  state.last_recovery->loss = loss;
  const std::string what = "starting epoch " + std::to_string(state.epoch) +
                           (search.best ? " from " + state.last_recovery->source : " empty") + ", which may lose " +
                           loss;
  return take(save(view, std::move(state), what, {{"Recovering", what, true}}));
}

// No initial member has started, so the choice can be made again.
Decision go_back(const View& view, const Error& error) {
  const std::string what = "looking for another source, since " + view.state->last_recovery->source +
                           " cannot be delivered: " + error.message;
  const auto& replaced = std::get<Origin::Delivering>(view.state->origin->progress).replaced;
  if (!replaced.empty()) return take({SaveState{replaced.front()}, what, {{"Recovering", what, true}}});
  ClusterState state = *view.state;
  state.origin->copy.key.clear();
  state.origin->progress = Origin::Vanished{};
  return take(save(view, std::move(state), what, {{"Recovering", what, true}}));
}

Decision deliver(const View& view) {
  const AsyncTask task = DeliverCopy{view.state->origin->copy};
  const Result<TaskResult>* outcome = view.observed.recovery.outcome_of(view.state->token, task);
  Decision decision;
  if (outcome != nullptr && !*outcome)
    decision = wait_for("the snapshot to reach the initial members: " + outcome->error().message);
  if (has_vanished(outcome) && !view.any(&Member::may_have_run)) decision = go_back(view, outcome->error());
  decision.tasks.scope = view.state->token;
  if (delivery_is_due(view)) decision.tasks.wanted.push_back(task);
  return decision;
}

Decision announce(const View& view) {
  ClusterState state = *view.state;
  state.origin->progress = Origin::Served{};
  const api::Recovery& recovery = *state.last_recovery;
  const std::string what = "epoch " + std::to_string(state.epoch) + (state.standby ? " holds" : " serves") +
                           " the data of " + recovery.source + " as of revision " + std::to_string(recovery.revision);
  return take(save(view, std::move(state), what, {{view.standby() != nullptr ? "Seeded" : "Recovered", what}}));
}

}  // namespace

Origin::Delivering way_back_to(ClusterState state) {
  if (state.origin && !state.origin->served()) state.origin->progress = Origin::Delivering{};
  return {{std::move(state)}};
}

Decision bootstrap_from_backup(const View& view, ClusterState state) {
  const Search search = search_backup(view);
  Decision decision = wait_for(search.waiting);
  if (search.waiting.empty()) {
    if (search.best) restore_snapshot_from(view, *search.best, state);
    const std::string backup = "EtcdBackup " + view.spec.recovery.backup;
    const std::string what =
        "planning a new cluster" + (search.best ? " from " + backup : ", as " + backup + " holds nothing");
    decision = take(save(view, std::move(state), what));
    if (search.best && !search.best->damage.empty())
      decision.steps.back().events.push_back({"Recovering", what + ": " + search.best->damage, true});
  }
  decision.tasks = search.tasks;
  return decision;
}

Decision open_incident(const View& view) {
  // An EtcdRestore that reported success must have put its own data there.
  const bool restoring = !view.formed() && view.state->restore_snapshot && !view.state->origin;
  if (restoring || !quorum_is_lost(view)) return {};
  const std::string id = "recover-" + to_hex(view.observed.entropy).substr(0, 8);
  Incident incident{id, view.now, view.observed.recovery.samples};
  if (writes_have_ended(view)) incident.beyond_repair_since = view.now;
  return save_incident(view, std::move(incident), "noting that the quorum is lost");
}

Decision close_incident(const View& view) {
  return view.state->incident ? save_incident(view, std::nullopt, "noting that the quorum is no longer lost")
                              : Decision{};
}

Decision follow_incident(const View& view) {
  if (quorum_is_back(view)) return close_incident(view);
  const bool doomed = beyond_repair(view);
  const Search search = search_sources(view, doomed);
  // A standby has nothing that its source lacks. If it is to be promoted and that is gone, it recovers like any other.
  const bool has_source = view.spec.standby || (view.standby() != nullptr && !view.standby()->source.json.empty());
  const Seeding seeding = doomed && has_source ? reseed(view, "no majority can return on its own data") : Seeding{};
  const bool reseeds =
      doomed && has_source && (seeding.obstacle.empty() || (view.spec.standby && view.standby() != nullptr));
  Decision decision;
  std::optional<Terms> terms = doomed && !reseeds ? std::optional(terms_for(view, search)) : std::nullopt;
  if (Incident incident = *view.state->incident; search.rescued && search.rescued != incident.rescued) {
    incident.rescued = search.rescued;
    decision = save_incident(view, incident,
                             "keeping a snapshot of " + source_name(view, *search.rescued) + " at revision " +
                                 std::to_string(search.rescued->revision));
    decision.steps.back().events.push_back({"SurvivorSaved", decision.steps.back().reason});
  } else if (!incident.majority_cut_off && is_majority_cut_off(view)) {
    incident.majority_cut_off = true;
    decision = save_incident(view, incident, "noting that a majority is on unreachable nodes");
  } else if (const bool is_over = writes_have_ended(view); is_over != incident.beyond_repair_since.has_value()) {
    incident.beyond_repair_since = is_over ? std::optional(view.now) : std::nullopt;
    decision = save_incident(view, incident,
                             is_over ? "noting that no majority can return" : "noting that a majority may return");
  } else if (reseeds) {
    decision = seeding.decision;
  } else if (terms && !search.waiting.empty()) {
    decision = wait_for(search.waiting);
  } else if (terms && !terms->question.empty()) {
    decision = {.waiting = terms->question, .needs_consent = true};
    if (view.spec.standby) decision.waiting = seeding.decision.waiting + " ; or else, " + decision.waiting;
  } else if (terms) {
    decision = start_epoch(view, search, terms->status.loss);
  }
  decision.tasks = search.tasks;
  decision.tasks.wanted.append_range(seeding.decision.tasks.wanted);
  if (terms) decision.incident = std::move(terms->status);
  return decision;
}

Decision follow_recovery(const View& view) {
  const ClusterState& state = *view.state;
  if (!state.origin || state.origin->served()) return {};
  if (view.formed()) return announce(view);
  if (std::holds_alternative<Origin::Delivering>(state.origin->progress)) return deliver(view);
  if (state.standby) return seed_standby(view, state.epoch, state.token, "seed-" + state.token, "").decision;
  return bootstrap_from_backup(view, plan_epoch(view, state.epoch, state.token));
}

}  // namespace etcdop::plan
