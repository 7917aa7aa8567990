// The founders start together from one list, which is the fastest way to a quorum.

#include "base/text.h"
#include "plan/rules/rules.h"
#include "plan/tls.h"

namespace etcdop::plan {
namespace {

// After this, founders that cannot be scheduled or started no longer hold up the others.
constexpr Duration kPatienceWithFounders = 60s;

bool ready_to_found(const View& view, const MemberView& member) {
  if (!member.awaits_grant() || !view.record->seed) return member.awaits_grant();
  // What it has unpacked for an earlier list of founders is of no use.
  const bool current = std::ssize(split(member.pod->orders.seed_cluster, ',')) == std::ssize(view.members) &&
                       member.report()->orders_hash == member.pod->orders_hash;
  return current && member.report()->seed_sha256 == view.record->seed->sha256;
}

bool handed_back(const MemberView& member) {
  return !member.nonce.empty() && member.reports(api::Report::State::Empty) &&
         member.report()->returned_nonce == member.nonce;
}

bool planned_for_another_spec(const View& view) {
  return view.record->spec.size != view.spec.size ||
         view.any([&](const Member& member) { return member.revision != view.target.revision; });
}

Decision plan_again(const View& view, const std::string& why) {
  Record record = plan_epoch(view, view.record->epoch, view.record->token, view.record->seed);
  record.restores = view.record->restores;
  record.last_recovery = view.record->last_recovery;
  record.origin = view.record->origin;
  return take(save(view, std::move(record), "planning the founders again " + why));
}

Decision grant(const View& view) {
  Record record = *view.record;
  std::vector<std::string> founders;
  for (const MemberView& member : view.members) {
    if (member.nonce.empty()) record.member(member.name).nonce = member.report()->nonce;
    founders.push_back(member.name + "=" + member.peer_url);
  }
  record.founders = etcdop::join(founders, ",");
  return take(save(view, std::move(record), "granting the founders their start"));
}

// The rest then unpack their snapshot again, since that is done for one list of founders.
bool can_go_without_stragglers(const View& view) {
  if (!view.record->founders.empty() || !view.any(&MemberView::awaits_grant) ||
      view.count(&MemberView::awaits_grant) == std::ssize(view.members))
    return false;
  // A recovery that is short of nodes is still better than none. Foreign data is for the user to look at.
  return !view.any([&](const MemberView& member) {
    const bool overdue =
        view.now - member.since >= kPatienceWithFounders || (view.record->origin && lacks_room(view, member));
    return !member.awaits_grant() && (!overdue || !member.lost.empty());
  });
}

Decision go_without_stragglers(const View& view) {
  Record record = *view.record;
  std::erase_if(record.members, [&](const Member& member) { return !view.member(member.name)->awaits_grant(); });
  return take(save(view, std::move(record), "founding the cluster without the members that cannot start"));
}

}  // namespace

Decision found(const View& view) {
  if (view.formed() || view.confirmed || view.record->incident) return {};
  if (const MemberView* member = view.find(handed_back)) {
    Record record = *view.record;
    record.member(member->name).nonce.clear();
    return take(save(view, std::move(record), member->name + " did not start: " + member->problem()));
  }
  // Fewer than a majority cannot have taken a write.
  const bool may_have_formed = view.count(&Member::may_have_run) >= quorum_of(static_cast<int>(view.members.size()));
  if (planned_for_another_spec(view)) {
    if (!may_have_formed) return plan_again(view, "for the edited spec");
    // If all of them fail to start they hand their grants back, and then the edit can take effect.
    if (!view.any([](const MemberView& member) { return member.report() != nullptr && member.report()->steady; })) {
      return wait_for("the founders to start or fail");
    }
  }
  const MemberView* straggler =
      view.find([&](const MemberView& member) { return member.nonce.empty() && !ready_to_found(view, member); });
  if (straggler == nullptr) {
    if (const MemberView* behind = view.record->founders.empty() ? behind_on_tls(view) : nullptr) {
      return wait_for(behind->name + " to take up new certificates");
    }
    return view.any([](const Member& member) { return member.nonce.empty(); })
               ? grant(view)
               : wait_for("the founders to elect a leader");
  }
  if (can_go_without_stragglers(view)) return go_without_stragglers(view);
  const auto may_be_stranded = [&](const MemberView& member) {
    return member.pod != nullptr && member.pod->unschedulable && member.claim != nullptr && member.claim->bound &&
           view.now - member.since > std::max(view.spec.replace_after, kPatienceWithFounders);
  };
  if (!may_have_formed && view.any(may_be_stranded)) return plan_again(view, "on new volumes");
  if (const std::string obstacle = tls_obstacle(view, view.target.from.tls.secrets); !obstacle.empty())
    return wait_for(obstacle);
  const std::string problem = straggler->problem();
  return wait_for(straggler->name + (straggler->awaits_grant() ? " to receive the snapshot" : " to start") +
                  (problem.empty() ? "" : ": " + problem));
}

}  // namespace etcdop::plan
