// Membership is read back from etcd and never assumed, so a call that timed out needs no handling of its own.

#include "plan/adoption/edits.h"
#include "plan/names.h"
#include "plan/rules/maintain.h"
#include "plan/rules/rules.h"
#include "plan/target.h"

namespace etcdop::plan {
namespace {

using Stage = Member::Stage;

// Stands for a grant that a lost record held. No launcher has it.
constexpr char kUnknownNonce[] = "unknown";

void follow_listed(const MemberView& seen, Record& record, std::vector<Event>& events) {
  Member& member = record.member(seen.name);
  member.id = seen.listed->id;
  const bool has_joined = seen.stage == Stage::Joining && seen.healthy && (seen.pod->ready || seen.held());
  if (has_joined) {
    record.failed_joins = 0;
    record.next_join = {};
    if (seen.revision.template_id == record.left_first_for) record.left_first_for.clear();
  }
  if (has_joined || seen.stage == Stage::Founding) {
    member.stage = Stage::Active;
    events.push_back({"New Member Added", "New member " + seen.name + " added to cluster"});
  } else if (seen.active() && seen.listed->learner) {
    member.stage = Stage::Joining;
    member.nonce = kUnknownNonce;
  }
  if (member.stage == Stage::Active && seen.healthy) member.nonce.clear();
}

// etcd lists a member that the record lacks, as after the record was lost or rolled back.
void take_in(const View& view, const EtcdMember& listed, Record& record) {
  const std::string name = name_of_peer(listed.peer_url);
  const Pod* pod = named(view.observed.pods, name);
  const Claim* claim = named(view.observed.claims, name);
  const Note* note = pod != nullptr && pod->note       ? &*pod->note
                     : claim != nullptr && claim->note ? &*claim->note
                                                       : nullptr;
  if (note == nullptr || note->token != record.token) return;
  Revision revision =
      pod != nullptr ? Revision{.version = pod->program.version, .image = pod->program.image} : note->revision;
  record.members.push_back(
      {.name = name,
       .peer_url = listed.peer_url,
       .stage = listed.learner ? Stage::Joining : Stage::Active,
       .id = listed.id,
       .revision = stand_in_revision(view, listed.peer_url, revision, pod != nullptr ? pod->has_claim : true, record),
       .nonce = listed.learner ? kUnknownNonce : "",
       .since = view.now,
       .inherited = note->inherited});
}

void follow_membership(const View& view, Record& record, std::vector<Event>& events) {
  record.cluster_id = view.membership->cluster_id;
  for (const MemberView& member : view.members) {
    if (member.healthy) record.cluster_minor = std::max(record.cluster_minor, member.pod->etcd->cluster_minor);
    if (member.listed != nullptr) {
      follow_listed(member, record, events);
    } else if (member.stage != Stage::Joining || member.id != 0) {
      forget(view, member, record);
      events.push_back({"Member Removed", "Existing member " + member.name + " removed from the cluster"});
    }
  }
  for (const EtcdMember& listed : view.membership->members) {
    if (view.member(name_of_peer(listed.peer_url)) == nullptr) take_in(view, listed, record);
  }
  // A founder that has yet to use its grant still needs these.
  const auto holds_grant = [](const Member& member) { return member.stage == Stage::Active && !member.nonce.empty(); };
  if (std::ranges::none_of(record.members, holds_grant)) {
    record.founders.clear();
    record.seed.reset();
  }
}

bool is_missing(const MemberView& member) {
  // One that only the operator cannot talk to, for want of a login or a certificate, is not missing.
  if (member.active())
    return !member.healthy && !(member.serving() && (member.pod->ready || member.report()->defragmenting));
  return !member.awaits_grant() && !member.reports(api::Report::State::Running);
}

void follow_members(const View& view, Record& record) {
  for (Member& member : record.members) {
    const MemberView* seen = view.member(member.name);
    if (seen == nullptr) continue;
    // After an outage the first two of three to return must not give up on the third at once.
    if (!view.quorum || !is_missing(*seen) || defragmenting(view, *seen)) {
      member.missing_since.reset();
    } else if (!member.missing_since) {
      member.missing_since = view.now;
    }
    if (seen->active() && change_for(view, *seen) == Change::None && !is_spared(view, member))
      member.revision = view.target.revision;
  }
  const api::Version& version = view.members.front().revision.version;
  const auto unsettled = [&](const MemberView& member) {
    return member.active() && (!member.dependable() || member.pod->program.version != version);
  };
  if (view.quorum && !view.any(unsettled)) record.settled_version = version;
}

}  // namespace

Decision remember(const View& view) {
  if (!view.formed() && !view.confirmed) return {};
  Record record = *view.record;
  std::vector<Event> events;
  if (view.formed() && record.spec.source != view.spec.source) {
    record.spec = view.spec;
    record.failed_joins = 0;
    record.next_join = {};
  }
  if (view.confirmed) follow_membership(view, record, events);
  follow_members(view, record);
  if (record == *view.record) return {};
  return take(save(view, std::move(record), "recording the state of the cluster", std::move(events)));
}

}  // namespace etcdop::plan
