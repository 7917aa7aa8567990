#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace etcdop::plan {

// A recorded member, with all that was seen of it.
struct MemberView : Member {
  const Template* built_from = nullptr;
  const Pod* pod = nullptr;
  const Pvc* pvc = nullptr;
  const EtcdMember* listed = nullptr;  // in etcd's membership

  bool healthy = false;  // a voter, through which a read just reached the quorum
  bool leader = false;
  bool being_evicted = false;
  std::string lost;  // the evidence that its data is gone, if there is any

  [[nodiscard]] bool durable() const { return built_from->pod.pvc.has_value(); }
  [[nodiscard]] bool active() const { return stage == Stage::Active; }
  [[nodiscard]] bool voter() const { return listed != nullptr && !listed->learner; }
  // Also true by the cluster state, for when etcd's membership cannot be read.
  [[nodiscard]] bool may_vote() const { return voter() || stage != Stage::Joining; }
  [[nodiscard]] const api::LauncherStatus* launcher_status() const {
    return pod != nullptr && pod->launcher_status ? &*pod->launcher_status : nullptr;
  }
  [[nodiscard]] bool reports(api::LauncherStatus::State state) const {
    return launcher_status() != nullptr && launcher_status()->state == state;
  }
  // By its launcher's word, which holds also when the operator cannot reach etcd itself.
  [[nodiscard]] bool serving() const { return launcher_status() != nullptr && launcher_status()->serving; }
  // Its launcher is up on an empty volume, and asks for a start token.
  [[nodiscard]] bool awaits_start_token() const;
  // It has been given that token, and may start at any moment.
  [[nodiscard]] bool has_start_token() const { return awaits_start_token() && nonce == launcher_status()->nonce; }
  // It has never run, and its pod must be made again before it does.
  [[nodiscard]] bool needs_other_pod() const;
  // It has been told to restart, and may do so at any moment.
  [[nodiscard]] bool restart_pending() const;
  // Its pod has been deleted, but serves on until its data has been moved.
  [[nodiscard]] bool held() const { return healthy && pod->terminating && pod->config.hold; }
  // Healthy, and nothing is known that would change that.
  [[nodiscard]] bool dependable() const;
  // Why its etcd does not run, if that is known.
  [[nodiscard]] std::string problem() const;
};

// What the members should run next. On the way to a distant version that is the next minor.
struct Target {
  Template from;
  MemberSpec spec;
  api::Version final_version;
  std::optional<api::Version> held_step;  // the next minor, while it is being prepared for
};

// An observation joined with the state: the facts that the rules share.
struct View {
  View(const Observed& observed, const Settings& settings, Time now);
  View(const View&) = delete;
  View& operator=(const View&) = delete;

  const Observed& observed;
  const Settings& settings;
  Time now;  // to the second, as the state stores it
  const ClusterState* state = nullptr;

  std::vector<MemberView> members;
  const EtcdAnswer* membership = nullptr;
  bool confirmed = false;  // the membership was read through the quorum, so it is current
  int voters = 0;
  bool quorum = false;  // a majority of the voters is healthy

  api::Condition valid;
  std::optional<api::ClusterSpec> without_held_edits;
  const api::ClusterSpec& spec;  // the object's, or while that is invalid the last valid one
  Target target;

  [[nodiscard]] bool has(Safeguard safeguard) const { return settings.switched_off != safeguard; }
  // Every member that the cluster admits has it.
  [[nodiscard]] bool cluster_has(api::Feature feature) const {
    return api::has(api::first_of(state->cluster_minor), feature);
  }
  // The initial members have been seen to make a quorum.
  [[nodiscard]] bool formed() const { return state != nullptr && any(&MemberView::active); }
  [[nodiscard]] const MemberView* member(const std::string& name) const;
  [[nodiscard]] const MemberView* joiner() const;
  [[nodiscard]] bool lists(const std::string& name) const;
  // The pod to send a change to: the leader's, if it is healthy.
  [[nodiscard]] std::string via() const;
  // The same for adding or removing a member: any healthy one but `leaving`, by chance. etcd refuses these while the
  // member that is asked reports a peer as disconnected. After a peer's address changes, it can wrongly do so for good.
  [[nodiscard]] std::string via_any(std::uint64_t leaving = 0) const;

  template <typename Predicate>
  [[nodiscard]] int count(Predicate holds) const {
    return static_cast<int>(std::ranges::count_if(members, holds));
  }
  template <typename Predicate>
  [[nodiscard]] bool any(Predicate holds) const {
    return std::ranges::any_of(members, holds);
  }
  template <typename Predicate>
  [[nodiscard]] const MemberView* find(Predicate holds) const {
    const auto found = std::ranges::find_if(members, holds);
    return found == members.end() ? nullptr : &*found;
  }
  // Of the members for which `holds`, the one with the least `rank`.
  template <typename Predicate, typename Rank>
  [[nodiscard]] const MemberView* first(Predicate holds, Rank rank) const {
    const MemberView* best = nullptr;
    for (const MemberView& member : members) {
      if (std::invoke(holds, member) && (best == nullptr || rank(member) < rank(*best))) best = &member;
    }
    return best;
  }

 private:
  void join_members();
  const api::ClusterSpec& choose_spec();
};

constexpr int quorum_of(int voters) { return voters / 2 + 1; }

template <typename Object>
const Object* named(const std::vector<Object>& objects, const std::string& name) {
  const auto found = std::ranges::find(objects, name, &Object::name);
  return found == objects.end() ? nullptr : &*found;
}

}  // namespace etcdop::plan
