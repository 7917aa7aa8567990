#include "plan/rules/maintain.h"

#include "api/releases.h"
#include "plan/quorum.h"
#include "plan/target.h"

namespace etcdop::plan {
namespace {

const MemberView* with_id(const View& view, std::uint64_t id) {
  return view.find([&](const MemberView& member) { return member.id == id; });
}

Step save_log(const View& view, const Advice& advice, std::vector<Event> events = {}) {
  Record record = *view.record;
  record.maintenance = *advice.log;
  const bool alone = !advice.chore && advice.expel == 0;
  return save(view, std::move(record), alone ? advice.reason : "recording maintenance", std::move(events));
}

Decision expel(const View& view, const Advice& advice) {
  Decision decision = remove_member(view, *with_id(view, advice.expel), advice.reason, advice.events);
  if (advice.log && !decision.steps.empty()) decision.steps.insert(decision.steps.begin(), save_log(view, advice));
  return decision;
}

Decision carry_out(const View& view, const Advice& advice) {
  const MemberView& member = *with_id(view, advice.chore->member);
  Decision decision = take({Maintain{member.name, *advice.chore}, advice.reason, advice.events});
  if (advice.log)
    decision.steps.insert(advice.logs_afterwards() ? decision.steps.end() : decision.steps.begin(),
                          save_log(view, advice));
  if (!advice.is(Chore::Kind::Defragment)) return decision;
  if (view.any([](const MemberView& other) { return other.voter() && !other.dependable(); }))
    return wait_for("all members to be healthy before " + member.name + " is defragmented");
  // It is as absent as one that restarts, but the advice has its own words for an outage.
  decision = when_restartable(view, member, std::move(decision));
  if (!decision.steps.empty()) std::erase(decision.steps.back().events, outage_of(member));
  return decision;
}

}  // namespace

bool defragmenting(const View& view, const MemberView& member) {
  const bool alive = member.report() != nullptr ? member.reports(api::Report::State::Running)
                                                : member.pod != nullptr && member.pod->ready;
  return !member.healthy && alive && member.lost.empty() && view.record->maintenance.excuses(member.id, view.now);
}

Patient patient_of(const View& view) {
  Patient patient{
      .policy = view.spec.maintenance,
      .checkup = view.observed.checkup,
      .log = view.record->maintenance,
      .now = view.now,
      .quiet = view.count(&MemberView::active) == view.spec.size && !view.any([&](const MemberView& member) {
        return !member.dependable() || change_for(view, member) != Change::None;
      }),
      .may_replace = true};
  for (const MemberView& member : view.members) {
    if (!member.voter()) continue;
    patient.voters.push_back({member.name, member.id, member.healthy, member.leader,
                              member.healthy && api::has(member.pod->program.version, api::Feature::MoveLeader)});
  }
  return patient;
}

Decision maintain(const View& view) {
  if (!view.quorum || hibernating(view)) return {};
  const Advice advice = advise(patient_of(view));
  if (advice.expel != 0) return expel(view, advice);
  if (advice.chore) return carry_out(view, advice);
  if (advice.log) return take(save_log(view, advice, advice.events));
  return advice.waiting.empty() ? Decision{} : wait_for(advice.waiting);
}

}  // namespace etcdop::plan
