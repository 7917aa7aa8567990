#pragma once

#include "plan/model/view.h"

// The PodDisruptionBudget that keeps evictions from taking the quorum.
namespace etcdop::plan {

struct Guard {
  bool ours = false;         // the operator keeps the PDB
  const Pdb* pdb = nullptr;  // ours, or one that can be taken over
  Condition condition;
};
Guard guard_of(const View& view);

// `minAvailable` while the operator itself is taking nothing away.
int resting_min_available(const View& view);
void sync_pdb(const View& view, int at_least, std::vector<Step>& steps);

}  // namespace etcdop::plan
