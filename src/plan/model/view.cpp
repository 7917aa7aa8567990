#include "plan/model/view.h"

#include "api/reader.h"
#include "base/text.h"
#include "plan/model/lineage.h"
#include "plan/model/names.h"
#include "plan/model/protection.h"
#include "plan/model/storage.h"
#include "plan/model/target.h"
#include "plan/model/versions.h"

namespace etcdop::plan {
namespace {

const ClusterState* own_state(const Observed& observed) {
  const auto& state = observed.state;
  return state && state->owner_uid == observed.uid && !is_outdated(*state, observed) ? &*state : nullptr;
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

View::View(const Observed& observed, const Settings& settings, Time now)
    : observed(observed),
      settings(settings),
      now(std::chrono::floor<std::chrono::seconds>(now)),
      state(own_state(observed)),
      spec(choose_spec()),
      target(choose_target(*this)) {
  classify_against_spec(*this);
}

// Whether a spec can be followed depends on the members, so they are classified first.
const api::ClusterSpec& View::choose_spec() {
  if (state != nullptr) classify_members(*this);
  valid = {Type::Valid, true, Reason::Accepted, ""};
  std::vector<std::string> errors = observed.findings.errors;
  const auto amend = [&](Result<api::ClusterSpec> changed) {
    if (changed)
      amended = std::move(*changed);
    else
      errors.push_back(changed.error().message);
  };
  if (errors.empty() && state != nullptr && state->adoption)
    amend(during("while edits wait for approval", hold_back(observed.spec, *state)));
  if (const api::ClusterSpec& written = amended ? *amended : observed.spec; errors.empty() && written.omits_storage)
    amend(on_pvcs(written, default_storage(observed, state, settings)));
  const api::ClusterSpec& asked = amended ? *amended : observed.spec;
  if (errors.empty() && asked.hibernate && !asked.pod.pvc)
    errors.emplace_back(
        "spec.hibernate: would lose the data, which is in the pods; set spec.pod.persistentVolumeClaimSpec first");
  if (errors.empty() && state != nullptr && outgrows_state(asked, *state)) {
    errors.emplace_back(
        "spec.pod: is too large to store beside the earlier versions that members still run; let the rollout finish, "
        "or go back to one of them");
  }
  if (errors.empty() && exposes_unprotected(observed, state, asked)) {
    errors.push_back("spec.service.type: " + asked.service_type +
                     " would let anyone outside Kubernetes read and write every key; set spec.TLS or spec.auth too");
  }
  if (asked.standby && asked.standby->cluster == observed.name &&
      (asked.standby->cluster_namespace.empty() || asked.standby->cluster_namespace == observed.namespace_name))
    errors.emplace_back("spec.standby.etcdCluster: a cluster cannot follow itself");
  if (!errors.empty())
    valid = {Type::Valid, false, Reason::InvalidSpec, etcdop::join(errors, "; ")};
  else if (const auto step = next_version(*this, asked); !step)
    valid = {Type::Valid, false, Reason::UnsafeVersionChange, step.error().message};
  else if (std::string question = state != nullptr ? question_about_edit(observed, *state, asked) : "";
           !question.empty())
    valid = {Type::Valid, false, Reason::AwaitingApproval, std::move(question)};
  return valid.holds || state == nullptr ? asked : state->spec;
}

bool View::majority_lost() const {
  const int recorded = count(std::not_fn(&Member::joining));
  const int lost = count([&](const MemberView& one) {
    return !one.joining() && one.may_have_run() && one.gone() && (one.lost() || !formed());
  });
  return recorded > 0 && recorded - lost < quorum_of(recorded);
}

bool View::is_promoted() const {
  return standby() != nullptr && standby()->converting() != nullptr && quorum &&
         count([](const MemberView& one) { return one.listed != nullptr && one.promoted(); }) ==
             std::ssize(membership->members);
}

const MemberView* View::member(const std::string& name) const { return named(members, name); }

std::int64_t View::revision() const {
  std::int64_t furthest = 0;
  for (const MemberView& member : members)
    if (member.healthy) furthest = std::max(furthest, member.pod->etcd->revision);
  return furthest;
}

const MemberView* View::joiner() const {
  // After a lost state there may be several. The one that etcd knows of comes first.
  return first(&Member::joining,
               [](const MemberView& member) { return member.listed == nullptr && !member.named_as_voter; });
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

AnyOf View::via_any(std::uint64_t leaving) const {
  std::vector<std::string> names;
  for (const MemberView& member : members)
    if (member.healthy && member.listed->id != leaving) names.push_back(member.name);
  return {names.empty() ? std::vector{via()} : names};
}

}  // namespace etcdop::plan
