#pragma once

#include <expected>
#include <functional>

#include "plan/model/decision.h"

// The one place that says whether a member may be restarted, stopped, removed or defragmented.
namespace etcdop::plan {

enum class Purpose {
  // These take a working member away, so the others must do without it and no eviction may race with them.
  Restart,
  LoadTrust,  // a restart that also goes ahead, as an outage, where the others cannot be healthy before it
  Defragment,
  Remove,
  Hibernate,  // the user has asked for the outage, so only the evictions matter
  // These may be what brings a quorum back, or cannot cost one, so they pass without.
  RestartWhileDown,  // it is known to be of no use as it runs
  RestartWhileIdle,  // it serves no client, and no quorum counts on it
  MakeWay,           // it has long had no leader, and a voter may need its node
  RemoveLost,        // it can never vote again, so the quorum is safer without it
  ReplacePod,        // no etcd runs in this pod, or ever will
};

struct Wait {
  std::string what;
  int min_available = 0;  // that the PDB must hold first
};
using Verdict = std::expected<Permit, Wait>;

Verdict may_disrupt(const View& view, const MemberView& member, Purpose purpose);
// For a member that etcd lists, and the cluster state does not.
Verdict may_remove_orphan(const View& view, const EtcdMember& orphan);
// For a pod that is no member's.
Permit may_discard(const View& view, const std::string& pod, const std::string& uid);
// For an ExternalEtcd, whose guards have a PDB of their own.
Verdict may_defragment(const std::vector<Voter>& voters, std::uint64_t id, bool pdb_in_force);

// Unlike a disruption this makes the quorum larger, which the members that run must still reach.
Decision when_voter_can_be_added(const View& view, Decision then);

// What `then` makes of the permit, with any outage announced, or else a decision to wait.
Decision with_permit(const Verdict& verdict, const std::function<Decision(const Permit&)>& then);
// Moves leadership away first, and waits until the member can be spared.
Decision remove_member(const View& view, const MemberView& member, const std::string& why,
                       std::vector<Event> events = {});

}  // namespace etcdop::plan
