#include "plan/view.h"

#include "api/limits.h"
#include "base/text.h"
#include "plan/legacy/edits.h"
#include "plan/names.h"
#include "plan/target.h"
#include "plan/versions.h"

namespace etcdop::plan {
namespace {

using State = api::LauncherStatus::State;

const ClusterState* own_state(const Observed& observed) {
  return observed.state && observed.state->owner_uid == observed.uid ? &*observed.state : nullptr;
}

bool answers_for(const MemberView& member, const ClusterState& state) {
  if (member.pod == nullptr || !member.pod->etcd) return false;
  const EtcdAnswer& answer = *member.pod->etcd;
  return (state.cluster_id == 0 || answer.cluster_id == state.cluster_id) &&
         (member.id == 0 || answer.member_id == member.id);
}

// Only positive evidence counts. A member that merely does not answer may be whole.
std::string evidence_of_loss(const MemberView& member, const Observed& observed, const ClusterState& state) {
  if (member.healthy) return "";
  if (member.reports(State::Foreign)) return "its volume holds another member's data";
  if (member.pod != nullptr && member.pod->etcd && !answers_for(member, state)) return "it answers as another member";
  if (std::ranges::contains(observed.declared_gone, member.name)) return "it was declared gone";
  if (!member.may_have_run()) return "";
  if (member.reports(State::Damaged)) return "its data is damaged: " + member.launcher_status()->problem;
  if (member.reports(State::Empty) && (member.nonce.empty() || member.launcher_status()->nonce != member.nonce)) {
    return "its volume is empty";
  }
  const bool has_pod = member.pod != nullptr && !member.pod->finished;
  if (!member.durable()) {
    const bool going = has_pod && member.pod->terminating && !member.pod->config.hold;
    return !has_pod || going ? "its pod, which held its data, is gone" : "";
  }
  if (member.pvc == nullptr || (member.pvc->terminating && !has_pod)) return "its PVC was deleted";
  return member.pvc->lost ? "its volume was deleted" : "";
}

// Each edit during a rollout adds a template to the state, which has to fit in an annotation.
bool outgrows_state(const api::ClusterSpec& spec, const ClusterState& state) {
  std::size_t bytes = spec.pod.json.size();
  for (const auto& [id, stored] : state.templates) {
    if (stored.pod.json == spec.pod.json) return false;
    bytes += stored.pod.json.size();
  }
  return state.templates.size() > 1 && bytes > 2 * api::kLargestSpec;
}

}  // namespace

bool MemberView::awaits_start_token() const {
  return reports(State::Empty) && !launcher_status()->nonce.empty() && !pod->terminating && !being_evicted &&
         !pod->ip.empty() && (!durable() || pvc != nullptr) && !needs_other_pod();
}

bool MemberView::needs_other_pod() const {
  if (pod == nullptr || may_have_run()) return false;
  return (pvc != nullptr && pvc->terminating) || (pod->metadata && !pod->metadata->spec.runs_as(spec));
}

bool MemberView::restart_pending() const {
  return launcher_status() != nullptr &&
         (launcher_status()->image != pod->command.image || launcher_status()->version != pod->command.version ||
          launcher_status()->start_id != pod->config.tls.start_id);
}

bool MemberView::dependable() const {
  return healthy && pod->ready && !pod->terminating && !being_evicted && launcher_status() != nullptr &&
         !restart_pending();
}

std::string MemberView::problem() const {
  if (pod == nullptr) return "it has no pod";
  if (launcher_status() != nullptr && !launcher_status()->problem.empty()) return launcher_status()->problem;
  return pod->problem;
}

View::View(const Observed& observed, const Settings& settings, Time now)
    : observed(observed),
      settings(settings),
      now(std::chrono::floor<std::chrono::seconds>(now)),
      state(own_state(observed)),
      spec(choose_spec()),
      target(choose_target(*this)) {}

void View::join_members() {
  members.reserve(state->members.size());
  for (const Member& recorded : state->members) {
    MemberView& member = members.emplace_back(recorded);
    member.built_from = &state->templates.at(recorded.spec.template_id);
    member.pod = named(observed.pods, member.name);
    member.pvc = named(observed.pvcs, member.name);
    member.being_evicted = std::ranges::any_of(
        observed.pdbs, [&](const Pdb& pdb) { return std::ranges::contains(pdb.disrupted_pods, member.name); });
    if (!answers_for(member, *state) || member.pod->etcd->members.empty()) continue;
    // Each list that follows a linearizable read is current. The leader's is also the first to show a change.
    const EtcdAnswer& answer = *member.pod->etcd;
    if (membership == nullptr || (answer.linearizable && (!confirmed || answer.leader == answer.member_id))) {
      membership = &answer;
      confirmed = answer.linearizable;
    }
  }
  for (MemberView& member : members) {
    if (membership != nullptr) {
      const auto name_of = [](const EtcdMember& listed) { return name_of_peer(listed.peer_url); };
      const auto found = std::ranges::find(membership->members, member.name, name_of);
      if (found != membership->members.end()) member.listed = &*found;
    }
    member.healthy = confirmed && member.voter() && answers_for(member, *state) && member.pod->etcd->linearizable &&
                     member.pod->etcd->cluster_id == membership->cluster_id;
    member.leader = member.healthy && member.listed->id == membership->leader;
    member.lost = evidence_of_loss(member, observed, *state);
  }
  voters = membership != nullptr
               ? static_cast<int>(std::ranges::count(membership->members, false, &EtcdMember::learner))
               : count([](const MemberView& member) { return member.stage != Member::Stage::Joining; });
  quorum = count(&MemberView::healthy) >= quorum_of(voters);
}

// Whether a spec can be followed depends on the members, so they are joined first.
const api::ClusterSpec& View::choose_spec() {
  if (state != nullptr) join_members();
  valid = {"Valid", true, "Accepted", ""};
  std::vector<std::string> errors = observed.findings.errors;
  if (errors.empty() && state != nullptr && state->adoption) {
    auto held = hold_back(observed.spec, *state);
    if (held) {
      without_held_edits = std::move(*held);
    } else {
      errors.push_back(held.error().during("while edits wait for approval").message);
    }
  }
  const api::ClusterSpec& asked = without_held_edits ? *without_held_edits : observed.spec;
  if (errors.empty() && state != nullptr && outgrows_state(asked, *state)) {
    errors.emplace_back(
        "spec.pod: is too large to store beside the earlier versions that members still run; let the rollout finish, "
        "or go back to one of them");
  }
  if (!errors.empty()) {
    valid = {"Valid", false, "InvalidSpec", etcdop::join(errors, "; ")};
  } else if (const auto step = next_version(*this, asked); !step) {
    valid = {"Valid", false, "UnsafeVersionChange", step.error().message};
  }
  return valid.holds || state == nullptr ? asked : state->spec;
}

const MemberView* View::member(const std::string& name) const { return named(members, name); }

const MemberView* View::joiner() const {
  return first([](const MemberView& member) { return member.stage == Member::Stage::Joining; },
               [](const MemberView& member) { return member.listed == nullptr; });
}

bool View::lists(const std::string& name) const {
  return membership != nullptr && std::ranges::any_of(membership->members, [&](const EtcdMember& listed) {
           return name_of_peer(listed.peer_url) == name;
         });
}

std::string View::via() const {
  const MemberView* asked = first(&MemberView::healthy, [](const MemberView& member) { return !member.leader; });
  invariant(asked != nullptr, "etcd is changed only with a quorum");
  return asked->name;
}

std::string View::via_any(std::uint64_t leaving) const {
  std::vector<std::string> names;
  for (const MemberView& member : members) {
    if (member.healthy && member.listed->id != leaving) names.push_back(member.name);
  }
  return names.empty() ? via() : names[observed.entropy % names.size()];
}

}  // namespace etcdop::plan
