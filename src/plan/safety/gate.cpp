#include "plan/safety/gate.h"

#include "plan/model/names.h"
#include "plan/safety/down.h"
#include "plan/safety/pdb.h"

namespace etcdop::plan {

struct Gate {
  static Permit issue(Permit::Terms terms) { return Permit(std::move(terms)); }
};

namespace {

// By how much the PDB is raised: one for the member that is taken away, and one since Kubernetes lets a pod that has
// just stopped being Ready go for free while the PDB still counts it.
constexpr int kMargin = 2;

std::unexpected<Wait> not_before(std::string what) { return std::unexpected(Wait{std::move(what)}); }

std::string outage_of(const std::string& name, Purpose purpose) {
  return (purpose == Purpose::Defragment ? "Defragmenting " + name + " may hold up requests"
                                         : "Restarting " + name + " interrupts service") +
         ": the cluster has no member to spare";
}

Permit::Terms terms_for(const MemberView& member) {
  return {member.name, member.pod != nullptr ? member.pod->uid : "", member.listed != nullptr ? member.listed->id : 0};
}

// The observation shows no eviction under way. One could still start before the step is carried out, unless the PDB
// that Kubernetes had in force by the time of that observation forbids it.
Verdict under_pdb(const View& view, Permit::Terms terms, int min_available) {
  const Guard guard = guard_of(view);
  // Its count of Ready pods may be from before a member left.
  const int ready = static_cast<int>(
      std::ranges::count_if(view.observed.pods, [](const Pod& pod) { return pod.ready && !pod.terminating; }));
  const bool in_force = guard.pdb != nullptr && guard.pdb->in_our_form && guard.pdb->in_force &&
                        guard.pdb->min_available >= min_available &&
                        guard.pdb->allowed <= std::max(ready - min_available, 0);
  if (guard.ours && !in_force) return std::unexpected(Wait{"Kubernetes to observe the tightened PDB", min_available});
  terms.min_available = min_available;
  return Gate::issue(std::move(terms));
}

Verdict may_pause(const View& view, const MemberView& member, std::string outage) {
  Permit::Terms terms = terms_for(member);
  terms.outage = std::move(outage);
  return under_pdb(view, std::move(terms), resting_min_available(view) + kMargin);
}

// others >= voters - 1, and not just a quorum: a restart can wait, and should never use up the last spare.
bool can_be_spared(const View& view, const MemberView& member) {
  const int others = view.count([&](const MemberView& other) { return &other != &member && other.votes_dependably(); });
  return view.confirmed && others >= view.voters - 1;
}

Verdict may_restart(const View& view, const MemberView& member, Purpose purpose) {
  const bool defragments = purpose == Purpose::Defragment;
  const bool is_last_for_clients = member.dependable() && view.count(&MemberView::dependable) == 1;
  if (can_be_spared(view, member))
    return may_pause(view, member, view.voters <= 2 || is_last_for_clients ? outage_of(member.name, purpose) : "");
  if (purpose == Purpose::LoadTrust && is_kept_unwell_by_certificates(view, member))
    return may_pause(view, member,
                     "Restarting " + member.name +
                         " may interrupt service, but it has to load new CAs before all members can be healthy");
  return not_before("all other members to be healthy before " + member.name +
                    (defragments ? " is defragmented" : " restarts"));
}

// rest >= quorum(voters - 1). Members that hold on while their pods are deleted count only for one another.
Verdict may_remove(const View& view, Permit::Terms terms, bool learner, bool held) {
  if (learner) return Gate::issue(std::move(terms));
  const int rest = view.count([&](const MemberView& other) {
    return other.name != terms.name && (other.votes_dependably() || (held && other.held()));
  });
  if (rest < quorum_of(view.voters - 1)) return not_before("the other members to make a quorum without " + terms.name);
  return under_pdb(view, std::move(terms), resting_min_available(view) + kMargin);
}

bool loses_no_data_if_stopped(const MemberView& member) {
  // A PVC that is being deleted lasts only as long as its pod.
  return (member.durable() && member.pvc != nullptr && !member.pvc->terminating) || member.lost() ||
         !member.may_have_run();
}

}  // namespace

Verdict may_disrupt(const View& view, const MemberView& member, Purpose purpose) {
  Permit::Terms terms = terms_for(member);
  switch (purpose) {
    case Purpose::Restart:
    case Purpose::LoadTrust:
    case Purpose::Defragment:
      return may_restart(view, member, purpose);
    case Purpose::Remove:
      return may_remove(view, std::move(terms), member.listed->learner, member.held());
    case Purpose::RestartWhileDown:
      if (!is_down(view, member)) return not_before(member.name + " to be healthy before the rollout goes on");
      break;
    case Purpose::RestartWhileIdle:
      if (!gives_no_service(view, member)) return not_before(member.name + " to answer before it restarts");
      // It may become Ready before it restarts, and the PDB would count on it.
      if (view.quorum) return under_pdb(view, std::move(terms), resting_min_available(view) + 1);
      break;
    case Purpose::MakeWay:
      if (!gives_no_service(view, member) && (!member.has_tried_to_elect || view.any(&MemberView::serving)))
        return not_before(member.name + " to find a leader");
      break;
    case Purpose::RemoveLost:
      if (!member.lost()) return not_before("evidence that the data of " + member.name + " is lost");
      break;
    case Purpose::ReplacePod:
      if (member.may_have_run() && !member.pod->finished) return not_before("pod " + member.name + " to end");
      break;
    case Purpose::Hibernate:
      if (!view.is<Hibernating>() || !loses_no_data_if_stopped(member)) return not_before(member.name + " to stop");
      return under_pdb(view, std::move(terms), resting_min_available(view) + view.voters);
  }
  return Gate::issue(std::move(terms));
}

Verdict may_remove_orphan(const View& view, const EtcdMember& orphan) {
  return may_remove(view, {.name = name_of_peer(orphan.peer_url), .id = orphan.id}, orphan.learner, false);
}

Permit may_discard(const View& view, const std::string& pod, const std::string& uid) {
  invariant(view.member(pod) == nullptr, "a member's pod is not discarded");
  return Gate::issue({pod, uid});
}

Verdict may_defragment(const std::vector<Voter>& voters, std::uint64_t id, bool pdb_in_force) {
  const std::string& name = std::ranges::find(voters, id, &Voter::id)->name;
  if (!std::ranges::all_of(voters, &Voter::healthy))
    return not_before("all members to be healthy before " + name + " is defragmented");
  if (!pdb_in_force) return not_before("Kubernetes to observe the tightened PDB");
  return Gate::issue(
      {.name = name, .id = id, .outage = voters.size() <= 2 ? outage_of(name, Purpose::Defragment) : ""});
}

Decision when_voter_can_be_added(const View& view, Decision then) {
  // The newcomer is not counted: until it is Ready, no PDB protects it.
  const int needed = quorum_of(view.voters + 1);
  const int running = view.count([](const MemberView& member) { return member.votes_dependably() || member.held(); });
  if (running < std::min(view.voters, needed))
    return wait_for("enough healthy members to make a quorum of the larger cluster");
  return with_permit(under_pdb(view, {}, std::max(needed, resting_min_available(view))),
                     [&](const Permit&) { return std::move(then); });
}

Decision with_permit(const Verdict& verdict, const std::function<Decision(const Permit&)>& then) {
  if (!verdict)
    return {.waiting = "waiting for " + verdict.error().what, .min_available = verdict.error().min_available};
  const Permit& permit = *verdict;
  Decision decision = then(permit);
  decision.min_available = permit->min_available;
  if (!permit->outage.empty()) decision.steps.back().events.push_back({"Outage", permit->outage, true});
  return decision;
}

Decision remove_member(const View& view, const MemberView& member, const std::string& why, std::vector<Event> events) {
  return with_permit(may_disrupt(view, member, Purpose::Remove), [&](const Permit& permit) {
    const MemberView* next = view.first([](const MemberView& other) { return other.dependable() && !other.leader; },
                                        [](const MemberView& other) { return other.change != Change::None; });
    // Removing the leader outright would stall writes for an election timeout.
    if (member.leader && next != nullptr && api::has(member.pod->command.version, api::Feature::MoveLeader)) {
      return take({MoveLeader{member.name, next->listed->id},
                   "moving leadership to " + next->name + " before " + member.name + " leaves"});
    }
    return take({RemoveMember{permit, view.via_any(permit->id)}, "removing member " + member.name + ": " + why,
                 std::move(events)});
  });
}

}  // namespace etcdop::plan
