#pragma once

#include "plan/rules/rules.h"

// The one place that says whether a voter can be spared, and the PDB that keeps evictions out of the way.
namespace etcdop::plan {

// Each returns `then` once it is safe to do, and until then a decision to wait, with the PDB tightened meanwhile.
Decision when_removable(const View& view, std::uint64_t id, const std::string& name, Decision then);
Decision when_restartable(const View& view, const MemberView& member, Decision then);
Decision when_restartable_for_trust(const View& view, const MemberView& member, Decision then);
Decision when_voter_can_be_added(const View& view, Decision then);

// Announces a restart that the quorum cannot do without.
Event outage_of(const MemberView& member);

// The PDB's `minAvailable` while the operator itself is taking nothing away.
int resting_min_available(const View& view);

struct Guard {
  bool ours = false;         // the operator keeps the PDB
  const Pdb* pdb = nullptr;  // ours, or one that can be taken over
  api::Condition condition;
};
Guard guard_of(const View& view);

}  // namespace etcdop::plan
