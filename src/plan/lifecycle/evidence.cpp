#include "plan/lifecycle/evidence.h"

#include "plan/model/names.h"
#include "plan/model/trust.h"

namespace etcdop::plan {
namespace {

using Names = std::vector<std::string>;

Names recorded_voters(const View& view, bool with_joiner) {
  Names names;
  for (const MemberView& member : view.members)
    if (!member.joining() || (with_joiner && member.may_have_run())) names.push_back(member.name);
  return names;
}

Names voters_known_to(const MemberView& member) {
  if (member.lost() || member.pod == nullptr) return {};
  if (!member.pod->etcd || member.pod->etcd->members.empty())
    return member.answers() ? member.launcher_status()->voters : Names();
  Names names;
  for (const EtcdMember& listed : member.pod->etcd->members)
    if (!listed.learner) names.push_back(name_of_peer(listed.peer_url));
  return names;
}

// Without a quorum nobody can say for sure who votes: the state may lag, and so may each member. The state's word
// comes first.
std::vector<Names> accounts_of_voters(const View& view) {
  std::vector<Names> accounts{recorded_voters(view, false)};
  for (const MemberView& member : view.members) {
    Names names = voters_known_to(member);
    // A list from before a member joined is no reason to give up on that member.
    const bool outdated = view.any([&](const MemberView& other) {
      return other.active() && other.id != 0 && !other.answers() && !other.gone() &&
             !std::ranges::contains(names, other.name);
    });
    if (!names.empty() && !outdated) accounts.push_back(std::move(names));
  }
  return accounts;
}

// Its data may be whole, but it is a copy, or etcd has removed it, or its pod cannot run it and there can be no
// other pod on a PVC that is being deleted. An image can still be changed, so that is tried first.
bool is_trapped(const View& view, const MemberView& member) {
  if (member.was_removed() || member.copied) return true;
  // The limit that stops it has been raised, but its data is in the pod that has the old one.
  if (!member.durable() && member.is(Process::Crashing) && member.built_from->pod.limits != view.target.from.pod.limits)
    return true;
  return member.pvc != nullptr && member.pvc->terminating && member.is(Process::Crashing) && !member.restart_pending &&
         member.pod->command.image == view.target.spec.image;
}

bool lacks_majority(const View& view, const Names& voters) {
  const auto able = std::ranges::count_if(voters, [&](const std::string& name) {
    if (const MemberView* member = view.member(name)) return !member->gone() && !is_trapped(view, *member);
    const Pvc* pvc = named(view.observed.pvcs, name);
    return named(view.observed.pods, name) != nullptr ||
           (pvc != nullptr && (!pvc->metadata || pvc->metadata->may_have_run));
  });
  return able < quorum_of(static_cast<int>(voters.size()));
}

// A cluster state that was rebuilt from pods and PVCs may count members that had been removed.
bool survivor_may_know_better(const View& view) {
  const auto unconfirmed = [](const MemberView& member) { return member.active() && member.id == 0; };
  return view.any(unconfirmed) &&
         view.any([&](const MemberView& member) { return member.survivor() && voters_known_to(member).empty(); });
}

// It has just come up, or is a new voter that is about to.
bool is_on_its_way(const MemberView& member) {
  if (member.survivor()) return member.steady() && !member.has_tried_to_elect;
  return member.may_vote_before_start && !member.gone() &&
         (member.has_start_token() || (member.awaits_start_token() && member.problem().empty()));
}

bool may_be_serving(const MemberView& member) {
  if (member.pod == nullptr) return false;
  if (member.pod->etcd) return member.pod->etcd->linearizable && !member.lost();
  if (member.answers()) return member.serving();
  return member.pod->ready && !member.pod->terminating && !member.lost();
}

// A sole member that is being deleted holds on for a while, even if a rebuilt state has left it out.
bool anyone_may_be_serving(const View& view) {
  return view.any(may_be_serving) || std::ranges::any_of(view.observed.pods, [&](const Pod& pod) {
           return pod.terminating && pod.config.hold && !pod.stranded_since && !pod.finished && pod.metadata &&
                  pod.metadata->token == view.state->token && view.member(pod.name) == nullptr;
         });
}

}  // namespace

bool is_voter_by_all_accounts(const View& view, const std::string& name) {
  const auto knows = [](const MemberView& member) { return !voters_known_to(member).empty(); };
  return view.any(knows) && !view.any([&](const MemberView& member) {
    return knows(member) && !std::ranges::contains(voters_known_to(member), name);
  });
}

bool writes_have_ended(const View& view) {
  // Its data counts as gone, but its etcd takes a moment to stop.
  const auto is_stopping = [](const MemberView& member) {
    return member.terminating() && !member.pod->finished && !member.pod->stranded_since;
  };
  const int may_run = view.count([&](const MemberView& member) { return is_stopping(member) || !member.gone(); });
  if (view.any(is_stopping) && may_run >= quorum_of(view.voters)) return false;
  return beyond_repair(view) || (view.majority_lost() && !anyone_may_be_serving(view));
}

bool quorum_is_back(const View& view) {
  const auto serves = [](const MemberView& member) { return member.answers() && may_be_serving(member); };
  return view.confirmed || view.count(serves) >= quorum_of(view.voters);
}

bool quorum_is_lost(const View& view) {
  if (quorum_is_back(view)) return false;
  const auto lacks = [&](const Names& voters) { return lacks_majority(view, voters); };
  if (std::ranges::any_of(accounts_of_voters(view), lacks)) return true;
  const int answering =
      view.count([](const MemberView& member) { return member.active() && member.pod != nullptr && member.pod->etcd; });
  return answering > 0 && answering < quorum_of(view.voters);
}

bool beyond_repair(const View& view) {
  if (view.state == nullptr || !view.state->incident || view.confirmed || anyone_may_be_serving(view)) return false;
  if (view.is_copy()) return true;
  const auto lacks = [&](const Names& voters) { return lacks_majority(view, voters); };
  const std::vector<Names> accounts = accounts_of_voters(view);
  if (std::ranges::none_of(accounts, lacks)) return false;
  const bool by_all_accounts = std::ranges::all_of(accounts, lacks) && lacks(recorded_voters(view, true));
  if (by_all_accounts && !view.any(std::bind_front(is_trapped, std::cref(view))) && !survivor_may_know_better(view))
    return true;
  // By one account a quorum can still form, so it is given the time to.
  if (view.any(is_on_its_way)) return false;
  const bool all_up = !view.any([&](const MemberView& member) {
    return member.survivor() && (!member.steady() || tls_config_after_restart(view, member));
  });
  return view.now - view.state->incident->since >= std::max(all_up ? 0s : view.spec.replace_after, kTimeToElect);
}

}  // namespace etcdop::plan
