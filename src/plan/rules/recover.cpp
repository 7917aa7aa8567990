// When no majority can return on its own data, the furthest copy that is left becomes a new epoch. Until that copy is
// verified and the user's consent is in hand, nothing is deleted or restarted.

#include "base/text.h"
#include "plan/recovery/consent.h"
#include "plan/recovery/evidence.h"
#include "plan/rules/rules.h"

namespace etcdop::plan {
namespace {

// So that one download can serve all founders.
constexpr Duration kPatienceBeforeDelivery = 15s;

Decision save_incident(const View& view, std::optional<Incident> incident, const std::string& reason) {
  Record record = *view.record;
  record.incident = std::move(incident);
  return take(save(view, std::move(record), reason));
}

Decision open_incident(const View& view) {
  // An EtcdRestore that reported success must have put its own data there.
  const bool restoring = !view.formed() && view.record->seed && !view.record->origin;
  if (restoring || !quorum_is_lost(view)) return {};
  const std::string id = "recover-" + to_hex(view.observed.entropy).substr(0, 8);
  return save_incident(view, Incident{id, view.now, view.observed.salvage.sightings}, "noting that the quorum is lost");
}

void seed_from(const View& view, const Found& found, Record& record) {
  record.seed = found.seed;
  record.first_revision = found.seed.first_revision;
  record.origin = {found.copy};
  record.last_recovery = {view.now, source_name(view, found.copy), found.copy.revision};
}

Decision start_epoch(const View& view, const Search& search, const std::string& loss) {
  // The same token on a second try, so that what the first left behind is cleared away as ours.
  Record record = plan_epoch(view, view.record->epoch + 1, to_hex(stable_hash(view.record->incident->id)),
                             search.best ? std::optional(search.best->seed) : std::nullopt);
  record.restores = view.record->restores;
  record.last_recovery = {view.now, kEmptySource};
  if (search.best) {
    seed_from(view, *search.best, record);
    Record replaced = *view.record;
    if (replaced.origin) replaced.origin->way_back.clear();
    record.origin->way_back = encode(replaced);
  }
  const std::string what = "starting epoch " + std::to_string(record.epoch) +
                           (search.best ? " from " + record.last_recovery->source : " empty") + ", which may lose " +
                           loss;
  return take(save(view, std::move(record), what, {{"Recovering", what, true}}));
}

Decision follow_incident(const View& view) {
  const bool doomed = beyond_repair(view);
  const Search search = search_sources(view, doomed);
  Decision decision;
  std::optional<Terms> terms = doomed ? std::optional(terms_for(view, search)) : std::nullopt;
  if (Incident incident = *view.record->incident; search.rescued && search.rescued != incident.rescued) {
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
  decision.recovery.errands = search.errands;
  if (terms) decision.recovery.incident = std::move(terms->status);
  return decision;
}

// No founder has started, so the choice can be made again.
Decision go_back(const View& view, const Error& error) {
  const std::string what = "looking for another source, since " + view.record->last_recovery->source +
                           " cannot be delivered: " + error.message;
  if (const auto replaced = decode_record(view.record->origin->way_back))
    return take({SaveRecord{*replaced}, what, {{"Recovering", what, true}}});
  Record record = *view.record;
  record.origin->copy.key.clear();
  return take(save(view, std::move(record), what, {{"Recovering", what, true}}));
}

Decision deliver(const View& view) {
  const Record& record = *view.record;
  const Errand errand{Errand::Kind::Deliver, record.origin->copy, record.seed->sha256};
  const Result<Found>* outcome = outcome_of(view, record.token, errand);
  Decision decision;
  if (outcome != nullptr && !*outcome)
    decision = wait_for("the snapshot to reach the founders: " + outcome->error().message);
  if (has_vanished(outcome) && !view.any(&Member::may_have_run)) decision = go_back(view, outcome->error());
  decision.recovery.errands.scope = record.token;
  const bool needed = view.any([&](const MemberView& member) {
    return member.awaits_grant() && member.report()->seed_sha256 != record.seed->sha256;
  });
  const bool more_to_come = view.any([&](const MemberView& member) {
    return member.report() == nullptr && view.now - member.since < kPatienceBeforeDelivery;
  });
  if (needed && !more_to_come) decision.recovery.errands.wanted.push_back(errand);
  return decision;
}

Decision announce(const View& view) {
  Record record = *view.record;
  record.origin = {.copy = record.origin->copy, .served = true};
  const api::Recovery& recovery = *record.last_recovery;
  const std::string what = "epoch " + std::to_string(record.epoch) + " serves the data of " + recovery.source +
                           " as of revision " + std::to_string(recovery.revision);
  return take(save(view, std::move(record), what, {{"Recovered", what}}));
}

}  // namespace

Decision found_from_backup(const View& view, Record record) {
  const Search search = search_backup(view);
  Decision decision = wait_for(search.waiting);
  if (search.waiting.empty()) {
    if (search.best) seed_from(view, *search.best, record);
    const std::string backup = "EtcdBackup " + view.spec.recovery.backup;
    const std::string what =
        "planning a new cluster" + (search.best ? " from " + backup : ", as " + backup + " holds nothing");
    decision = take(save(view, std::move(record), what));
    if (search.best && !search.best->damage.empty())
      decision.steps.back().events.push_back({"Recovering", what + ": " + search.best->damage, true});
  }
  decision.recovery.errands = search.errands;
  return decision;
}

Decision recover(const View& view) {
  const Record& record = *view.record;
  if (record.incident) {
    const bool over = quorum_is_back(view) || hibernating(view);
    return over ? save_incident(view, std::nullopt, "noting that the quorum is no longer lost") : follow_incident(view);
  }
  if (Decision opened = hibernating(view) ? Decision{} : open_incident(view); !opened.steps.empty()) return opened;
  if (!record.origin || record.origin->served) return {};
  if (view.formed()) return announce(view);
  if (record.origin->copy.key.empty()) return found_from_backup(view, plan_epoch(view, record.epoch, record.token));
  return deliver(view);
}

bool backs_recovery(const View& view, const Pod& pod) {
  const auto& origin = view.record->origin;
  if (!origin || origin->copy.place != Copy::Place::Scratch || origin->copy.survivor != pod.name || pod.has_claim)
    return false;
  // It may be in the way of every founder, under a quota or on a cluster of one node.
  const bool crowds_out_all = !view.any([&](const MemberView& member) { return !lacks_room(view, member); });
  return !view.formed() && !crowds_out_all;
}

}  // namespace etcdop::plan
