#pragma once

#include <string>
#include <vector>

#include "plan/model/action.h"
#include "plan/model/observed.h"
#include "plan/model/settings.h"

namespace etcdop::plan {

struct Plan {
  // Something needs doing, but the observation came from a cache. Nothing else is filled in.
  bool look_again = false;
  // Carried out first. Each stands alone, so one that fails holds up no other.
  std::vector<Step> resource_steps;
  // The one thing decided in this reconcile. Carried out in order, up to the first that fails.
  std::vector<Step> steps;
  // Run beside the reconciles. Their outcomes come back in a later observation.
  AsyncTasks tasks;
  std::optional<MirrorOrder> mirror;
  std::optional<Pod> mirror_leader;
  api::ClusterStatus status;
  // Warnings that hold for now. The caller emits each once.
  std::vector<Event> notices;
  // Only an event can bring new work, so there is no need to look again soon.
  bool at_rest = false;
};

// Decides what to do next. No I/O, and no memory but the state.
Plan make_plan(const Observed& observed, const Settings& settings, Time now);

// The spec that make_plan follows: the object's, or the last valid one while that is invalid.
api::ClusterSpec spec_in_force(const Observed& observed, const Settings& settings, Time now);

// Shows that Kubernetes or etcd refused a step. Returns the notice of that.
Event note_refusal(const std::string& step, const Error& error, api::ClusterStatus& status);

}  // namespace etcdop::plan
