// Membership is read back from etcd and never assumed, so a call that timed out needs no handling of its own.

#include "plan/lifecycle/evidence.h"
#include "plan/membership/membership.h"
#include "plan/model/names.h"
#include "plan/model/target.h"
#include "plan/model/versions.h"

namespace etcdop::plan {
namespace {

// Its start token went with a lost state. No launcher has this nonce.
const Member::Membership kUnknownLearner = Member::StartAuthorized{Member::Entry::Join, "unknown"};

void follow_listed(const MemberView& seen, ClusterState& state, std::vector<Event>& events) {
  Member& member = state.member(seen.name);
  member.id = seen.listed->id;
  const bool has_joined = seen.joining() && seen.healthy && (seen.pod->ready || seen.held());
  if (has_joined) {
    state.failed_joins = 0;
    state.next_join = {};
    state.join_problem.reset();
    if (seen.spec.template_id == state.left_first_for) state.left_first_for.clear();
  }
  if (has_joined || seen.initial()) {
    member.membership = Member::Active{member.nonce()};
    events.push_back({"New Member Added", "New member " + seen.name + " added to cluster"});
  } else if (seen.active() && seen.listed->learner) {
    member.membership = kUnknownLearner;
  }
  if (member.active() && seen.healthy) member.revoke();
}

// etcd lists a member that the state lacks, as after the state was lost or rolled back.
void take_in(const View& view, const EtcdMember& listed, ClusterState& state) {
  const std::string name = name_of_peer(listed.peer_url);
  const Pod* pod = named(view.observed.pods, name);
  const Pvc* pvc = named(view.observed.pvcs, name);
  const MemberMetadata* metadata = pod != nullptr && pod->metadata   ? &*pod->metadata
                                   : pvc != nullptr && pvc->metadata ? &*pvc->metadata
                                                                     : nullptr;
  if (metadata == nullptr || metadata->token != state.token) return;
  MemberSpec spec =
      pod != nullptr ? MemberSpec{.version = pod->command.version, .image = pod->command.image} : metadata->spec;
  state.members.push_back(
      {.name = name,
       .peer_url = listed.peer_url,
       .membership = listed.learner ? kUnknownLearner : Member::Active{},
       .id = listed.id,
       .spec = stand_in_spec(view, listed.peer_url, spec, pod != nullptr ? pod->has_pvc : true, state),
       .since = view.now,
       .inherited = metadata->inherited});
}

void follow_membership(const View& view, ClusterState& state, std::vector<Event>& events) {
  state.cluster_id = view.membership->cluster_id;
  for (const MemberView& member : view.members) {
    if (member.healthy) state.cluster_minor = std::max(state.cluster_minor, member.pod->etcd->cluster_minor);
    if (member.listed != nullptr) {
      follow_listed(member, state, events);
    } else if (!member.joining() || member.id != 0) {
      forget(view, member, state);
      events.push_back({"Member Removed", "Existing member " + member.name + " removed from the cluster"});
    }
  }
  for (const EtcdMember& listed : view.membership->members)
    if (view.member(name_of_peer(listed.peer_url)) == nullptr) take_in(view, listed, state);
  // An initial member that has yet to use its start token still needs these.
  const auto holds_start_token = [](const Member& member) { return member.active() && !member.nonce().empty(); };
  if (std::ranges::none_of(state.members, holds_start_token)) {
    state.initial_cluster.clear();
    state.restore_snapshot.reset();
  }
}

// A launcher whose etcd does not start says which cluster version its data has. The state may be behind, if etcd
// raised that version unseen. And where only PVCs were left to adopt, the spec alone said which etcd wrote them.
void correct_version(const View& view, ClusterState& state) {
  const auto minor_of = [](const MemberView& member) {
    return member.is(Process::Crashing) || member.is(Process::Blocked) ? member.launcher_status()->data_minor : 0;
  };
  const int minor = minor_of(std::ranges::max(view.members, {}, minor_of));
  // Data that is too old may be of a member that was removed long ago.
  const int refusing = view.count([&](const MemberView& one) { return one.is(Process::Blocked) && minor_of(one); });
  const bool is_guess = state.cluster_id == 0;
  if (minor == state.cluster_minor || (minor < state.cluster_minor && (!is_guess || refusing < quorum_of(view.voters))))
    return;
  state.cluster_minor = minor;
  if (is_guess) state.settled_version = version_for_data(view, minor);
}

// It was revived from a pod that holds nothing, so it may never have joined. If it has, etcd's list will say so.
bool is_blank(const MemberView& member) {
  return member.active() && member.id == 0 && !member.durable() && member.is(Process::Empty) &&
         !member.pod->config.start_token && !member.voter() && !member.named_as_voter;
}

// A member that knows of its own removal needs no quorum to confirm it. It stays while it may have the last copy.
void forget_removed(const View& view, ClusterState& state) {
  if (!view.any([](const MemberView& member) { return member.active() && member.survivor() && !member.was_removed(); }))
    return;
  for (const MemberView& member : view.members)
    if (member.was_removed() || is_blank(member)) forget(view, member, state);
}

// The state has been rolled back, and the quorum needs a voter that it lacks. Nothing else would give that a pod.
void take_in_absent_voters(const View& view, ClusterState& state) {
  if (!view.any(
          [&](const MemberView& one) { return one.isolated_since && view.now - *one.isolated_since >= kTimeToElect; }))
    return;
  for (const Pvc& pvc : view.observed.pvcs) {
    const bool is_idle = pvc.metadata && pvc.metadata->may_have_run && !pvc.terminating &&
                         view.member(pvc.name) == nullptr && named(view.observed.pods, pvc.name) == nullptr;
    if (is_idle && is_voter_by_all_accounts(view, pvc.name)) take_in(view, {.peer_url = pvc.metadata->peer_url}, state);
  }
}

bool is_missing(const MemberView& member) {
  // One that only the operator cannot talk to, for want of a login or a certificate, is not missing.
  if (member.active())
    return !member.healthy && !(member.serving() && (member.pod->ready || member.launcher_status()->defragmenting));
  return !member.awaits_start_token() && !member.runs_etcd();
}

void follow_members(const View& view, ClusterState& state) {
  for (Member& member : state.members) {
    const MemberView* seen = view.member(member.name);
    if (seen == nullptr) continue;
    // After an outage the first two of three to return must not give up on the third at once.
    if (!view.quorum || !is_missing(*seen) || seen->defragmenting)
      member.missing_since.reset();
    else if (!member.missing_since)
      member.missing_since = view.now;
    const bool isolated = !view.quorum && seen->is(Process::Isolated) && seen->steady();
    member.isolated_since = isolated ? std::optional(member.isolated_since.value_or(view.now)) : std::nullopt;
    if (seen->active() && seen->change == Change::None && !seen->terminating() && !is_spared(*view.state, member))
      member.spec = view.target.spec;
  }
  const api::Version& version = view.members.front().spec.version;
  const auto unsettled = [&](const MemberView& member) {
    return member.active() && (!member.dependable() || member.pod->command.version != version);
  };
  if (view.quorum && !view.any(unsettled)) state.settled_version = version;
}

}  // namespace

Decision sync_membership(const View& view) {
  ClusterState state = *view.state;
  std::vector<Event> events;
  if (view.formed() && state.spec.source != view.spec.source) {
    state.spec = view.spec;
    state.failed_joins = 0;
    state.next_join = {};
    state.join_problem.reset();
  }
  correct_version(view, state);
  if (view.confirmed) {
    follow_membership(view, state, events);
  } else {
    forget_removed(view, state);
    take_in_absent_voters(view, state);
  }
  follow_members(view, state);
  if (state == *view.state) return {};
  return take(save(view, std::move(state), "recording the state of the cluster", std::move(events)));
}

}  // namespace etcdop::plan
