#include "plan/standby_status.h"

#include "plan/lifecycle/standby.h"

namespace etcdop::plan {
namespace {

// It outlasts the restart of a member on either side.
constexpr std::chrono::seconds kMostLag = 10s;
// A standby that had nothing to apply at a look as recent as this has no lag.
constexpr Duration kIdleLookLasts = 3s;

std::optional<std::chrono::seconds> lag_in(const MirrorReport& report) {
  if (!report.state.caught_up) return std::nullopt;
  const Duration lag = std::max<Duration>(report.time - *report.state.caught_up, 0s);
  return report.state.idle && !report.problem && lag < kIdleLookLasts ? 0s
                                                                      : std::chrono::ceil<std::chrono::seconds>(lag);
}

Condition following(const View& view, const Decision& decision) {
  const auto because = [](Reason reason, std::string message) {
    return Condition{Type::Following, false, reason, std::move(message)};
  };
  const Standby* standby = view.standby();
  if (standby != nullptr && (!view.spec.standby || standby->following() == nullptr))
    return because(Reason::Promoting, "");
  if (standby == nullptr || !view.formed()) return because(Reason::Seeding, decision.waiting);
  if (view.is<Paused>()) return because(Reason::Paused, "spec.paused is true");
  if (view.is<Hibernating>()) return because(Reason::Hibernated, "spec.hibernate is true");
  if (!standby->following()->divergence.empty()) return because(Reason::NotFollowing, standby->following()->divergence);
  if (view.is<QuorumLost>()) return because(Reason::NoQuorum, "");
  const MirrorReport* report = mirror_report(view);
  if (report == nullptr) return {Type::Following, false, Reason::NotChecked, "", /*unknown=*/true};
  const bool is_current = lag_in(*report).value_or(kMostLag) < kMostLag;
  if (report->problem && (!is_current || report->problem->code == Code::Expired))
    return because(Reason::NotFollowing, standby->source.name() + ": " + report->problem->message);
  if (!report->state.doubt.empty()) return because(Reason::Ambiguous, report->state.doubt);
  if (!report->state.caught_up)
    return {Type::Following, false, Reason::NotChecked, "it is catching up", /*unknown=*/true};
  if (!is_current)
    return because(Reason::Behind,
                   "it is more than " + format_duration(kMostLag) + " behind " + standby->source.name());
  return {Type::Following, true, Reason::Current, ""};
}

}  // namespace

void describe_standby(const View& view, const Decision& decision, api::ClusterStatus& status) {
  const Standby* standby = view.standby();
  if (standby == nullptr && !view.spec.standby) return;
  status.conditions.push_back(following(view, decision));
  if (standby == nullptr) return;
  status.standby = {standby->source.name(), standby->source_id};
  const MirrorReport* report = mirror_report(view);
  // The members are asked at each reconcile, and the worker's word changes less often.
  if (view.quorum && standby->following() != nullptr)
    status.standby->revision =
        report != nullptr && report->state.revision != 0 ? report->state.revision : view.revision();
  if (report == nullptr) return;
  if (const auto lag = lag_in(*report)) status.standby->lag_seconds = lag->count();
  status.standby->last_change = report->state.changed;
}

}  // namespace etcdop::plan
