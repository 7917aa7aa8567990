#include "plugin/forecast.h"

#include <set>

#include "base/json.h"
#include "base/text.h"
#include "plan/legacy/members.h"
#include "plan/model/versions.h"
#include "plugin/terminal.h"

namespace etcdop::plugin {
namespace {

constexpr int kMostReconciles = 12;

bool has_state(const plan::Observed& observed) { return observed.state && observed.state->owner_uid == observed.uid; }

void add_once(Words& lines, const std::string& line) {
  if (!std::ranges::contains(lines, line)) lines.push_back(line);
}

// Returns whether a further reconcile can be foreseen.
bool add_reconcile(const plan::Plan& plan, plan::Observed& observed, Forecast& forecast) {
  bool moved = false;
  bool certain = true;
  for (const auto* steps : {&plan.resource_steps, &plan.steps}) {
    for (const plan::Step& step : *steps) {
      add_once(forecast.steps, step.reason);
      for (const plan::Event& event : step.events)
        if (event.warning) add_once(forecast.warnings, event.message);
      const bool pretended = pretend(step.action, observed);
      moved |= pretended;
      certain &= pretended || steps == &plan.resource_steps;
    }
  }
  return moved && certain;
}

std::string storage_of(const api::PodPolicy& pod) {
  if (pod.pvc) return "on a PVC of " + size_text(pod.pvc->bytes);
  return pod.in_memory ? "in memory" : "in an emptyDir";
}

void explain_size(const plan::View& view, Words& effects) {
  const int change = view.spec.size - view.count(&plan::MemberView::active);
  if (change > 0) {
    effects.push_back(
        "Add " + counted(change, "member") + (change > 1 ? ", one at a time," : "") + " to reach " +
        std::to_string(view.spec.size) + "." +
        (view.cluster_has(api::Feature::Learners) ? " A new member votes only once it has caught up." : ""));
  } else if (change < 0) {
    effects.push_back("Remove " + counted(-change, "member") + (change < -1 ? ", one at a time," : "") + " to reach " +
                      std::to_string(view.spec.size) + ". A member that leaves has its copy of the data deleted.");
  }
}

void explain_version(const plan::View& view, Words& effects) {
  const api::Version& present = view.state->settled_version;
  const api::Version& wanted = view.target.final_version;
  if (present == wanted) return;
  Words stones;
  for (const api::Version& version : plan::upgrade_path(present, wanted, view.settings))
    if (version != wanted) stones.push_back(version.text());
  effects.push_back((wanted < present ? "Downgrade from " : "Upgrade from ") + present.text() + " to " + wanted.text() +
                    (stones.empty() ? "." : " by way of " + join(stones, " and ") + ", as etcd requires."));
  if (wanted.minor == present.minor) return;
  const bool reversible = wanted < present || api::has(api::first_of(present.minor + 1), api::Feature::Downgrade);
  effects.back() += " Before each minor version, a snapshot goes to the cluster's store, if it has one.";
  if (!reversible)
    effects.back() += " Once all members run a new minor version, there is no way back but to restore it.";
}

std::string why_replaced(const plan::View& view, const plan::MemberView& member) {
  if (member.must_move) return "the pod or PVC is on its way out";
  if (!member.durable()) return "a new pod would not have the data";
  return member.built_from->tls.peer_https != view.target.from.tls.peer_https ? "the peer address changes"
                                                                              : "the PVC cannot be changed to fit";
}

void explain_members(const plan::View& view, Forecast& forecast) {
  std::map<std::pair<std::string, std::string>, Words> groups;  // of members, by the words before and after their names
  const auto& pvc = view.target.from.pod.pvc;
  bool restarts = false;
  for (const plan::MemberView& member : view.members) {
    if (!member.active()) continue;
    const auto tell = [&](const char* verb, const std::string& how) { groups[{verb, how}].push_back(member.name); };
    const plan::Change change = member.change;
    restarts |= change == plan::Change::Image || change == plan::Change::Pod;
    if (member.lost()) {
      tell("Replace", "once there is a quorum: " + member.loss + ".");
    } else if (change == plan::Change::Replacement) {
      tell("Replace", "one at a time, because " + why_replaced(view, member) +
                          ". A replacement joins and copies the data before a member leaves.");
    } else if (change == plan::Change::Pod) {
      tell("Restart",
           "one at a time, in a new pod on the same PVC, because the pod's spec changes. The leader goes last.");
    } else if (change == plan::Change::Image) {
      tell("Restart", "one at a time on " + view.target.spec.image + ". Pod and data stay, and the leader goes last.");
    }
    if (change != plan::Change::Replacement && pvc && member.pvc != nullptr && member.pvc->bytes < pvc->bytes)
      tell("Expand the PVC of", "to " + size_text(pvc->bytes) + ".");
  }
  for (auto& [words, names] : groups) {
    std::ranges::sort(names);
    const bool all = names.size() > 1 && names.size() == view.members.size();
    forecast.effects.push_back(words.first + " " +
                               (all ? "each of the " + counted(std::ssize(names), "member") : join(names, ", ")) + " " +
                               words.second);
  }
  if (restarts && view.voters <= 2)
    forecast.warnings.push_back("with " + counted(view.voters, "member") + ", a restart interrupts service");
}

void explain_takeover(const plan::Observed& observed, Words& effects) {
  const plan::ClusterState& state = *observed.state;
  effects.push_back("Take over " + counted(std::ssize(state.members), "member") +
                    " from coreos/etcd-operator, on etcd " + state.settled_version.text() +
                    ". They keep their pods, their data and their IDs.");
  if (!state.adoption) return;
  for (const plan::HeldEdit& edit : state.adoption->edits) {
    effects.push_back("Hold spec." + edit.field +
                      " until you approve it, because coreos/etcd-operator never applied it to " +
                      join(edit.members, ", ") + ".");
  }
}

void explain(const plan::View& view, Forecast& forecast) {
  const api::ClusterSpec& spec = view.spec;

  if (!view.formed()) {
    forecast.effects.push_back(std::string(view.state->restore_snapshot ? "Restore" : "Create") + " a cluster of " +
                               counted(spec.size, "member") + " on " + view.target.spec.image +
                               ", each with its data " + storage_of(spec.pod) + ".");
  } else if (spec.paused) {
    forecast.effects.emplace_back("Leave the cluster alone, not even healing it, because spec.paused is true.");
  } else if (spec.hibernate) {
    if (!view.observed.pods.empty())
      forecast.effects.emplace_back("Stop every member and keep the PVCs. Clients lose etcd.");
  } else {
    if (view.observed.pods.empty() && spec.pod.pvc)
      forecast.effects.emplace_back("Start the members again on their PVCs.");
    explain_size(view, forecast.effects);
    explain_version(view, forecast.effects);
    explain_members(view, forecast);
  }
}

}  // namespace

bool pretend(const plan::Action& action, plan::Observed& observed) {
  if (const auto* save = std::get_if<plan::SaveState>(&action)) {
    observed.state = save->state;
    return true;
  }
  if (const auto* pdb = std::get_if<plan::ApplyPdb>(&action)) {
    std::erase_if(observed.pdbs, [&](const plan::Pdb& old) { return old.name == observed.name; });
    observed.pdbs.push_back({.name = observed.name, .min_available = pdb->min_available, .in_force = true});
    return true;
  }
  if (const auto* mark = std::get_if<plan::MarkPod>(&action)) {
    std::ranges::find(observed.pods, mark->name, &plan::Pod::name)->metadata = mark->metadata;
    return true;
  }
  if (const auto* update = std::get_if<plan::UpdatePvc>(&action)) {
    plan::Pvc& pvc = *std::ranges::find(observed.pvcs, update->name, &plan::Pvc::name);
    pvc.metadata = update->metadata;
    pvc.owner = update->owned ? plan::Owner::Us : plan::Owner::Nobody;
    return true;
  }
  if (std::holds_alternative<plan::CreateTokenKey>(action)) {
    observed.auth.token_key = plan::Auth::Presence::Present;
    return true;
  }
  return std::holds_alternative<plan::CheckPod>(action);
}

namespace {

// As it will be once the next minor has been prepared for, which is when its effects show.
plan::Observed cleared(plan::Observed observed, const plan::Settings& settings, Time now) {
  const auto step = plan::View(observed, settings, now).target.held_step;
  if (!step) return observed;
  observed.state->minor_change.cleared = step->minor;
  if (step->minor >= observed.state->cluster_minor) return observed;
  observed.state->cluster_minor = step->minor;
  for (plan::Pod& pod : observed.pods)
    if (pod.etcd) pod.etcd->downgrade_to = step->minor;
  return observed;
}

}  // namespace

Forecast forecast(plan::Observed observed, const plan::Settings& settings, Time now,
                  const std::function<void(plan::Observed&)>& ask_members) {
  Forecast result;
  plan::Plan plan;
  // The effects are read once the cluster has a cluster state, and before the first step of a rollout is in it.
  std::optional<plan::Observed> start;
  const bool takes_over = !has_state(observed) && plan::any_unmarked(observed);
  for (int round = 0; round < kMostReconciles; ++round) {
    if (!start && has_state(observed) && !plan::any_unmarked(observed)) {
      if (takes_over) ask_members(observed);
      start = observed;
    }
    plan = plan::make_plan(observed, settings, now);
    if (!add_reconcile(plan, observed, result)) break;
  }
  if (start && takes_over) explain_takeover(*start, result.effects);
  if (start) explain(plan::View(cleared(*start, settings, now), settings, now), result);

  const api::Condition* valid = api::find_condition(plan.status.conditions, api::ConditionType::Valid);
  if (valid != nullptr && !valid->holds) result.refusal = valid->message;
  const api::Condition* progress = api::find_condition(plan.status.conditions, api::ConditionType::Progressing);
  if (progress != nullptr && (progress->holds || progress->reason == api::Reason::Blocked) && result.refusal.empty() &&
      !std::ranges::contains(result.steps, progress->message)) {
    result.waiting = progress->message;
  }
  for (const plan::Event& notice : plan.notices)
    if (notice.message != result.refusal) add_once(result.warnings, notice.message);
  return result;
}

Json edits_between(const Json& before, const Json& after, const std::string& path) {
  Json edits = Json::array();
  if (before == after) return edits;
  std::set<std::string> keys;
  for (const Json* side : {&before, &after}) {
    if (!side->is_object()) continue;
    for (const auto& [key, value] : side->items()) keys.insert(key);
  }
  const auto is_leaf = [](const Json& side) { return !side.is_object() && !side.is_null(); };
  if (keys.empty() || is_leaf(before) || is_leaf(after)) {
    Json& edit = edits.emplace_back(Json{{"field", path}});
    if (!before.is_null()) edit["from"] = before;
    if (!after.is_null()) edit["to"] = after;
    return edits;
  }
  for (const std::string& key : keys)
    for (Json& edit : edits_between(at(before, {key}), at(after, {key}), join({path, key}, ".")))
      edits.push_back(std::move(edit));
  return edits;
}

}  // namespace etcdop::plugin
