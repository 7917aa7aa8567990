#include "plan/rules/rules.h"
#include "plan/upkeep/upkeep.h"

namespace etcdop::plan {
namespace {

// Whether the data of a member of this epoch that the record lacks can go.
bool is_dispensable(const View& view, const std::string& name) {
  if (!view.has(Safeguard::DeleteAfterRemoval)) return true;
  const bool nothing_has_run = !view.any(&Member::may_have_run);
  return nothing_has_run || (view.quorum && !view.lists(name));
}

bool is_former_member(const View& view, const std::string& name, const std::optional<Note>& note) {
  return note && note->token == view.record->token && view.member(name) == nullptr && is_dispensable(view, name);
}

// Of an epoch that was planned, and then lost with the record.
bool is_unused_founder(const View& view, const Pod& pod) {
  return pod.note->token != view.record->token && pod.owner != Owner::Another && !pod.orders.grant &&
         pod.orders.cluster_id == 0;
}

// Hibernation ends the quorum, and must still stop the pods of former members where that destroys nothing.
bool sleeps_with_the_rest(const View& view, const Pod& pod) {
  if (!hibernating(view) || !pod.note || pod.note->token != view.record->token || view.member(pod.name) != nullptr)
    return false;
  const Claim* claim = named(view.observed.claims, pod.name);
  if (claim == nullptr && pod.has_claim) return true;  // its claim has been released
  return (claim != nullptr && !claim->terminating) || (pod.report && pod.report->state == api::Report::State::Empty);
}

// What is on its volume is not a copy of this cluster's data.
bool has_foreign_data(const View& view, const Pod* pod) {
  if (pod == nullptr) return false;
  const bool other_cluster =
      pod->etcd && view.record->cluster_id != 0 && pod->etcd->cluster_id != view.record->cluster_id;
  return other_cluster || (pod->report && pod->report->state == api::Report::State::Foreign);
}

}  // namespace

void sweep(const View& view, std::vector<Step>& steps) {
  for (const Claim& claim : view.observed.claims) {
    if (claim.terminating || !is_former_member(view, claim.name, claim.note)) continue;
    if (has_foreign_data(view, named(view.observed.pods, claim.name))) {
      const std::string what = "leaving claim " + claim.name + " to you: it holds data that is not this cluster's";
      steps.push_back({ReleaseClaim{claim.name, claim.uid}, what, {{"ClaimReleased", what, true}}});
    } else {
      steps.push_back({DeleteClaim{claim.name, claim.uid}, "deleting claim " + claim.name + " of a former member"});
    }
  }
  for (const Pod& pod : view.observed.pods) {
    // The claims of an earlier epoch stay until the user deletes them.
    const bool other_epoch = pod.note && (pod.note->epoch < view.record->epoch || is_unused_founder(view, pod));
    if (backs_recovery(view, pod)) continue;
    if (!other_epoch && !is_former_member(view, pod.name, pod.note) && !sleeps_with_the_rest(view, pod)) continue;
    // Its report is the only evidence for releasing its claim, so the claim is dealt with first.
    const Claim* claim = named(view.observed.claims, pod.name);
    if (!other_epoch && has_foreign_data(view, &pod) && claim != nullptr && !claim->terminating) continue;
    // The kubelet passes no orders to a pod that is being deleted, so it must hear first that it need not hold on.
    const bool may_hold =
        pod.orders.hold || (pod.report && pod.report->answering && pod.report->orders_hash != pod.orders_hash);
    if (pod.orders.hold || (may_hold && !pod.terminating && view.now - pod.orders.sent >= 2s)) {
      api::Orders orders = pod.orders;
      orders.hold = false;
      orders.sent = view.now;
      steps.push_back({SetOrders{pod.name, pod.uid, std::move(orders)}, "letting pod " + pod.name + " stop"});
    }
    if (!pod.terminating && !may_hold)
      steps.push_back({DeletePod{pod.name, pod.uid}, "deleting pod " + pod.name + " of a former member"});
  }
}

}  // namespace etcdop::plan
