#pragma once

#include "base/text.h"
#include "plan/model/names.h"
#include "plan/model/view.h"
#include "plan/plan.h"

namespace etcdop::plan {

// One observation of a cluster, and the words in which scenarios change it. Members go by their places: db-a is 0.
struct Rig {
  using State = protocol::LauncherStatus::State;
  enum class Volumes { EmptyDir, Pvcs };

  // Healthy members, of which the first leads. PDBs are off, so that decisions come at once.
  void run(const api::Version& version, int size = 3, Volumes volumes = Volumes::EmptyDir) {
    observed = {
        .fresh = true, .name = "db", .namespace_name = "ns", .uid = "uid", .spec = {.size = size, .version = version}};
    observed.may_use_pdbs = false;
    if (volumes == Volumes::Pvcs) observed.spec.pod.pvc = api::PvcPolicy{};
    ClusterState state = std::get<SaveState>(plan().steps.at(0).action).state;
    state.cluster_id = 7;
    std::vector<EtcdMember> listed;
    for (Member& member : state.members) {
      member.name = std::string("db-") + static_cast<char>('a' + listed.size());
      member.peer_url = peer_url_for(observed, member.name, {});
      member.membership = Member::Active{};
      member.id = listed.size() + 1;
      listed.push_back({member.id, member.peer_url});
    }
    for (const Member& member : state.members) {
      const std::string& image = member.spec.image;
      const MemberMetadata metadata{.token = state.token, .peer_url = member.peer_url, .spec = member.spec};
      observed.pods.push_back(
          {.name = member.name,
           .metadata = metadata,
           .command = {image, version},
           .has_pvc = volumes == Volumes::Pvcs,
           .node = "node" + std::to_string(member.id),
           .ip = "fd00::" + std::to_string(member.id),
           .ready = true,
           .launcher_status =
               protocol::LauncherStatus{.state = State::Running, .image = image, .version = version, .serving = true},
           .etcd = EtcdAnswer{7, member.id, 1, true, listed, version.minor}});
      observed.pods.back().launcher_status->steady = observed.pods.back().launcher_status->answering = true;
      if (volumes == Volumes::Pvcs) observed.pvcs.push_back({.name = member.name, .metadata = metadata, .bound = true});
    }
    observed.state = std::move(state);
  }

  Member& member(std::size_t place) { return observed.state->members.at(place); }
  Pod& pod(std::size_t place) { return *std::ranges::find(observed.pods, member(place).name, &Pod::name); }
  protocol::LauncherStatus& launcher(std::size_t place) { return *pod(place).launcher_status; }

  // Its etcd runs, but has no leader.
  void isolate(std::size_t place) {
    pod(place).ready = launcher(place).serving = pod(place).etcd->linearizable = false;
    pod(place).etcd->leader = 0;
  }
  void lose_quorum() {
    for (std::size_t place = 0; place < observed.state->members.size(); ++place) isolate(place);
  }
  // Nothing in its pod answers.
  void silence(std::size_t place) {
    pod(place).ready = false;
    pod(place).launcher_status.reset();
    pod(place).etcd.reset();
  }
  void stop_etcd(std::size_t place, State state = State::Crashing) {
    silence(place);
    pod(place).launcher_status = {
        .state = state, .image = pod(place).command.image, .version = pod(place).command.version};
  }
  void lose_pod(std::size_t place) {
    std::erase_if(observed.pods, [&](const Pod& one) { return one.name == member(place).name; });
  }
  // The last member becomes a new one that waits on an empty volume, and that etcd does not list.
  void make_last_a_joiner() {
    const std::size_t last = observed.state->members.size() - 1;
    member(last).membership = Member::Planned{};
    member(last).id = 0;
    stop_etcd(last, State::Empty);
    launcher(last).nonce = "nonce";
    for (Pod& one : observed.pods)
      if (one.etcd) one.etcd->members.pop_back();
  }
  void list(std::uint64_t id, const std::string& name, bool learner) {
    for (Pod& one : observed.pods)
      if (one.etcd) one.etcd->members.push_back({id, peer_url_for(observed, name, {}), learner});
  }
  Pdb& guard(int min_available) {
    observed.may_use_pdbs = observed.spec.quorum_guard = true;
    observed.pdbs = {{.name = "db", .min_available = min_available, .in_force = true}};
    return observed.pdbs[0];
  }
  void evict(std::size_t place) { guard(3).disrupted_pods = {member(place).name}; }

  [[nodiscard]] Plan plan() const { return make_plan(observed, settings, now); }
  [[nodiscard]] View view() const { return {observed, settings, now}; }

  // The first decision that does more than write the state.
  Plan decision() {
    for (int round = 0;; ++round) {
      invariant(round < 5, "the cluster state settles");
      Plan next = plan();
      const auto* save = next.steps.size() == 1 ? std::get_if<SaveState>(&next.steps[0].action) : nullptr;
      if (save == nullptr) return next;
      observed.state = save->state;
    }
  }

  api::Condition condition(Type type) { return *api::find_condition(decision().status.conditions, type); }

  Observed observed;
  Settings settings;
  Time now{1000s};
};

}  // namespace etcdop::plan
