// What the planner of an EtcdCluster does next, in each situation that a user can tell apart.

#include <gmock/gmock.h>

#include "unit/plan/fixture.h"

namespace etcdop::plan {
namespace {

struct ClusterScenario {
  std::string_view name;
  void (*arrange)(Rig& cluster);  // of three healthy members on emptyDir, at 3.5.16
  const char* next;               // a regular expression: the steps that follow, or what is waited for
};

constexpr auto kPvcs = Rig::Volumes::Pvcs;

// clang-format off
const std::vector<ClusterScenario> cluster_scenarios{
    // Being created
    {"a new cluster is planned before anything is made",
     [](Rig& c) { c.observed.state.reset(); c.observed.pods.clear(); },
     "^planning a new cluster"},
    {"a cluster that has run is never created again",
     [](Rig& c) { c.observed.state.reset(); c.observed.pods.clear(); c.observed.cluster_id_in_status = 7; },
     "has run before"},
    {"its PVCs bring it back",
     [](Rig& c) { c.run({5, 16}, 3, kPvcs); c.observed.state.reset(); c.observed.pods.clear(); c.observed.pvcs[0].metadata->may_have_run = true; },
     "^reviving epoch 1"},
    {"the state of a newer operator is left alone",
     [](Rig& c) { c.observed.state.reset(); c.observed.state_error = Error{Code::Unsupported, "newer"}; },
     "^leaving the cluster alone"},

    // At rest
    {"a healthy cluster needs nothing",
     [](Rig&) {},
     "^$"},
    {"an invalid edit changes nothing",
     [](Rig& c) { c.observed.spec.size = 5; c.observed.findings.errors = {"wrong"}; },
     "^$"},
    {"a paused cluster is not healed",
     [](Rig& c) { c.observed.spec.paused = true; c.lose_pod(2); },
     "^spec.paused is true"},
    {"a cache is never acted on",
     [](Rig& c) { c.observed.fresh = false; c.lose_pod(2); },
     "^look again"},

    // Growing and shrinking
    {"growing starts with a plan",
     [](Rig& c) { c.observed.spec.size = 5; },
     "^planning member"},
    {"a new member joins as a learner",
     [](Rig& c) { c.make_last_a_joiner(); },
     "^adding db-c as a learner"},
    {"or before 3.4 as a voter",
     [](Rig& c) { c.run({3, 15}); c.make_last_a_joiner(); },
     "^adding db-c as a voter"},
    {"it may start only once etcd lists it",
     [](Rig& c) { c.make_last_a_joiner(); c.list(3, "db-c", true); },
     "^giving db-c its start token"},
    {"none is added while a voter is down",
     [](Rig& c) { c.run({5, 16}, 4); c.make_last_a_joiner(); c.silence(2); },
     "db-c to return"},
    {"one that is no longer needed is dropped",
     [](Rig& c) { c.make_last_a_joiner(); c.observed.spec.size = 2; },
     "^giving up on db-c"},
    {"shrinking takes a follower",
     [](Rig& c) { c.observed.spec.size = 2; },
     "^removing member db-[bc]"},
    {"or a member that is down",
     [](Rig& c) { c.observed.spec.size = 2; c.silence(1); },
     "^removing member db-b"},

    // Healing
    {"a pod on a PVC is made again, as the same member",
     [](Rig& c) { c.run({5, 16}, 3, kPvcs); c.lose_pod(2); },
     "^creating pod db-c on its PVC"},
    {"a pod on emptyDir took its data with it",
     [](Rig& c) { c.lose_pod(2); },
     "^removing member db-c: its pod, which held its data, is gone"},
    {"an empty volume never starts under the old ID",
     [](Rig& c) { c.stop_etcd(2, Rig::State::Empty); },
     "^removing member db-c: its volume is empty"},
    {"nor does a damaged one",
     [](Rig& c) { c.stop_etcd(2, Rig::State::Damaged); },
     "^removing member db-c: its data is damaged"},
    {"a silent member is given time",
     [](Rig& c) { c.silence(2); },
     "^$"},
    {"and then a replacement starts before it is removed",
     [](Rig& c) { c.silence(2); c.member(2).missing_since = c.now - 6min; },
     "^planning member"},
    {"a member that only etcd knows is removed",
     [](Rig& c) { c.list(9, "db-x", false); },
     "which has neither pod nor PVC"},
    {"data on a PVC that is being deleted moves first",
     [](Rig& c) { c.run({5, 16}, 3, kPvcs); c.observed.pvcs[2].terminating = true; },
     "^planning member"},

    // Rolling out
    {"a new image is patched in place",
     [](Rig& c) { c.observed.spec.version = {5, 17}; },
     "restarting db-b on .*v3.5.17"},
    {"a new pod spec is tried on Kubernetes first",
     [](Rig& c) { c.run({5, 16}, 3, kPvcs); c.observed.spec.pod.json = R"({"labels":{"a":"b"}})"; },
     "^checking that Kubernetes accepts.*restarting db-b in a pod"},
    {"on emptyDir it takes a new member",
     [](Rig& c) { c.observed.spec.pod.json = R"({"labels":{"a":"b"}})"; },
     "^planning member .* as a replacement"},
    {"a member that is down goes first",
     [](Rig& c) { c.observed.spec.version = {5, 17}; c.stop_etcd(2); },
     "restarting db-c"},
    {"one that is silent stops the rollout",
     [](Rig& c) { c.observed.spec.version = {5, 17}; c.silence(2); },
     "db-c to be healthy"},
    {"a sole member's image is tried in a spare pod",
     [](Rig& c) { c.run({5, 16}, 1); c.observed.spec.version = {5, 17}; },
     "to start in pod db-trial"},

    // Without a quorum
    {"an election is no incident",
     [](Rig& c) { c.lose_quorum(); },
     "^$"},
    {"a lost majority is one",
     [](Rig& c) { c.isolate(0); c.lose_pod(1); c.lose_pod(2); },
     "^noting that the quorum is lost"},
    {"the survivor is copied before anything else",
     [](Rig& c) { c.isolate(0); c.lose_pod(1); c.lose_pod(2); c.decision(); },
     "a snapshot of survivor db-a"},
    {"with nothing left it never starts empty by itself",
     [](Rig& c) { c.observed.spec.recovery.automatic = true; c.observed.pods.clear(); c.decision(); },
     "never starts empty by itself"},
    {"a quorum that returns closes the incident",
     [](Rig& c) { c.observed.state->incident = Incident{"id", c.now}; },
     "^noting that the quorum is no longer lost"},

    // Restoring and hibernating
    {"a restore request starts a new epoch",
     [](Rig& c) { c.observed.restore = {"id", "back", {"sha"}}; },
     "^starting epoch 2"},
    {"only once",
     [](Rig& c) { c.observed.restore = {"id", "back", {"sha"}}; c.observed.state->restores = {"id"}; },
     "^$"},
    {"hibernation stops the pods",
     [](Rig& c) { c.run({5, 16}, 3, kPvcs); c.observed.spec.hibernate = true; },
     "stopping"},
};
// clang-format on

// Leaves out Services, and what only keeps the records up to date.
std::string next_in(Rig& cluster) {
  Plan plan = cluster.plan();
  if (!plan.steps.empty() && plan.steps[0].reason == "recording the state of the cluster") {
    cluster.observed.state = std::get<SaveState>(plan.steps[0].action).state;
    plan = cluster.plan();
  }
  if (plan.look_again) return "look again";
  std::erase_if(plan.resource_steps, [](const Step& step) { return !std::holds_alternative<CreatePod>(step.action); });
  std::vector<std::string> reasons;
  for (const Step& step : plan.steps.empty() ? plan.resource_steps : plan.steps) reasons.push_back(step.reason);
  const std::string& progress = api::find_condition(plan.status.conditions, Type::Progressing)->message;
  return !reasons.empty() ? etcdop::join(reasons, "; ") : progress == "creating Service db" ? "" : progress;
}

TEST(ClusterPlanner, Scenarios) {
  for (const ClusterScenario& scenario : cluster_scenarios) {
    Rig cluster;
    cluster.run({5, 16});
    scenario.arrange(cluster);
    EXPECT_THAT(next_in(cluster), testing::ContainsRegex(scenario.next)) << scenario.name;
  }
}

}  // namespace
}  // namespace etcdop::plan
