// A cluster is bootstrapped once. So before planning a new one, look for every sign that there has been one.

#include "base/text.h"
#include "plan/auth/tokens.h"
#include "plan/legacy/adopt.h"
#include "plan/legacy/members.h"
#include "plan/lifecycle/lifecycle.h"
#include "plan/lifecycle/standby.h"
#include "plan/model/lineage.h"
#include "plan/model/names.h"
#include "plan/model/storage.h"
#include "plan/model/target.h"
#include "plan/model/tls_secrets.h"

namespace etcdop::plan {
namespace {

// A pod or PVC that is ours to use, and what it says of its member.
struct Trace {
  std::string name;
  MemberMetadata metadata;
  bool durable = false;
  bool unmarked = false;  // the legacy operator made it, and `metadata` is the one that it will get
};

std::vector<Trace> traces_of(const View& view) {
  const Observed& observed = view.observed;
  std::vector<Trace> traces;
  // What belongs to an earlier object of this name is about to be collected with it.
  for (const Pod& pod : observed.pods) {
    if (is_unmarked(pod)) traces.emplace_back(pod.name, first_metadata(view, pod.name), pod.has_pvc, true);
    if (!pod.metadata || pod.owner == Owner::Another || (pod.terminating && pod.owner != Owner::Us)) continue;
    Trace& trace = traces.emplace_back(pod.name, *pod.metadata, pod.has_pvc);
    trace.metadata.spec.image = pod.command.image;
    trace.metadata.spec.version = pod.command.version;
    trace.metadata.cluster_id = pod.config.cluster_id;
    trace.metadata.may_have_run = may_have_run(pod);
    trace.metadata.standby = pod.config.standby;
  }
  for (const Pvc& pvc : observed.pvcs) {
    if (is_unmarked(observed, pvc)) traces.emplace_back(pvc.name, first_metadata(view, pvc.name), true, true);
    if (pvc.metadata && pvc.owner != Owner::Another && !pvc.terminating)
      traces.emplace_back(pvc.name, *pvc.metadata, true);
  }
  return traces;
}

// Its PVC was made for a running cluster, and would have been marked before its first start. As a voter that is found
// empty it would count towards the loss of a majority.
bool has_yet_to_join(const View& view, const std::string& name) {
  const Pvc* pvc = named(view.observed.pvcs, name);
  return pvc != nullptr && !pvc->terminating && pvc->metadata && pvc->metadata->cluster_id != 0 &&
         !pvc->metadata->may_have_run;
}

// The furthest that any member has been told to go counts.
std::optional<Standby> revive_standby(const View& view, const std::vector<Trace>& traces,
                                      const MemberMetadata& newest) {
  Standby standby{view.spec.standby.value_or(api::StandbySource{})};
  for (const Trace& trace : traces) {
    if (trace.metadata.token != newest.token || !trace.metadata.may_have_run) continue;
    if (!trace.metadata.standby) return std::nullopt;
    if (const auto& promotion = trace.metadata.standby->promotion)
      standby.stage = Standby::Converting{*promotion, "", view.now};
  }
  if (!newest.ancestors.empty()) {
    standby.source_id = newest.ancestors.front().cluster_id;
    standby.seed_revision = newest.ancestors.front().revision.value_or(0);
  }
  return standby;
}

ClusterState revive(const View& view, const std::vector<Trace>& traces, const MemberMetadata& newest) {
  ClusterState state{.owner_uid = view.observed.uid,
                     .epoch = newest.epoch,
                     .token = newest.token,
                     .settled_version = newest.spec.version,
                     .spec = view.spec,
                     .restores = newest.restores,
                     .ancestors = newest.ancestors,
                     .standby = revive_standby(view, traces, newest),
                     .defaults = newest.defaults};
  for (const Trace& trace : traces) {
    if (trace.metadata.token != newest.token) continue;
    state.cluster_id = std::max(state.cluster_id, trace.metadata.cluster_id);
    state.cluster_minor = std::max(state.cluster_minor, trace.metadata.cluster_minor);
    if (named(state.members, trace.name) != nullptr) continue;
    const MemberSpec spec = stand_in_spec(view, trace.metadata.peer_url, trace.metadata.spec, trace.durable, state);
    state.settled_version = std::min(state.settled_version, spec.version);
    state.members.push_back(
        {.name = trace.name,
         .peer_url = trace.metadata.peer_url,
         .membership = has_yet_to_join(view, trace.name) ? Member::Membership(Member::Planned{}) : Member::Active{},
         .spec = spec,
         .since = view.now,
         .inherited = trace.metadata.inherited});
  }
  // With no voter it would pass for a new cluster.
  if (std::ranges::none_of(state.members, &Member::active)) state.members.front().membership = Member::Active{};
  if (state.cluster_minor == 0) state.cluster_minor = state.settled_version.minor;
  return state;
}

bool is_of_unknown_make(const Pod& pod) {
  return !pod.metadata && !pod.legacy && pod.owner == Owner::Us && !pod.terminating;
}

}  // namespace

Decision initialize(const View& view) {
  const Observed& observed = view.observed;
  if (observed.state_error && observed.state_error->code == Code::Unsupported)
    return {.waiting = "leaving the cluster alone: " + observed.state_error->message};
  if (const auto pod = std::ranges::find_if(observed.pods, is_of_unknown_make); pod != observed.pods.end()) {
    return {.waiting = "leaving the cluster alone: another operator made pod " + pod->name +
                       ", and not as coreos/etcd-operator makes them for etcd 3.1 and later"};
  }
  if (!view.valid.holds) return wait_for("a valid spec");
  if (std::string doubt = doubt_about_pvcs(view); !doubt.empty() && !observed.is_to_be_replaced())
    return {.waiting = std::move(doubt)};

  const std::vector<Trace> traces = traces_of(view);
  const auto newest = std::ranges::max_element(traces, {}, [](const Trace& trace) {
    return std::tuple(trace.unmarked, trace.metadata.may_have_run, trace.metadata.epoch);
  });
  if (newest != traces.end() && newest->metadata.may_have_run) {
    const auto has_peer_tls = [&](const Trace& trace) {
      return trace.metadata.token == newest->metadata.token && trace.metadata.peer_url.starts_with("https:");
    };
    if (std::ranges::any_of(traces, has_peer_tls) && wanted_secrets(observed, view.spec).peer_secret.empty() &&
        pod_with_peer_tls(observed) == nullptr)
      return {.waiting = "this cluster cannot be revived: its members use peer TLS; put back the spec.TLS that it had"};
    ClusterState state = revive(view, traces, newest->metadata);
    const auto is_legacy = [&](const Pod& pod) { return pod.legacy && named(state.members, pod.name) != nullptr; };
    if (newest->unmarked || std::ranges::any_of(observed.pods, is_legacy)) return take_over(view, std::move(state));
    // A manifest that would take the data off these PVCs is an edit like any other, and waits for consent.
    if (!state.spec.pod.pvc && newest->durable) {
      const Result<api::ClusterSpec> durable = on_pvcs(state.spec, policy_of_found_pvcs(observed));
      if (!durable) return {.waiting = "this cluster cannot be revived: " + durable.error().message};
      state.spec = *durable;
    }
    if (auto waiting = look_at_backup(view, state)) return *waiting;
    const std::string what = "reviving epoch " + std::to_string(newest->metadata.epoch) + " from its PVCs and pods";
    return take(save(view, std::move(state), what, {{"Revived", what}}));
  }
  if (Decision preparing = prepare_token_key(view); !preparing.steps.empty()) return preparing;
  if (observed.is_to_be_replaced()) return start_restore(view);
  // A cluster state that came with an exported manifest is another object's, and so is the status beside it.
  if (!view.spec.standby && (observed.state_error || (observed.cluster_id_in_status != 0 && !observed.state))) {
    return {.waiting = (observed.state_error ? observed.state_error->message + "; " : "") +
                       "this cluster has run before, but nothing is left of it; restore a backup, or delete the "
                       "EtcdCluster and create it again to start empty"};
  }
  if (view.spec.hibernate && traces.empty()) return {};
  const auto going = std::ranges::find_if(observed.pods, [](const Pod& pod) {
    return (pod.metadata || pod.legacy) && pod.owner == Owner::Another && !pod.terminating;
  });
  if (going != observed.pods.end()) return wait_for("pod " + going->name + " of an earlier cluster to be deleted");

  // Leftovers of initial members that never started keep their token, so that they are cleared away as ours.
  ClusterState state = newest != traces.end() && !newest->metadata.may_have_run
                           ? plan_epoch(view, newest->metadata.epoch, newest->metadata.token)
                           : plan_epoch(view, 1, to_hex(observed.entropy));
  if (view.spec.standby) return seed_standby(view, state.epoch, state.token, "seed", "").decision;
  if (!view.spec.recovery.backup.empty()) return bootstrap_from_backup(view, std::move(state));
  return take(save(view, std::move(state), "planning a new cluster"));
}

}  // namespace etcdop::plan
