// A cluster is bootstrapped once. So before planning a new one, look for every sign that there has been one.

#include "base/text.h"
#include "plan/adoption/original.h"
#include "plan/rules/rules.h"
#include "plan/tls.h"

namespace etcdop::plan {
namespace {

// A pod or claim that is ours to use, and what it says of its member.
struct Trace {
  std::string name;
  Note note;
  bool durable = false;
  bool unmarked = false;  // the original made it, and `note` is the one that it will get
};

std::vector<Trace> traces_of(const View& view) {
  const Observed& observed = view.observed;
  std::vector<Trace> traces;
  // What belongs to an earlier object of this name is about to be collected with it.
  for (const Pod& pod : observed.pods) {
    if (is_unmarked(pod)) traces.emplace_back(pod.name, first_note(view, pod.name), pod.has_claim, true);
    if (!pod.note || pod.owner == Owner::Another || (pod.terminating && pod.owner != Owner::Us)) continue;
    Trace& trace = traces.emplace_back(pod.name, *pod.note, pod.has_claim);
    trace.note.revision.image = pod.program.image;
    trace.note.revision.version = pod.program.version;
    trace.note.cluster_id = pod.orders.cluster_id;
    trace.note.may_have_run = pod.orders.grant || pod.orders.cluster_id != 0 || pod.note->inherited;
  }
  for (const Claim& claim : observed.claims) {
    if (is_unmarked(observed, claim)) traces.emplace_back(claim.name, first_note(view, claim.name), true, true);
    if (claim.note && claim.owner != Owner::Another && !claim.terminating)
      traces.emplace_back(claim.name, *claim.note, true);
  }
  return traces;
}

// Its claim was made for a running cluster, and would have been marked before its first start. As a voter that is found
// empty it would count towards the loss of a majority.
bool has_yet_to_join(const View& view, const std::string& name) {
  const Claim* claim = named(view.observed.claims, name);
  return claim != nullptr && !claim->terminating && claim->note && claim->note->cluster_id != 0 &&
         !claim->note->may_have_run;
}

Record revive(const View& view, const std::vector<Trace>& traces, const Note& newest) {
  Record record{.owner_uid = view.observed.uid,
                .epoch = newest.epoch,
                .token = newest.token,
                .settled_version = newest.revision.version,
                .spec = view.spec,
                .restores = newest.restores};
  for (const Trace& trace : traces) {
    if (trace.note.token != newest.token) continue;
    record.cluster_id = std::max(record.cluster_id, trace.note.cluster_id);
    record.cluster_minor = std::max(record.cluster_minor, trace.note.cluster_minor);
    if (named(record.members, trace.name) != nullptr) continue;
    const Revision revision = stand_in_revision(view, trace.note.peer_url, trace.note.revision, trace.durable, record);
    record.settled_version = std::min(record.settled_version, revision.version);
    record.members.push_back(
        {.name = trace.name,
         .peer_url = trace.note.peer_url,
         .stage = has_yet_to_join(view, trace.name) ? Member::Stage::Joining : Member::Stage::Active,
         .revision = revision,
         .since = view.now,
         .inherited = trace.note.inherited});
  }
  if (record.cluster_minor == 0) record.cluster_minor = record.settled_version.minor;
  return record;
}

// The member's peers dial it with TLS, and nothing says with which Secrets. Those of an earlier object's pod go with
// it.
bool cannot_reach_peers(const View& view, const Trace& trace) {
  if (!trace.note.peer_url.starts_with("https:") || !wanted_secrets(view.observed, view.spec).peer_secret.empty())
    return false;
  const Pod* pod = named(view.observed.pods, trace.name);
  // The original's members all mount the same Secrets, whatever its spec says by now.
  if (trace.note.inherited && std::ranges::any_of(view.observed.pods, [](const Pod& other) {
        return other.original && other.owner != Owner::Another && !other.terminating;
      }))
    return false;
  return pod == nullptr || pod->owner == Owner::Another || pod->terminating;
}

bool is_of_unknown_make(const Pod& pod) {
  return !pod.note && !pod.original && pod.owner == Owner::Us && !pod.terminating;
}

}  // namespace

Decision begin(const View& view) {
  const Observed& observed = view.observed;
  if (observed.record_error && observed.record_error->code == Code::Unsupported) {
    return {.waiting = "leaving the cluster alone: " + observed.record_error->message};
  }
  if (const auto pod = std::ranges::find_if(observed.pods, is_of_unknown_make); pod != observed.pods.end()) {
    return {.waiting = "leaving the cluster alone: another operator made pod " + pod->name +
                       ", and not as coreos/etcd-operator makes them for etcd 3.1 and later"};
  }
  if (!view.valid.holds) return wait_for("a valid spec");
  if (std::string doubt = doubt_about_claims(view); !doubt.empty() && !observed.restore)
    return {.waiting = std::move(doubt)};

  const std::vector<Trace> traces = traces_of(view);
  const auto newest = std::ranges::max_element(traces, {}, [](const Trace& trace) {
    return std::tuple(trace.unmarked, trace.note.may_have_run, trace.note.epoch);
  });
  if (newest != traces.end() && newest->note.may_have_run && view.has(Safeguard::Revival)) {
    if (std::ranges::any_of(traces, [&](const Trace& trace) {
          return trace.note.token == newest->note.token && cannot_reach_peers(view, trace);
        })) {
      return {.waiting = "this cluster cannot be revived: its members use peer TLS; put back the spec.TLS that it had"};
    }
    Record record = revive(view, traces, newest->note);
    const auto is_original = [&](const Pod& pod) { return pod.original && named(record.members, pod.name) != nullptr; };
    if (newest->unmarked || std::ranges::any_of(observed.pods, is_original)) return take_over(view, std::move(record));
    const std::string what = "reviving epoch " + std::to_string(newest->note.epoch) + " from its claims and pods";
    return take(save(view, std::move(record), what, {{"Revived", what}}));
  }
  if (observed.restore) return restore(view);
  // A record that came with an exported manifest is another object's, and so is the status beside it.
  if (observed.record_error || (observed.cluster_id_in_status != 0 && !observed.record)) {
    return {.waiting = (observed.record_error ? observed.record_error->message + "; " : "") +
                       "this cluster has run before, but nothing is left of it; restore a backup, or delete the "
                       "EtcdCluster and create it again to start empty"};
  }
  if (view.spec.hibernate && traces.empty()) return {};
  const auto going = std::ranges::find_if(observed.pods, [](const Pod& pod) {
    return (pod.note || pod.original) && pod.owner == Owner::Another && !pod.terminating;
  });
  if (going != observed.pods.end()) return wait_for("pod " + going->name + " of an earlier cluster to be deleted");

  // Leftovers of founders that never started keep their token, so that they are cleared away as ours.
  Record record = newest != traces.end() && !newest->note.may_have_run
                      ? plan_epoch(view, newest->note.epoch, newest->note.token)
                      : plan_epoch(view, 1, to_hex(observed.entropy));
  if (!view.spec.recovery.backup.empty()) return found_from_backup(view, std::move(record));
  return take(save(view, std::move(record), "planning a new cluster"));
}

}  // namespace etcdop::plan
