// A standby's epoch starts from a snapshot of its source, at the same revision. That replaces whatever the cluster had,
// so it takes consent unless the source descends from all of that.

#include <format>

#include "base/text.h"
#include "plan/lifecycle/lifecycle.h"
#include "plan/lifecycle/standby.h"
#include "plan/model/lineage.h"
#include "plan/model/names.h"
#include "plan/model/target.h"

namespace etcdop::plan {
namespace {

// The furthest that the present epoch is known to have come.
std::int64_t known_revision(const View& view) {
  std::int64_t revision = view.standby() != nullptr ? view.standby()->seed_revision : 0;
  if (const MirrorReport* report = mirror_report(view)) revision = std::max(revision, report->state.revision);
  for (const MemberView& member : view.members)
    if (member.pod != nullptr && member.pod->etcd && !member.lost())
      revision = std::max(revision, member.pod->etcd->revision);
  return revision;
}

bool has_diverged(const Standby& standby) {
  return standby.following() != nullptr && !standby.following()->divergence.empty();
}

// What the cluster has and `found` may lack. Empty if nothing.
std::string data_at_stake(const View& view, const TaskResult& found) {
  if (view.state == nullptr) return "";
  const Standby* standby = view.standby();
  // Before it has formed, an epoch may stand for a restore's data, or have taken writes unseen.
  if (!view.formed() && (standby != nullptr || (!view.state->last_recovery && !view.any(&Member::may_have_run))))
    return "";
  const std::int64_t revision = known_revision(view);
  const std::uint64_t line = standby != nullptr ? standby->source_id : view.state->cluster_id;
  const protocol::Ancestor* ancestor = found.lineage.ancestor(line);
  if (standby != nullptr) {
    if (found.copy.cluster_id == line) {
      if (found.copy.revision >= revision || has_diverged(*standby)) return "";
      return std::format("it is at revision {}, and this cluster at {}", found.copy.revision, revision);
    }
    // A restore or a recovery of the source was its owner's decision.
    if (ancestor != nullptr && !ancestor->revision) return "";
  } else if (!view.quorum) {
    return "without a quorum, nobody knows how far this cluster has come";
  } else if (revision <= protocol::kEmptyRevision) {
    return "";
  }
  if (ancestor == nullptr || ancestor->revision.value_or(0) == 0)
    return std::format("its cluster ID {} does not descend from this cluster's data", to_hex(found.copy.cluster_id));
  if (*ancestor->revision >= revision) return "";
  return std::format("it lacks the writes that this cluster has after revision {}", *ancestor->revision);
}

// A standby's earlier PVCs hold nothing that its source has not had, so no backup needs to cover them.
void let_replaced_pvcs_expire(const View& view, const TaskResult& seed, ClusterState& state) {
  const bool is_same_line = seed.copy.cluster_id == view.standby()->source_id;
  for (SafetyCopy& copy : state.safety_copies) {
    if (copy.pvc.empty() || std::ranges::contains(view.state->safety_copies, copy.pvc, &SafetyCopy::pvc)) continue;
    copy.expires = view.now + (is_same_line ? 0s : view.spec.recovery.keep_safety_copies);
    copy.revision = has_diverged(*view.standby()) ? 0 : known_revision(view);
  }
}

ClusterState standby_epoch(const View& view, int epoch, const std::string& token, const api::StandbySource& source,
                           const protocol::Lineage& lineage, const TaskResult& seed) {
  protocol::RestoreSnapshot snapshot = seed.restore_snapshot;
  snapshot.revision_bump = 0;
  ClusterState state = plan_epoch(view, epoch, token, snapshot);
  state.first_revision = seed.copy.revision;
  Standby& standby = state.standby.emplace();
  standby.source = source;
  standby.source_id = seed.copy.cluster_id;
  standby.seed_revision = seed.copy.revision;
  state.last_recovery = {view.now, source.name(), seed.copy.revision};
  state.origin = {seed.copy};
  state.ancestors = ancestors_of_next(view, {{seed.copy.cluster_id, seed.copy.revision}});
  inherit_seeds(lineage, state.ancestors);
  if (view.state == nullptr) return state;
  state.restores = view.state->restores;
  // Nothing is ever stored of a standby's own epochs, so they are the first to be forgotten.
  if (view.standby() != nullptr)
    std::ranges::stable_partition(state.ancestors,
                                  [&](const auto& one) { return one.cluster_id != view.state->cluster_id; });
  if (epoch > view.state->epoch) state.origin->progress = way_back_to(*view.state);
  return state;
}

Step create_standby_password(const View& view) {
  return {CreateStandbyPassword{view.spec.delete_volumes},
          "making the standby's password in Secret " + standby_secret_name(view.observed.name)};
}

}  // namespace

Seeding seed_standby(const View& view, int epoch, const std::string& token, const std::string& scope,
                     const std::string& why) {
  const Standby* standby = view.standby();
  const api::StandbySource& source = view.spec.standby ? *view.spec.standby : standby->source;
  AsyncTasks tasks{scope};
  const auto run = [&](const AsyncTask& task) {
    return view.observed.recovery.outcome_of(scope, tasks.wanted.emplace_back(task));
  };
  const auto decide = [&](Decision decision, std::string obstacle = "") {
    decision.tasks = tasks;
    return Seeding{std::move(decision), std::move(obstacle)};
  };
  const auto blocked = [&](const std::string& obstacle, bool needs_consent = false) {
    return decide({.waiting = "cannot follow " + source.name() + ": " + obstacle, .needs_consent = needs_consent},
                  obstacle);
  };

  const Result<TaskResult>* found = run(SurveySource{
      source, {standby != nullptr ? std::optional(standby->source_id) : std::nullopt, source.stored.cluster_id}});
  if (found == nullptr) return decide(wait_for("a look at " + source.name()));
  if (!*found) return blocked(found->error().message, found->error().code == Code::Conflict);
  const std::string stake = data_at_stake(view, **found);
  if (!stake.empty()) {
    const std::string consent =
        "follow-" + to_hex(stable_hash(view.state->token + to_hex((*found)->copy.cluster_id))).substr(0, 8);
    if (view.observed.approval != consent) {
      Seeding asking =
          blocked(stake + ". To replace this cluster's data: " + approval_command(view.observed, consent), true);
      asking.obstacle = stake;
      return asking;
    }
  }
  if (view.observed.auth.standby_password == Auth::Presence::Missing)
    return decide(take(create_standby_password(view)));
  if (view.observed.auth.standby_password == Auth::Presence::Unknown)
    return blocked("Secret " + standby_secret_name(view.observed.name) +
                   " belongs to something else, or cannot be read");

  const Result<TaskResult>* seed = run(PrepareSeed{source, (*found)->copy.cluster_id});
  if (seed == nullptr) return decide(wait_for("a snapshot of " + source.name()));
  if (!*seed) return blocked(seed->error().message);
  if (const int minor = (*seed)->restore_snapshot.minor; minor > bootstrap_target(view).spec.version.minor)
    return blocked("its data needs a spec.version of at least " + api::minor_text(minor));
  ClusterState state = standby_epoch(view, epoch, token, source, (*found)->lineage, **seed);
  if (standby != nullptr && standby->converting() == nullptr && stake.empty() && !view.is_copy())
    let_replaced_pvcs_expire(view, **seed, state);
  const std::string what = std::format("starting epoch {} as a standby of {} at revision {}{}", epoch, source.name(),
                                       (*seed)->copy.revision, why.empty() ? "" : ": " + why);
  return decide(take(save(view, std::move(state), what, {{"Seeding", what, standby != nullptr}})));
}

Seeding reseed(const View& view, const std::string& why) {
  // The same token on a second try, so that what the first left behind is cleared away as ours.
  const std::string token = to_hex(stable_hash("standby after " + view.state->token));
  const std::string scope = view.state->incident ? view.state->incident->id : "seed-" + view.state->token;
  return seed_standby(view, view.state->epoch + 1, token, scope, why);
}

void sync_standby_password(const View& view, std::vector<Step>& steps) {
  if (view.standby() != nullptr && view.observed.auth.standby_password == Auth::Presence::Missing)
    steps.push_back(create_standby_password(view));
}

}  // namespace etcdop::plan
