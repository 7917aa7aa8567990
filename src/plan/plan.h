#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/image.h"
#include "api/releases.h"
#include "plan/action.h"
#include "plan/observed.h"

namespace etcdop::plan {

// The checks that safety rests on. The simulator switches each off in turn, to show that it would notice.
enum class Safeguard {
  FreshView,           // no action is based on cached objects
  QuorumCheck,         // a voter is taken only if the rest make a quorum
  PdbHandshake,        // and only once no eviction can race with that
  OneStartToken,       // a member that may have run is never started empty again
  DeleteAfterRemoval,  // data is deleted only once a healthy quorum has dropped its member
  Learners,            // from 3.4 a member votes only when it has caught up
  Revival,             // without a cluster state, PVCs and pods are looked at before a cluster is bootstrapped
  VersionFloor,        // no member goes below the cluster's minor
  OneMinorAtATime,
  StopAtFirstFailure,
  TrustBeforeUse,    // no member shows a certificate from a CA that another does not trust
  PositiveEvidence,  // a member that merely does not answer is not gone
  Consent,           // under Manual, nothing that may drop a write is done unasked
};

struct Settings {
  api::Version default_version = api::default_version();
  // The patch through which an upgrade passes a minor, where it is not the newest.
  std::map<int, api::Version> upgrade_via;
  std::string cluster_domain = "cluster.local";
  api::ImageSource images;
  std::optional<Safeguard> switched_off;
};

struct Plan {
  // Something needs doing, but the observation came from a cache. Nothing else is filled in.
  bool look_again = false;
  // Carried out first. Each stands alone, so one that fails holds up no other.
  std::vector<Step> resource_steps;
  // The one thing decided in this reconcile. Carried out in order, up to the first that fails.
  std::vector<Step> steps;
  // Run beside the reconciles. Their outcomes come back in a later observation.
  AsyncTasks tasks;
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

// Shows in `status` that Kubernetes or etcd refused a step.
void note_refusal(api::ClusterStatus& status, const Step& step, const Error& error);

}  // namespace etcdop::plan
