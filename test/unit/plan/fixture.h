#pragma once

#include <gtest/gtest.h>

#include "plan/plan.h"

namespace etcdop::plan {

// Three healthy members on emptyDir, of which the first leads. Budgets are off, so that decisions come at once.
class Rules : public testing::Test {
 protected:
  void run(const api::Version& version) {
    observed = {
        .fresh = true, .name = "db", .namespace_name = "ns", .uid = "uid", .spec = {.size = 3, .version = version}};
    observed.may_use_budgets = false;
    Record record = std::get<SaveRecord>(plan().steps.at(0).action).record;
    record.cluster_id = 7;
    std::vector<EtcdMember> listed;
    for (Member& member : record.members) {
      member.stage = Member::Stage::Active;
      member.id = listed.size() + 1;
      listed.push_back({member.id, member.peer_url});
    }
    for (const Member& member : record.members) {
      const std::string& image = member.revision.image;
      observed.pods.push_back(
          {.name = member.name,
           .note = Note{.token = record.token, .peer_url = member.peer_url, .revision = member.revision},
           .program = {image, version},
           .node = "node" + std::to_string(member.id),
           .ip = "fd00::" + std::to_string(member.id),
           .ready = true,
           .report =
               api::Report{.state = api::Report::State::Running, .image = image, .version = version, .serving = true},
           .etcd = EtcdAnswer{7, member.id, 1, true, listed}});
    }
    observed.record = std::move(record);
  }

  [[nodiscard]] Plan plan() const { return make_plan(observed, settings, now); }

  // The first decision that does more than write the record.
  Plan decision() {
    for (int pass = 0; pass < 5; ++pass) {
      Plan next = plan();
      const auto* save = next.steps.size() == 1 ? std::get_if<SaveRecord>(&next.steps[0].action) : nullptr;
      if (save == nullptr) return next;
      observed.record = save->record;
    }
    ADD_FAILURE() << "the record never settles";
    return {};
  }

  api::Condition condition(std::string_view type) { return *api::find_condition(decision().status.conditions, type); }

  Observed observed;
  Settings settings;
  Time now{1000s};
};

}  // namespace etcdop::plan
