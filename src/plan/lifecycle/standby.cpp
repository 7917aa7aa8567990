// A worker applies the source's changes. This decides when it runs, and what to do when it cannot go on.

#include "plan/lifecycle/standby.h"

namespace etcdop::plan {
namespace {

// Data that differs again as soon as it is replayed must not cause a storm of new epochs.
constexpr Duration kBetweenSeedsAfterDivergence = 30s;

// Empty if the standby can go on as it is.
std::string reason_to_reseed(const View& view) {
  const Standby& standby = *view.standby();
  if (!standby.following()->divergence.empty()) return "it differs from its source: " + standby.following()->divergence;
  if (view.observed.auth.state == Auth::State::Refused && view.observed.auth.secret_problem.empty())
    return "its password has been lost";
  const MirrorReport* report = mirror_report(view);
  const bool has_broken_off = report != nullptr && report->problem && report->problem->code == Code::Expired;
  return has_broken_off ? report->problem->message : "";
}

}  // namespace

std::optional<MirrorOrder> mirror_order(const View& view) {
  const Standby* standby = view.standby();
  if (standby == nullptr || !view.is<Running>() || !standby->following()->divergence.empty() ||
      standby->source.json.empty() || view.state->cluster_id == 0)
    return std::nullopt;
  return MirrorOrder{.cluster_id = view.state->cluster_id,
                     .source = standby->source,
                     .source_id = standby->source_id,
                     .seed_revision = standby->seed_revision,
                     .drains = !view.spec.standby};
}

const Pod* mirror_leader(const View& view) {
  const MemberView* leader = view.standby() != nullptr ? view.find(&MemberView::leader) : nullptr;
  return leader != nullptr ? leader->pod : nullptr;
}

const MirrorReport* mirror_report(const View& view) {
  const std::optional<MirrorReport>& report = view.observed.mirror;
  return report && report->order == mirror_order(view) ? &*report : nullptr;
}

Decision note_source(const View& view) {
  if (view.standby() == nullptr || !view.spec.standby || *view.spec.standby == view.standby()->source) return {};
  ClusterState state = *view.state;
  state.standby->source = *view.spec.standby;
  return take(save(view, std::move(state), "following " + view.spec.standby->name()));
}

Decision follow_source(const View& view) {
  if (view.standby() == nullptr) return view.spec.standby ? reseed(view, "").decision : Decision{};
  if (const MirrorReport* report = mirror_report(view);
      report != nullptr && report->problem && report->problem->code == Code::Corrupt) {
    ClusterState state = *view.state;
    state.standby->stage = Standby::Following{report->problem->message};
    return take(save(view, std::move(state), "noting that the standby differs from its source"));
  }
  const std::string why = reason_to_reseed(view);
  if (why.empty()) return view.spec.standby ? Decision{} : begin_promotion(view, "");
  const bool is_too_soon = !view.standby()->following()->divergence.empty() && view.state->last_recovery &&
                           view.now - view.state->last_recovery->time < kBetweenSeedsAfterDivergence;
  if (is_too_soon) return wait_for("the time to seed the standby again: " + why);
  Seeding seeding = reseed(view, why);
  // A promotion takes all that can still be read, even if that takes a new seed.
  if (view.spec.standby || seeding.obstacle.empty()) return seeding.decision;
  Decision decision = begin_promotion(view, why + "; " + seeding.obstacle);
  decision.tasks = std::move(seeding.decision.tasks);
  return decision;
}

}  // namespace etcdop::plan
