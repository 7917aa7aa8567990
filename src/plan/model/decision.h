#pragma once

#include "plan/model/view.h"

namespace etcdop::plan {

// What a rule makes of the cluster. Empty if there is nothing in it for this rule.
struct Decision {
  std::vector<Step> steps;
  std::string waiting;    // for what, if the rule has work that it cannot do yet
  int min_available = 0;  // that the PDB must hold meanwhile
  bool wants_preflight = false;
  AsyncTasks tasks;
  std::optional<api::IncidentStatus> incident;  // while the cluster is beyond repair
  bool needs_consent = false;
  std::optional<Condition> version_problem;  // Upgrading or Degraded, while a change of minor is held up
};

inline Decision wait_for(const std::string& what) { return {.waiting = "waiting for " + what}; }
Decision take(Step step);
// Also drops the templates that no member uses, and adds the target's if one does.
Step save(const View& view, ClusterState state, std::string reason, std::vector<Event> events = {});

}  // namespace etcdop::plan
