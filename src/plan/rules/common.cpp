#include <array>

#include "api/releases.h"
#include "plan/names.h"
#include "plan/quorum.h"
#include "plan/rules/rules.h"
#include "plan/target.h"
#include "plan/tls.h"

namespace etcdop::plan {
namespace {

// Long enough for a restart, so that a passing absence is not taken for a fault of the old spec.
constexpr Duration kPatienceWithOutdated = 30s;
constexpr Duration kPatienceWithScheduler = 10s;
// About an hour. Leaving first may have failed for a passing reason, such as a drain.
constexpr int kJoinsBeforeLeavingFirstAgain = 9;
// From the scheduler's messages. It gives no code.
constexpr std::array<std::string_view, 4> kCrowdingWords{"anti-affinity", "Insufficient", "topology spread",
                                                         "Too many pods"};

}  // namespace

Step save(const View& view, Record record, std::string reason, std::vector<Event> events) {
  record.templates.try_emplace(view.target.revision.template_id, view.target.from);
  std::erase_if(record.templates, [&](const auto& entry) {
    return std::ranges::none_of(record.members,
                                [&](const Member& member) { return member.revision.template_id == entry.first; });
  });
  return {SaveRecord{std::move(record)}, std::move(reason), std::move(events)};
}

Decision remove_member(const View& view, const MemberView& member, const std::string& why, std::vector<Event> events) {
  const std::uint64_t id = member.listed->id;
  Step step{RemoveMember{view.via_any(id), id}, "removing member " + member.name + ": " + why, std::move(events)};
  // Removing the leader outright would stall writes for an election timeout.
  if (member.leader && api::has(member.pod->program.version, api::Feature::MoveLeader)) {
    const MemberView* next =
        view.first([&](const MemberView& other) { return other.dependable() && !other.leader; },
                   [&](const MemberView& other) { return change_for(view, other) != Change::None; });
    if (next != nullptr) {
      step = {MoveLeader{member.name, next->listed->id},
              "moving leadership to " + next->name + " before " + member.name + " leaves"};
    }
  }
  return when_removable(view, id, member.name, take(std::move(step)));
}

Record plan_epoch(const View& view, int epoch, std::string token, const std::optional<api::Seed>& seed) {
  const Target target = founding_target(view, seed ? seed->minor : 0);
  Record record{.owner_uid = view.observed.uid,
                .epoch = epoch,
                .token = std::move(token),
                .cluster_minor = target.revision.version.minor,
                .settled_version = target.revision.version,
                .templates = {{target.revision.template_id, target.from}},
                .spec = view.spec,
                .first_revision = seed ? seed->first_revision : 0,
                .seed = seed};
  if (view.record != nullptr) record.adoption = view.record->adoption;
  for (int i = 0; i < view.spec.size; ++i) {
    const std::string name = new_member_name(view.observed.name, view.observed.entropy + i);
    record.members.push_back({.name = name,
                              .peer_url = peer_url_for(view.observed, name, target.from),
                              .stage = Member::Stage::Founding,
                              .revision = target.revision,
                              .since = view.now});
  }
  return record;
}

Revision stand_in_revision(const View& view, const std::string& peer_url, const Revision& known, bool durable,
                           Record& record) {
  Template from = view.target.from;
  // Its peers go on dialling the address that it has, whatever the spec says by now.
  const bool https = peer_url.starts_with("https:");
  const Pod* pod = named(view.observed.pods, name_of_peer(peer_url));
  if (https && pod != nullptr && from.tls.secrets.peer_secret.empty()) from.tls.secrets = pod->secrets;
  from.tls.peer_https = https && !from.tls.secrets.peer_secret.empty();
  if (!durable) {
    from.pod.claim.reset();
  } else if (!from.pod.claim) {
    // The manifest has lost its claim spec, but the member's data is still on a claim.
    from.pod.claim = api::default_claim_policy();
  }
  Revision revision{from.id(), from.pod_id(), known.version, known.image};
  record.templates.try_emplace(revision.template_id, std::move(from));
  return revision;
}

void forget(const View& view, const MemberView& member, Record& record) {
  std::erase_if(record.members, [&](const Member& other) { return other.name == member.name; });
  if (member.stage != Member::Stage::Joining) return;
  record.next_join = view.now + backoff(++record.failed_joins, 1s, 5min);
  if (record.failed_joins >= kJoinsBeforeLeavingFirstAgain) record.left_first_for.clear();
}

bool given_up(const View& view, const MemberView& member) {
  if (!member.active() || member.healthy || !member.missing_since) return false;
  const Duration missing = view.now - *member.missing_since;
  if (change_for(view, member) == Change::Successor && missing >= kPatienceWithOutdated) return true;
  // A successor would fail just as this member does, and going back to the old spec will heal it.
  // A pod that has no node may be tied to a stranded volume, which only a successor can tell.
  const bool failing_on_target = member.revision.runs_as(view.target.revision) && !target_proven(view) &&
                                 member.pod != nullptr && !member.pod->unschedulable && !member.problem().empty();
  return missing > view.spec.replace_after && !failing_on_target;
}

bool lacks_room(const View& view, const MemberView& joiner) {
  if (joiner.may_have_run() || view.now - joiner.since < kPatienceWithScheduler) return false;
  if (joiner.pod == nullptr) return tls_obstacle(view, joiner.built_from->tls.secrets).empty();  // as under a quota
  return joiner.pod->unschedulable && std::ranges::any_of(kCrowdingWords, [&](std::string_view words) {
           return joiner.pod->problem.contains(words);
         });
}

bool may_vote_before_start(const View& view, const MemberView& joiner) {
  if (view.quorum || joiner.stage != Member::Stage::Joining) return false;
  if (view.membership != nullptr) return joiner.voter();
  // An etcd that is restarted without a quorum answers no client. If this guess is wrong, etcd refuses the join.
  return !view.cluster_has(api::Feature::Learners) && view.any([](const MemberView& member) {
    return member.active() && member.report() != nullptr && member.report()->steady && !member.report()->answering;
  });
}

bool hibernating(const View& view) {
  if (!view.spec.hibernate || !view.formed()) return false;
  // The pods of former members can be cleared away only while there is a quorum.
  const auto is_left_over = [&](const Pod& pod) {
    return pod.note && pod.note->token == view.record->token && !pod.terminating && view.member(pod.name) == nullptr;
  };
  if (view.quorum && std::ranges::any_of(view.observed.pods, is_left_over)) return false;
  // Data that lives only in a pod is moved first, and a join is finished or undone while that is still possible.
  return !view.any([&](const MemberView& member) {
    if (member.lost.empty() && member.active() && !member.durable()) return true;
    // Stopping its launcher would void its one grant, and it may be needed for a quorum.
    if (member.lost.empty() && !member.nonce.empty() && member.awaits_grant()) return true;
    const bool handed_back = member.report() != nullptr && member.report()->returned_nonce == member.nonce;
    if ((member.lost.empty() || handed_back) && member.pod != nullptr && may_vote_before_start(view, member))
      return true;
    return view.quorum && (!member.active() || !member.lost.empty() || must_move(view, member));
  });
}

std::optional<Decision> await_trial(const View& view) {
  const Revision& target = view.target.revision;
  const auto is_target = [&](const api::Program& program) {
    return program.image == target.image && program.version == target.version;
  };
  if (view.any([&](const MemberView& member) { return member.dependable() && is_target(member.pod->program); })) {
    return std::nullopt;
  }
  const auto& trial = view.observed.trial;
  const bool current = trial && is_target(trial->program);
  if (current && trial->passed) return std::nullopt;
  Decision decision = wait_for("image " + target.image + " to start in pod " + trial_pod_name(view.observed.name) +
                               (current && !trial->problem.empty() ? ": " + trial->problem : ""));
  decision.wants_trial = true;
  return decision;
}

}  // namespace etcdop::plan
