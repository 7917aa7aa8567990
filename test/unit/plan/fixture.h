#pragma once

#include <gtest/gtest.h>

#include "plan/plan.h"

namespace etcdop::plan {

// Three healthy members on emptyDir, of which the first leads. PDBs are off, so that decisions come at once.
class Rules : public testing::Test {
 protected:
  void run(const api::Version& version) {
    observed = {
        .fresh = true, .name = "db", .namespace_name = "ns", .uid = "uid", .spec = {.size = 3, .version = version}};
    observed.may_use_pdbs = false;
    ClusterState state = std::get<SaveState>(plan().steps.at(0).action).state;
    state.cluster_id = 7;
    std::vector<EtcdMember> listed;
    for (Member& member : state.members) {
      member.stage = Member::Stage::Active;
      member.id = listed.size() + 1;
      listed.push_back({member.id, member.peer_url});
    }
    for (const Member& member : state.members) {
      const std::string& image = member.spec.image;
      observed.pods.push_back(
          {.name = member.name,
           .metadata = MemberMetadata{.token = state.token, .peer_url = member.peer_url, .spec = member.spec},
           .command = {image, version},
           .node = "node" + std::to_string(member.id),
           .ip = "fd00::" + std::to_string(member.id),
           .ready = true,
           .launcher_status =
               api::LauncherStatus{
                   .state = api::LauncherStatus::State::Running, .image = image, .version = version, .serving = true},
           .etcd = EtcdAnswer{7, member.id, 1, true, listed}});
    }
    observed.state = std::move(state);
  }

  [[nodiscard]] Plan plan() const { return make_plan(observed, settings, now); }

  // The first decision that does more than write the state.
  Plan decision() {
    for (int round = 0; round < 5; ++round) {
      Plan next = plan();
      const auto* save = next.steps.size() == 1 ? std::get_if<SaveState>(&next.steps[0].action) : nullptr;
      if (save == nullptr) return next;
      observed.state = save->state;
    }
    ADD_FAILURE() << "the cluster state never settles";
    return {};
  }

  api::Condition condition(std::string_view type) { return *api::find_condition(decision().status.conditions, type); }

  Observed observed;
  Settings settings;
  Time now{1000s};
};

}  // namespace etcdop::plan
