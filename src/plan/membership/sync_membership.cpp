// Membership is read back from etcd and never assumed, so a call that timed out needs no handling of its own.

#include "plan/membership/membership.h"
#include "plan/model/names.h"
#include "plan/model/target.h"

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

// Where only PVCs were left to adopt, the spec alone said which etcd wrote them, so an edit corrects that.
bool runs_too_old_an_etcd(const MemberView& member) {
  return member.inherited && member.is(Process::Crashing) && member.problem().contains("downgrade");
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
    if (seen->active() && seen->change == Change::None && !is_spared(*view.state, member))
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
  if (!view.formed() && !view.confirmed) return {};
  ClusterState state = *view.state;
  std::vector<Event> events;
  if (view.formed() && state.spec.source != view.spec.source) {
    state.spec = view.spec;
    state.failed_joins = 0;
    state.next_join = {};
  }
  if (state.cluster_id == 0 && view.spec.version && view.any(runs_too_old_an_etcd)) {
    state.settled_version = *view.spec.version;
    state.cluster_minor = view.spec.version->minor;
  }
  if (view.confirmed) follow_membership(view, state, events);
  follow_members(view, state);
  if (state == *view.state) return {};
  return take(save(view, std::move(state), "recording the state of the cluster", std::move(events)));
}

}  // namespace etcdop::plan
