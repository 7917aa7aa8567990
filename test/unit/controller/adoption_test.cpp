// From the legacy operator's objects, as the API server gives them, to the planner's decisions.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/file.h"
#include "base/json.h"
#include "controller/observe/objects.h"
#include "plan/legacy/members.h"
#include "plan/model/view.h"
#include "plan/plan.h"
#include "plan/resources/manifests.h"

namespace etcdop::controller {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

// With what Kubernetes and a LimitRange add. NAME stands for the member's name.
constexpr char kPod[] = R"({
  "metadata": {"name": "NAME", "namespace": "ns", "uid": "NAME", "ownerReferences": [{"uid": "uid"}],
    "labels": {"app": "etcd", "etcd_cluster": "db", "etcd_node": "NAME", "tier": "data"},
    "annotations": {"etcd.version": "3.3.15", "kubernetes.io/limit-ranger": "set: memory limit"}},
  "spec": {"restartPolicy": "Never", "securityContext": {}, "nodeName": "NAME",
    "tolerations": [{"key": "node.kubernetes.io/not-ready", "operator": "Exists", "tolerationSeconds": 300}],
    "containers": [{"name": "etcd", "image": "quay.io/coreos/etcd:v3.3.15",
      "command": ["/usr/local/bin/etcd", "--data-dir=/var/etcd/data", "--name=NAME",
                  "--initial-advertise-peer-urls=http://NAME.db.ns.svc:2380"],
      "env": [{"name": "ETCD_SNAPSHOT_COUNT", "value": "5000"}],
      "resources": {"requests": {"cpu": "500m"}, "limits": {"memory": "1Gi"}}}],
    "volumes": [{"name": "etcd-data", "persistentVolumeClaim": {"claimName": "NAME"}}]},
  "status": {"phase": "Running", "podIP": "10.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]}})";

constexpr char kSpec[] = R"({"size": 3, "version": "3.3.15", "repository": "quay.io/coreos/etcd", "pod": {
  "labels": {"tier": "data"}, "resources": {"requests": {"cpu": 0.5}}, "ClusterDomain": "",
  "etcdEnv": [{"name": "ETCD_SNAPSHOT_COUNT", "value": "5000"}],
  "persistentVolumeClaimSpec": {"resources": {"requests": {"storage": "1Gi"}}}}})";

class Adopting : public testing::Test {
 protected:
  Adopting() { lay_out(); }

  // Three members on PVCs, of which the first leads. PDBs are off, so that decisions come at once.
  void lay_out() {
    observed = {.fresh = true, .name = "db", .namespace_name = "ns", .uid = "uid", .may_use_pdbs = false};
    spec = Json::parse(kSpec);
    edit("{}");
    for (const char* name : {"db-a", "db-b", "db-c"}) {
      observed.pods.push_back(pod_named(name));
      observed.pvcs.push_back({name, name, plan::Owner::Us, {}, "standard", 1 << 30, true});
    }
  }

  // `change` is a JSON patch.
  static plan::Pod pod_named(const std::string& name, const char* change = "[]") {
    std::string text = kPod;
    while (text.contains("NAME")) text.replace(text.find("NAME"), 4, name);
    return read_pod(Json::parse(text).patch(Json::parse(change))).seen_by("uid");
  }

  void edit(const std::string& patch) {
    spec.merge_patch(Json::parse(patch));
    observed.spec = api::read_cluster_spec(spec, observed.findings = {});
    ASSERT_THAT(observed.findings.errors, IsEmpty());
  }

  void answer() {
    std::vector<plan::EtcdMember> listed;
    listed.reserve(observed.pods.size());
    for (const plan::Pod& pod : observed.pods) listed.push_back({listed.size() + 1, pod.legacy->peer_url});
    for (std::size_t index = 0; index < listed.size(); ++index) {
      plan::Pod& pod = observed.pods[index];
      pod.etcd = {index + 1 == stranger ? 8U : 7U,
                  index + 1,
                  1,
                  true,
                  listed,
                  observed.state ? observed.state->cluster_minor : 0};
      pod.launcher_status = plan::stand_in_status(pod);
    }
  }

  // Tells whether the step only takes note of something.
  bool carry_out(const plan::Step& step) {
    if (const auto* save = std::get_if<plan::SaveState>(&step.action)) {
      observed.state = plan::decode_cluster_state(plan::encode(save->state)).value();
      EXPECT_TRUE(observed.state == save->state) << step.reason;
    } else if (const auto* mark = std::get_if<plan::MarkPod>(&step.action)) {
      std::ranges::find(observed.pods, mark->name, &plan::Pod::name)->metadata = mark->metadata;
    } else if (const auto* pvc = std::get_if<plan::UpdatePvc>(&step.action)) {
      const auto found = std::ranges::find(observed.pvcs, pvc->name, &plan::Pvc::name);
      found->metadata = pvc->metadata;
      found->owner = pvc->owned ? plan::Owner::Us : plan::Owner::Nobody;
    } else if (const auto* config = std::get_if<plan::SetLauncherConfig>(&step.action)) {
      std::ranges::find(observed.pods, config->name, &plan::Pod::name)->config = config->config;
    } else if (const auto* apply = std::get_if<plan::ApplyService>(&step.action)) {
      std::erase_if(observed.services, [&](const plan::Service& one) { return one.shape.name == apply->shape.name; });
      observed.services.push_back({apply->shape});
    } else {
      return false;
    }
    return true;
  }

  // Lets the planner go on until it rests or does something to a member, and returns those steps' reasons.
  std::vector<std::string> settle() {
    for (int round = 0; round < 10; ++round) {
      answer();
      last = plan::make_plan(observed, settings, Time(1000s));
      // These clusters have no v2 keys and no store.
      observed.recovery = {last.tasks.scope};
      for (const plan::AsyncTask& task : last.tasks.wanted)
        observed.recovery.outcomes.push_back({task, plan::TaskResult{}});
      std::vector<std::string> deeds;
      for (const auto* steps : {&last.resource_steps, &last.steps}) {
        for (const plan::Step& step : *steps)
          if (!carry_out(step)) deeds.push_back(step.reason);
      }
      if (!deeds.empty() || (last.resource_steps.empty() && last.steps.empty() && last.tasks.wanted.empty()))
        return deeds;
    }
    return {"it never rests"};
  }

  // Empty if the status has no such condition.
  [[nodiscard]] api::Condition condition(api::ConditionType type) const {
    const api::Condition* found = api::find_condition(last.status.conditions, type);
    return found != nullptr ? *found : api::Condition{};
  }
  [[nodiscard]] std::string held() const { return condition(api::ConditionType::EditsHeld).message; }

  void expect_rest() {
    EXPECT_THAT(settle(), IsEmpty());
    EXPECT_EQ(condition(api::ConditionType::Progressing).reason, api::Reason::Settled)
        << condition(api::ConditionType::Progressing).message;
    EXPECT_EQ(observed.state->members.size(), 3);
  }

  // The planner restarts or removes a member, or plans a replacement.
  void expect_change() {
    EXPECT_THAT(settle(), Not(IsEmpty()));
    EXPECT_THAT(held(), IsEmpty());
  }

  void run_command_in(const std::string& message) { observed.approval = message.substr(message.rfind('=') + 1); }

  Json spec;
  plan::Observed observed;
  plan::Settings settings;
  plan::Plan last;
  std::size_t stranger = 0;  // the member, from 1, that answers for another cluster
};

TEST_F(Adopting, WhatKubernetesAddsToAPodIsNoEdit) {
  EXPECT_EQ(plan::make_plan(observed, settings, {}).steps.at(0).reason,
            "adopting db-a, db-b, db-c from coreos/etcd-operator, on etcd 3.3.15 and with no restart");
  expect_rest();
  EXPECT_THAT(held(), IsEmpty());
  EXPECT_THAT(observed.pvcs, Each(testing::Field(&plan::Pvc::owner, plan::Owner::Nobody)));
}

TEST_F(Adopting, NeitherTheDefaultVersionNorAMirrorRestartsAMember) {
  edit(R"({"version": null})");
  settings.images.registry = "mirror.example.com";
  expect_rest();
  EXPECT_EQ(last.status.current_version, "3.3.15");
}

TEST_F(Adopting, ASpecThatHasLostItsPvcsMovesNoData) {
  edit(R"({"pod": {"persistentVolumeClaimSpec": null}})");
  expect_rest();
  run_command_in(held());
  expect_rest();
}

TEST_F(Adopting, EachIgnoredEditIsHeldUntilTheCommandIsRun) {
  const std::map<std::string, std::string> edits{
      {"size", R"({"size": 1})"},
      {"version", R"({"version": "3.4.23"})"},
      {"repository", R"({"repository": "example.com/etcd"})"},
      {"pod.labels", R"({"pod": {"labels": {"tier": "new"}}})"},
      {"pod.etcdEnv", R"({"pod": {"etcdEnv": null}})"},
      {"pod.resources", R"({"pod": {"resources": {"requests": {"cpu": "600m"}}}})"},
      {"pod.antiAffinity", R"({"pod": {"antiAffinity": true}})"},
      {"pod.nodeSelector", R"({"pod": {"nodeselector": {"pool": "etcd"}}})"},
      {"pod.ClusterDomain", R"({"pod": {"ClusterDomain": ".cluster.local"}})"},
      {"pod.priorityClassName", R"({"pod": {"priorityClassName": "high"}})"},
      {"pod.persistentVolumeClaimSpec", R"({"pod": {"persistentVolumeClaimSpec": {"storageClassName": "fast"}}})"}};
  for (const auto& [field, patch] : edits) {
    SCOPED_TRACE(field);
    lay_out();
    edit(patch);
    expect_rest();
    EXPECT_THAT(held(),
                AllOf(StartsWith("coreos/etcd-operator never applied spec." + field + " ("), Not(HasSubstr(", spec.")),
                      HasSubstr("kubectl -n ns annotate --overwrite etcdcluster db")));
    observed.approval = "adopt-of-another-day";
    expect_rest();
    run_command_in(held());
    expect_change();
  }
}

TEST_F(Adopting, AnIgnoredTlsKeyLeavesNewMembersInPlaintext) {
  edit(R"({"tls": {"static": {"member": {"peerSecret": "peer"}}}})");
  expect_rest();
  EXPECT_THAT(held(), HasSubstr("spec.TLS (running without it)"));
  edit(R"({"size": 4})");
  EXPECT_THAT(settle(), Contains(StartsWith("creating pod")));
  EXPECT_THAT(observed.state->members.back().peer_url, StartsWith("http://"));
}

TEST_F(Adopting, AServiceThatTheUserExposedStaysExposed) {
  observed.services.push_back({{.name = "db-client", .type = "LoadBalancer"}});
  expect_rest();
  EXPECT_THAT(held(), HasSubstr("spec.service.type"));
  edit(R"({"service": {"type": "LoadBalancer"}})");
  expect_rest();
  EXPECT_THAT(held(), IsEmpty());
  EXPECT_THAT(observed.services,
              Contains(testing::ResultOf([](const auto& one) { return one.shape.type; }, "LoadBalancer")));
}

TEST_F(Adopting, AnUpgradeMakesNewPodsAndLeavesAHeldEditHeld) {
  edit(R"({"pod": {"nodeSelector": {"pool": "etcd"}}})");
  expect_rest();
  edit(R"({"version": "3.4.23"})");
  EXPECT_THAT(settle(), Contains("restarting db-b in a pod with the new spec"));
  const plan::MemberSpec& spec = observed.state->member("db-b").spec;
  EXPECT_EQ(spec.version.text(), "3.4.23");
  EXPECT_THAT(observed.state->templates.at(spec.template_id).pod.json, Not(HasSubstr("pool")));
}

TEST_F(Adopting, AHalfDoneUpgradeStaysAsItIs) {
  for (const char* version : {R"({"version": "3.4.23"})", R"({"version": null})"}) {
    SCOPED_TRACE(version);
    lay_out();
    edit(version);
    observed.pods[2] = pod_named(
        "db-c", R"([{"op": "replace", "path": "/spec/containers/0/image", "value": "quay.io/coreos/etcd:v3.4.23"}])");
    expect_rest();
    EXPECT_THAT(held(), HasSubstr("spec.version"));
    EXPECT_EQ(last.status.current_version, "3.3.15");
  }
}

TEST_F(Adopting, ARestoredFirstMemberStaysOnEmptyDir) {
  observed.pods[0] = pod_named(
      "db-a", R"([{"op": "replace", "path": "/spec/volumes/0", "value": {"name": "etcd-data", "emptyDir": {}}}])");
  observed.pvcs.erase(observed.pvcs.begin());
  expect_rest();
  EXPECT_THAT(held(), HasSubstr("spec.pod.persistentVolumeClaimSpec (not on db-a)"));
}

TEST_F(Adopting, EditsAreStillHeldAfterTheStateIsLost) {
  edit(R"({"version": "3.4.23"})");
  expect_rest();
  const std::string before = held();
  observed.state.reset();
  expect_rest();
  EXPECT_EQ(held(), before);
}

TEST_F(Adopting, EditsAreStillHeldAfterARestore) {
  edit(R"({"tls": {"static": {"member": {"peerSecret": "peer"}}}})");
  expect_rest();
  observed.restore = {.id = "restore", .name = "restore", .restore_snapshot = {.sha256 = "snapshot"}};
  EXPECT_THAT(settle(), Contains(StartsWith("creating pod")));
  EXPECT_EQ(observed.state->epoch, 2);
  EXPECT_THAT(held(), HasSubstr("spec.TLS"));
}

TEST_F(Adopting, LonePvcsGetPodsThatCanReadThemOnceTheVersionIsKnown) {
  observed.pods.clear();
  edit(R"({"version": null})");
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_THAT(last.status.reason, HasSubstr("set spec.version"));
  edit(R"({"version": "3.3.15"})");
  EXPECT_THAT(settle(), ElementsAre("creating pod db-a on its PVC", "creating pod db-b on its PVC",
                                    "creating pod db-c on its PVC"));
  const auto& pod = std::get<plan::CreatePod>(last.resource_steps.back().action);
  EXPECT_TRUE(pod.config.inherited && !pod.config.start_token);
  const auto user_on = [&](const plan::Platform& platform) {
    return at(plan::pod_manifest({"db", "uid"}, platform, pod), {"spec", "securityContext"}).value("runAsUser", -1);
  };
  EXPECT_EQ(user_on({}), 0);
  EXPECT_EQ(user_on({.assigns_user_ids = true}), -1);
}

TEST_F(Adopting, PvcsWithNoOwnerAndNoPodAreUsedOnlyOnTheUsersWord) {
  observed.pods.clear();
  for (plan::Pvc& pvc : observed.pvcs) pvc.owner = plan::Owner::Nobody;
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_FALSE(observed.state);
  run_command_in(last.status.reason);
  EXPECT_THAT(settle(), Contains("creating pod db-a on its PVC"));
}

TEST_F(Adopting, NothingIsDeletedWhileThePodsAreOfTwoClusters) {
  stranger = 3;
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_THAT(condition(api::ConditionType::Progressing).message,
              HasSubstr("pod db-c is not of the same etcd cluster as db-a"));
}

TEST_F(Adopting, APodOfAnotherLayoutKeepsTheOperatorAway) {
  observed.pods[1] =
      pod_named("db-b", R"([{"op": "replace", "path": "/spec/containers/0/command/1", "value": "--data-dir=/d"}])");
  const plan::Plan plan = plan::make_plan(observed, settings, {});
  EXPECT_TRUE(plan.steps.empty() && plan.resource_steps.empty());
  EXPECT_THAT(plan.status.reason, HasSubstr("another operator made pod db-b"));
}

TEST_F(Adopting, TheStoredFormatsOpen) {
  const auto sample = [](const std::string& name) { return read_file("test/unit/plan/samples/" + name).value(); };
  edit(R"({"version": "3.4.23"})");
  expect_rest();
  const plan::Adoption fresh = *observed.state->adoption;
  observed.state = plan::decode_cluster_state(sample("state-adopted-v1.json")).value();
  observed.pods[0].metadata = plan::decode_member_metadata(sample("member-adopted-v1.json")).value();
  expect_rest();
  EXPECT_TRUE(observed.state->adoption == fresh);
  EXPECT_TRUE(observed.state->members[0].inherited && observed.pods[0].metadata->inherited);
}

}  // namespace
}  // namespace etcdop::controller
