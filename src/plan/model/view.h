#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "plan/model/action.h"
#include "plan/model/member_view.h"
#include "plan/model/settings.h"

namespace etcdop::plan {

// What the members should run next. On the way to a distant version that is the next minor.
struct Target {
  Template from;
  MemberSpec spec;
  api::Version final_version;
  std::optional<api::Version> held_step;  // the next minor, while it is being prepared for
};

// Where a cluster is in its life. plan.cpp gives each of these its rules.
struct Uninitialized {};  // it has no cluster state
// The initial members have not been seen to make a quorum.
struct Bootstrapping {};
// And a majority of them may be unable to.
struct BootstrapFailed {};
struct Running {};
// An incident is open. A leader election, or a restart of all members, is none.
struct QuorumLost {};
struct Hibernating {};  // every pod should be stopped
struct Paused {};
// The members of a standby have been told to stop, or to promote their data.
struct Promoting {
  bool is_overdue = false;  // they have had the time to start again
};
using Lifecycle =
    std::variant<Uninitialized, Bootstrapping, BootstrapFailed, Running, QuorumLost, Hibernating, Paused, Promoting>;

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

  Condition valid;
  std::optional<api::ClusterSpec> amended;  // the object's spec without the edits that are held, and with its storage
  const api::ClusterSpec& spec;             // the object's, or while that is invalid the last valid one
  Target target;
  Lifecycle lifecycle;

  template <typename... Cases>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<Cases>(lifecycle) || ...);
  }
  // Every member that the cluster admits has it.
  [[nodiscard]] bool cluster_has(api::Feature feature) const {
    return api::has(api::first_of(state->cluster_minor), feature);
  }
  // The initial members have been seen to make a quorum.
  [[nodiscard]] bool formed() const { return any(&MemberView::active); }
  [[nodiscard]] bool majority_lost() const;
  // It has been revived from copies of another cluster's volumes.
  [[nodiscard]] bool is_copy() const { return any(&MemberView::copied); }
  // Null unless it is one.
  [[nodiscard]] const Standby* standby() const {
    return state != nullptr && state->standby ? &*state->standby : nullptr;
  }
  // A promotion is under way, and every member that etcd lists runs on promoted data.
  [[nodiscard]] bool is_promoted() const;
  [[nodiscard]] const MemberView* member(const std::string& name) const;
  [[nodiscard]] const MemberView* joiner() const;
  // The furthest that a healthy member has reported, or 0.
  [[nodiscard]] std::int64_t revision() const;
  [[nodiscard]] bool lists(const std::string& name) const;
  // The pod to send a change to: the leader's, if it is healthy.
  [[nodiscard]] std::string via() const;
  // The same for adding or removing a member: all healthy ones but `leaving`.
  [[nodiscard]] AnyOf via_any(std::uint64_t leaving = 0) const;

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
    for (const MemberView& member : members)
      if (std::invoke(holds, member) && (best == nullptr || rank(member) < rank(*best))) best = &member;
    return best;
  }

 private:
  const api::ClusterSpec& choose_spec();
};

constexpr int quorum_of(int voters) { return voters / 2 + 1; }
// Members that are all up and could make a quorum have long since done so.
inline constexpr Duration kTimeToElect = 10s;

template <typename Object>
const Object* named(const std::vector<Object>& objects, const std::string& name) {
  const auto found = std::ranges::find(objects, name, &Object::name);
  return found == objects.end() ? nullptr : &*found;
}

// Turns an observation into the facts that rules go by. Only View's constructor calls these.
// Fills in the members, etcd's membership and the quorum.
void classify_members(View& view);
// What also depends on the spec in force and the target, and with it the lifecycle.
void classify_against_spec(View& view);

}  // namespace etcdop::plan
