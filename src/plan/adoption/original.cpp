#include "plan/adoption/original.h"

#include "api/names.h"
#include "base/text.h"
#include "plan/adoption/edits.h"
#include "plan/names.h"

namespace etcdop::plan {
namespace {

constexpr char kUseClaims[] = "adopt-claims";

bool is_usable_original(const Pod& pod) { return pod.original && pod.owner != Owner::Another; }

const Pod* newest_original(const Observed& observed) {
  const auto rank = [](const Pod& pod) { return std::tuple(is_usable_original(pod), !pod.finished, pod.created); };
  const auto newest = std::ranges::max_element(observed.pods, {}, rank);
  return newest != observed.pods.end() && is_usable_original(*newest) ? &*newest : nullptr;
}

// Members that the original added after it had been given the cluster back belong with those that we knew.
Note epoch_note(const View& view) {
  if (view.record != nullptr)
    return {.epoch = view.record->epoch, .token = view.record->token, .restores = view.record->restores};
  Note note{.epoch = 0, .token = to_hex(stable_hash("adopted " + view.observed.uid))};
  for (const Pod& pod : view.observed.pods) {
    if (pod.note && pod.owner == Owner::Us && pod.note->epoch > note.epoch)
      note = {.epoch = pod.note->epoch, .token = pod.note->token, .restores = pod.note->restores};
  }
  note.epoch = std::max(note.epoch, 1);
  return note;
}

}  // namespace

std::optional<api::Report> stand_in_report(const Pod& pod) {
  if (!pod.etcd) return std::nullopt;
  return api::Report{.pod_uid = pod.uid,
                     .state = api::Report::State::Running,
                     .image = pod.program.image,
                     .version = pod.program.version,
                     .steady = true,
                     .answering = true,
                     .serving = pod.etcd->leader != 0,
                     .start_id = pod.orders.tls.start_id,
                     .orders_hash = pod.orders_hash};
}

// One with no owner was orphaned, as by `kubectl delete --cascade=orphan`, and the Services would lead to it.
bool is_unmarked(const Pod& pod) {
  return !pod.note && is_usable_original(pod) && (!pod.terminating || pod.owner == Owner::Us);
}

bool is_unmarked(const Observed& observed, const Claim& claim) {
  if (claim.note || claim.owner == Owner::Another) return false;
  const Pod* pod = named(observed.pods, claim.name);
  if (claim.owner == Owner::Us || (pod != nullptr && is_usable_original(*pod) && pod->has_claim)) return true;
  // With no owner and no pod it may be left from any earlier cluster of this name, so it takes the user's word.
  const bool has_record = observed.record && observed.record->owner_uid == observed.uid;
  return has_record ? named(observed.record->members, claim.name) != nullptr : observed.approval == kUseClaims;
}

std::string doubt_about_claims(const View& view) {
  const Observed& observed = view.observed;
  std::vector<std::string> names;
  for (const Claim& claim : observed.claims) {
    if (claim.note && claim.note->may_have_run) return "";
    if (!claim.note && claim.owner == Owner::Nobody && !claim.terminating && !is_unmarked(observed, claim))
      names.push_back(claim.name);
  }
  const auto ready = std::ranges::count_if(
      observed.pods, [](const Pod& pod) { return pod.owner != Owner::Another && pod.ready && !pod.terminating; });
  if (names.empty() || ready >= quorum_of(view.spec.size)) return "";
  return "the claims " + join(names, ", ") +
         " have this cluster's labels, but neither a pod nor an owner. If they are not its members', take off their "
         "label " +
         api::kClusterLabel + "; if they are, run: " + approval_command(observed, kUseClaims);
}

bool any_unmarked(const Observed& observed) {
  return std::ranges::any_of(observed.pods, [](const Pod& pod) { return is_unmarked(pod); }) ||
         std::ranges::any_of(observed.claims, [&](const Claim& claim) { return is_unmarked(observed, claim); });
}

Note first_note(const View& view, const std::string& name) {
  Note note = epoch_note(view);
  note.may_have_run = note.inherited = true;
  const Pod* own = named(view.observed.pods, name);
  const Pod* model = own != nullptr && own->original ? own : newest_original(view.observed);
  note.revision = view.target.revision;
  note.peer_url = peer_url_for(view.observed, name, view.target.from);
  if (model != nullptr) {
    note.revision.version = model->program.version;
    note.revision.image = model->program.image;
    note.peer_url = model->original->peer_url;
    note.peer_url.replace(note.peer_url.find("//") + 2, model->name.size(), name);
  }
  return note;
}

std::optional<api::Condition> availability_before_adoption(const View& view) {
  if (view.record != nullptr) return std::nullopt;
  const auto& pods = view.observed.pods;
  const auto all = static_cast<int>(std::ranges::count_if(pods, is_usable_original));
  const auto ready = std::ranges::count_if(pods, [](const Pod& pod) { return is_usable_original(pod) && pod.ready; });
  if (all == 0) return std::nullopt;
  return api::Condition{"Available", ready >= quorum_of(all), "Adopting",
                        std::to_string(ready) + " of the original's " + std::to_string(all) + " pods are Ready"};
}

std::vector<api::Condition> adoption_conditions(const View& view) {
  std::vector<api::Condition> conditions;
  std::vector<std::string> names;
  for (const MemberView& member : view.members) {
    if (in_original_pod(member)) names.push_back(member.name);
  }
  if (!names.empty()) {
    conditions.push_back({"Adopted", true, "OriginalPodsRemain",
                          "still in the pods that coreos/etcd-operator made: " + join(names, ", ")});
  }
  if (const auto& adoption = view.record->adoption) {
    conditions.push_back({"EditsHeld", true, "AwaitingApproval",
                          "coreos/etcd-operator never applied " + list_edits(*adoption) +
                              ". Change the spec to what is running, or to apply it run: " +
                              approval_command(view.observed, incident_of(*adoption))});
  }
  return conditions;
}

}  // namespace etcdop::plan
