// When no majority can return on its own data, the furthest copy that is left becomes a new epoch. Until that copy is
// verified and the user's consent is in hand, nothing is deleted or restarted.

#include "base/text.h"
#include "plan/recovery/consent.h"
#include "plan/recovery/evidence.h"
#include "plan/rules/rules.h"

namespace etcdop::plan {
namespace {

// So that one download can serve all initial members.
constexpr Duration kTimeoutBeforeDelivery = 15s;

Decision save_incident(const View& view, std::optional<Incident> incident, const std::string& reason) {
  ClusterState state = *view.state;
  state.incident = std::move(incident);
  return take(save(view, std::move(state), reason));
}

Decision open_incident(const View& view) {
  // An EtcdRestore that reported success must have put its own data there.
  const bool restoring = !view.formed() && view.state->restore_snapshot && !view.state->origin;
  if (restoring || !quorum_is_lost(view)) return {};
  const std::string id = "recover-" + to_hex(view.observed.entropy).substr(0, 8);
  return save_incident(view, Incident{id, view.now, view.observed.recovery.samples}, "noting that the quorum is lost");
}

void restore_snapshot_from(const View& view, const TaskResult& found, ClusterState& state) {
  state.restore_snapshot = found.restore_snapshot;
  state.first_revision = found.restore_snapshot.first_revision;
  state.origin = {found.copy};
  state.last_recovery = {view.now, source_name(view, found.copy), found.copy.revision};
}

Decision start_epoch(const View& view, const Search& search, const std::string& loss) {
  // The same token on a second try, so that what the first left behind is cleared away as ours.
  ClusterState state = plan_epoch(view, view.state->epoch + 1, to_hex(stable_hash(view.state->incident->id)),
                                  search.best ? std::optional(search.best->restore_snapshot) : std::nullopt);
  state.restores = view.state->restores;
  state.last_recovery = {view.now, kEmptySource};
  if (search.best) {
    restore_snapshot_from(view, *search.best, state);
    ClusterState replaced = *view.state;
    if (replaced.origin) replaced.origin->way_back.clear();
    state.origin->way_back = encode(replaced);
  }
  const std::string what = "starting epoch " + std::to_string(state.epoch) +
                           (search.best ? " from " + state.last_recovery->source : " empty") + ", which may lose " +
                           loss;
  return take(save(view, std::move(state), what, {{"Recovering", what, true}}));
}

Decision follow_incident(const View& view) {
  const bool doomed = beyond_repair(view);
  const Search search = search_sources(view, doomed);
  Decision decision;
  std::optional<Terms> terms = doomed ? std::optional(terms_for(view, search)) : std::nullopt;
  if (Incident incident = *view.state->incident; search.rescued && search.rescued != incident.rescued) {
    incident.rescued = search.rescued;
    decision = save_incident(view, incident,
                             "keeping a snapshot of " + source_name(view, *search.rescued) + " at revision " +
                                 std::to_string(search.rescued->revision));
    decision.steps.back().events.push_back({"SurvivorSaved", decision.steps.back().reason});
  } else if (terms && !search.waiting.empty()) {
    decision = wait_for(search.waiting);
  } else if (terms && !terms->question.empty()) {
    decision = {.waiting = terms->question, .recovery = {.needs_consent = true}};
  } else if (terms) {
    decision = start_epoch(view, search, terms->status.loss);
  }
  decision.recovery.tasks = search.tasks;
  if (terms) decision.recovery.incident = std::move(terms->status);
  return decision;
}

// No initial member has started, so the choice can be made again.
Decision go_back(const View& view, const Error& error) {
  const std::string what = "looking for another source, since " + view.state->last_recovery->source +
                           " cannot be delivered: " + error.message;
  if (const auto replaced = decode_cluster_state(view.state->origin->way_back))
    return take({SaveState{*replaced}, what, {{"Recovering", what, true}}});
  ClusterState state = *view.state;
  state.origin->copy.key.clear();
  return take(save(view, std::move(state), what, {{"Recovering", what, true}}));
}

Decision deliver(const View& view) {
  const ClusterState& state = *view.state;
  const AsyncTask task{AsyncTask::Kind::Deliver, state.origin->copy, state.restore_snapshot->sha256};
  const Result<TaskResult>* outcome = outcome_of(view, state.token, task);
  Decision decision;
  if (outcome != nullptr && !*outcome)
    decision = wait_for("the snapshot to reach the initial members: " + outcome->error().message);
  if (has_vanished(outcome) && !view.any(&Member::may_have_run)) decision = go_back(view, outcome->error());
  decision.recovery.tasks.scope = state.token;
  const bool needed = view.any([&](const MemberView& member) {
    return member.awaits_start_token() && member.launcher_status()->unpacked_sha256 != state.restore_snapshot->sha256;
  });
  const bool more_to_come = view.any([&](const MemberView& member) {
    return member.launcher_status() == nullptr && view.now - member.since < kTimeoutBeforeDelivery;
  });
  if (needed && !more_to_come) decision.recovery.tasks.wanted.push_back(task);
  return decision;
}

Decision announce(const View& view) {
  ClusterState state = *view.state;
  state.origin = {.copy = state.origin->copy, .served = true};
  const api::Recovery& recovery = *state.last_recovery;
  const std::string what = "epoch " + std::to_string(state.epoch) + " serves the data of " + recovery.source +
                           " as of revision " + std::to_string(recovery.revision);
  return take(save(view, std::move(state), what, {{"Recovered", what}}));
}

}  // namespace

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
  decision.recovery.tasks = search.tasks;
  return decision;
}

Decision recover(const View& view) {
  const ClusterState& state = *view.state;
  if (state.incident) {
    const bool over = quorum_is_back(view) || hibernating(view);
    return over ? save_incident(view, std::nullopt, "noting that the quorum is no longer lost") : follow_incident(view);
  }
  if (Decision opened = hibernating(view) ? Decision{} : open_incident(view); !opened.steps.empty()) return opened;
  if (!state.origin || state.origin->served) return {};
  if (view.formed()) return announce(view);
  if (state.origin->copy.key.empty()) return bootstrap_from_backup(view, plan_epoch(view, state.epoch, state.token));
  return deliver(view);
}

bool backs_recovery(const View& view, const Pod& pod) {
  const auto& origin = view.state->origin;
  if (!origin || origin->copy.place != Copy::Place::Scratch || origin->copy.survivor != pod.name || pod.has_pvc)
    return false;
  // It may be in the way of every initial member, under a quota or on a cluster of one node.
  const bool crowds_out_all = !view.any([&](const MemberView& member) { return !lacks_room(view, member); });
  return !view.formed() && !crowds_out_all;
}

}  // namespace etcdop::plan
