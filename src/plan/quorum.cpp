#include "plan/quorum.h"
#include "plan/legacy/members.h"

namespace etcdop::plan {
namespace {

int dependable_others(const View& view, const std::string& name, bool counting_held) {
  return view.count([&](const MemberView& member) {
    return member.name != name && (member.dependable() || (counting_held && member.held()));
  });
}

// The observation shows no eviction under way. One could still start before `then` is carried out, unless the PDB
// that Kubernetes had in force by the time of that observation forbids it.
Decision under_pdb(const View& view, int min_available, Decision then) {
  const Guard guard = guard_of(view);
  const bool in_force = guard.pdb != nullptr && guard.pdb->in_our_form && guard.pdb->in_force &&
                        guard.pdb->min_available >= min_available;
  if (guard.ours && !in_force && view.has(Safeguard::PdbHandshake)) {
    then = wait_for("Kubernetes to observe the tightened PDB");
  }
  then.min_available = min_available;
  return then;
}

// All of the others, not just a quorum: a restart can wait, and should never use up the last spare.
Decision restart_beside(const View& view, const MemberView& member, int sound_others, Decision then) {
  if (sound_others < view.voters - 1 && view.has(Safeguard::QuorumCheck)) {
    return wait_for("all other members to be healthy before " + member.name + " restarts");
  }
  const int serving_others =
      view.count([&](const MemberView& other) { return &other != &member && (other.healthy || other.serving()); });
  if (view.voters <= 2 || serving_others < quorum_of(view.voters))
    then.steps.back().events.push_back(outage_of(member));
  return under_pdb(view, resting_min_available(view) + 1, std::move(then));
}

}  // namespace

Event outage_of(const MemberView& member) {
  return {"Outage", "Restarting " + member.name + " interrupts service: the cluster has no member to spare", true};
}

int resting_min_available(const View& view) {
  const int size = std::max(view.voters, view.spec.size);
  // A pod stays Ready for some seconds after it has stopped being of use, and Kubernetes would count on it.
  const auto stale_ready_pods = std::ranges::count_if(view.observed.pods, [&](const Pod& pod) {
    const MemberView* member = view.member(pod.name);
    const bool ready = pod.ready || (pod.launcher_status && pod.launcher_status->serving);  // or about to be
    return ready && !pod.terminating && (member == nullptr || !member->healthy || member->restart_pending());
  });
  // A sole member may be evicted, since it comes back on its PVC or its launcher holds on. The legacy operator's has
  // none.
  const bool evictable =
      size == 1 && !view.any([](const MemberView& member) { return in_legacy_pod(member) && !member.durable(); });
  return evictable ? 0 : quorum_of(size) + static_cast<int>(stale_ready_pods);
}

Decision when_removable(const View& view, std::uint64_t id, const std::string& name, Decision then) {
  const bool learner = std::ranges::any_of(view.membership->members,
                                           [&](const EtcdMember& listed) { return listed.id == id && listed.learner; });
  if (learner) return then;
  const MemberView* leaving = view.member(name);
  const int rest = dependable_others(view, name, leaving != nullptr && leaving->held());
  if (rest < quorum_of(view.voters - 1) && view.has(Safeguard::QuorumCheck)) {
    return wait_for("the other members to make a quorum without " + name);
  }
  return under_pdb(view, resting_min_available(view) + 1, std::move(then));
}

Decision when_restartable(const View& view, const MemberView& member, Decision then) {
  return restart_beside(view, member, dependable_others(view, member.name, false), std::move(then));
}

Decision when_restartable_for_trust(const View& view, const MemberView& member, Decision then) {
  const int others = view.count([&](const MemberView& other) {
    if (!other.may_vote() || &other == &member || other.launcher_status() == nullptr || other.pod->terminating ||
        other.being_evicted || other.restart_pending()) {
      return false;
    }
    // Its pod was made after the Secrets moved to a CA that `member` lacks, and only this restart can let it in.
    const bool locked_out =
        other.launcher_status()->steady && other.lost.empty() && !other.serving() &&
        !std::ranges::includes(member.pod->config.tls.peer_trust, other.pod->config.tls.peer_trust) &&
        other.launcher_status()->tls_in_use != member.launcher_status()->tls_in_use;
    return (other.serving() && other.pod->ready && (other.healthy || !other.pod->etcd)) || locked_out;
  });
  return restart_beside(view, member, others, std::move(then));
}

Decision when_voter_can_be_added(const View& view, Decision then) {
  // The newcomer is not counted: until it is Ready, no PDB protects it.
  const int needed = quorum_of(view.voters + 1);
  if (dependable_others(view, "", true) < std::min(view.voters, needed) && view.has(Safeguard::QuorumCheck)) {
    return wait_for("enough healthy members to make a quorum of the larger cluster");
  }
  return under_pdb(view, std::max(needed, resting_min_available(view)), std::move(then));
}

Guard guard_of(const View& view) {
  const Observed& observed = view.observed;
  Guard guard;
  const Pdb* other = nullptr;
  for (const Pdb& pdb : observed.pdbs) {
    const bool usable = pdb.name == observed.name &&
                        (pdb.owner == Owner::Us || (pdb.owner == Owner::Nobody && pdb.selects_only_members));
    (usable ? guard.pdb : other) = &pdb;
  }
  const auto unguarded = [&](std::string reason, std::string message) {
    guard.condition = {"QuorumGuarded", false, std::move(reason), std::move(message)};
    return guard;
  };
  if (!view.spec.quorum_guard) return unguarded("Disabled", "spec.quorumGuard.enabled is false");
  if (!observed.may_use_pdbs) {
    return unguarded("Forbidden",
                     "drains can take the quorum; to guard it, let the operator get, list, watch, create, patch and "
                     "delete poddisruptionbudgets in API group policy");
  }
  if (other != nullptr) {
    return unguarded("ForeignBudget", "PodDisruptionBudget " + other->name +
                                          " covers the members or has the cluster's name, and two PDBs would make "
                                          "every eviction fail; delete it to let the operator guard the quorum");
  }
  guard.ours = true;
  guard.condition = {"QuorumGuarded", true, "BudgetKept", ""};
  return guard;
}

}  // namespace etcdop::plan
