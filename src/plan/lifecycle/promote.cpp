// A promotion gives the cluster its source's users and leases, and makes its revision jump as a restore does. etcd has
// no call for that, so each launcher changes its own database in place, which takes no longer for a large one.
// All must change the very same data. So they stop first, and say where; those that are elsewhere are replaced.

#include <format>

#include "plan/lifecycle/lifecycle.h"
#include "plan/lifecycle/standby.h"
#include "plan/model/first_revision.h"

namespace etcdop::plan {
namespace {

// How long the last changes may get nowhere: after a failure, and otherwise.
constexpr Duration kTimeForFailingSource = 5s;
constexpr Duration kTimeForSilentSource = 60s;
constexpr Duration kTimeToStop = 10s;
constexpr Duration kFormerSourceWatch = 2min;

std::string loss_by_promotion(const View& view, std::int64_t revision, const std::string& obstacle) {
  const api::StandbySource& source = view.standby()->source;
  const MirrorReport* report = mirror_report(view);
  const std::optional<Time> complete_to = report != nullptr ? report->state.complete_to : std::nullopt;
  std::string words = std::format("writes after revision {}: any that the source took", revision);
  if (complete_to) words += " since " + format_time(*complete_to);
  if (!obstacle.empty()) return words + ". The rest of " + source.name() + " could not be read: " + obstacle;
  return source.is_live() ? words : words + " and had not stored";
}

const protocol::StopPoint* stop_point_of(const MemberView& member) {
  const bool has_stopped =
      member.active() && !member.lost() && member.answers() && member.launcher_status()->stopped_at;
  return has_stopped ? &*member.launcher_status()->stopped_at : nullptr;
}

// Where a majority has stopped, with the furthest raft index among them.
std::optional<protocol::StopPoint> common_stop_point(const View& view) {
  std::map<std::uint64_t, std::vector<protocol::StopPoint>> by_hash;
  for (const MemberView& member : view.members)
    if (const protocol::StopPoint* point = stop_point_of(member)) by_hash[point->hash].push_back(*point);
  for (const auto& [hash, points] : by_hash)
    if (std::ssize(points) >= quorum_of(view.count(&Member::active)))
      return std::ranges::max(points, {}, &protocol::StopPoint::raft_index);
  return std::nullopt;
}

Decision follow_again(const View& view, const std::string& why) {
  ClusterState state = *view.state;
  state.standby->stage = Standby::Following{};
  return take(save(view, std::move(state), "starting the standby's members again: " + why));
}

Decision await_stop(const View& view, const Standby::Stopping& stopping) {
  if (view.spec.standby) return follow_again(view, "spec.standby is back");
  const bool has_time = view.now - stopping.since < kTimeToStop;
  const MemberView* running = view.find([](const MemberView& member) {
    return member.active() && member.runs_etcd() && !member.terminating() && stop_point_of(member) == nullptr;
  });
  const std::optional<protocol::StopPoint> point = common_stop_point(view);
  if (has_time && (running != nullptr || !point)) return wait_for("the members to stop for the promotion");
  if (!point || point->revision < stopping.revision)
    return follow_again(view, std::format("no majority has stopped at revision {}", stopping.revision));
  ClusterState state = *view.state;
  state.standby->stage =
      Standby::Converting{{*point, first_revision_after(point->revision, view.now)}, stopping.loss, view.now};
  return take(save(view, std::move(state), std::format("promoting the members at revision {}", point->revision)));
}

Decision finish_promotion(const View& view, const Standby::Converting& converting) {
  const Standby& standby = *view.standby();
  const std::int64_t revision = converting.promotion.from.revision;
  ClusterState state = *view.state;
  for (protocol::Ancestor& ancestor : state.ancestors)
    if (ancestor.cluster_id == standby.source_id && ancestor.revision) ancestor.revision = revision;
  state.first_revision = converting.promotion.first_revision;
  state.last_recovery = {view.now, standby.source.name() + ", by promotion", revision, converting.loss};
  if (!standby.source.json.empty()) state.former_source = {standby.source, standby.source_id};
  state.origin.reset();
  state.standby.reset();
  const std::string what = std::format("promoted at revision {} of {}", revision, standby.source.name()) +
                           (converting.loss.empty() ? "" : ", which may lose " + converting.loss);
  return take(save(view, std::move(state), what, {{"Promoted", what}}));
}

Decision await_conversion(const View& view, const Standby::Converting& converting) {
  if (!view.is_promoted()) return wait_for("the members to serve the promoted data");
  const Auth& auth = view.observed.auth;
  if (auth.state != Auth::State::Off && (auth.state != Auth::State::SignedIn || !auth.copy_is_current))
    return wait_for("root to get its password");
  return finish_promotion(view, converting);
}

}  // namespace

Decision begin_promotion(const View& view, std::string obstacle) {
  const Standby& standby = *view.standby();
  if (!view.quorum) return wait_for("a quorum before the promotion");
  if (standby.source.json.empty()) obstacle = "spec.standby went with the cluster state";
  const MirrorReport* report = mirror_report(view);
  if (obstacle.empty() && (report == nullptr || !report->is_drained_at(view.now))) {
    // The source is not to blame for a worker that has lost the standby's leader.
    const Pod* leader = mirror_leader(view);
    const bool is_reading =
        report != nullptr && !report->drained && leader != nullptr && leader->ip == report->leader_ip;
    const Duration stalled = is_reading ? report->time - report->state.active : 0s;
    const bool is_failing = report != nullptr && report->problem;
    if (stalled < (is_failing ? kTimeForFailingSource : kTimeForSilentSource))
      return wait_for("the last changes of " + standby.source.name());
    obstacle = is_failing ? report->problem->message : "it does not answer";
  }
  const std::int64_t revision = std::max(view.revision(), report != nullptr ? report->state.revision : 0);
  if (view.any([&](const MemberView& member) { return member.healthy && member.pod->etcd->revision < revision; }))
    return wait_for("all members to apply the last changes");
  // The cluster state has to say who votes, since no etcd can be asked meanwhile.
  const auto is_half_in = [](const MemberView& member) {
    return member.active() ? member.listed == nullptr || member.listed->learner : member.may_have_run();
  };
  if (view.any(is_half_in) || std::ssize(view.membership->members) != view.count(&Member::active))
    return wait_for("a change of membership to end before the promotion");
  ClusterState state = *view.state;
  state.standby->stage = Standby::Stopping{revision, loss_by_promotion(view, revision, obstacle), view.now};
  return take(
      save(view, std::move(state), std::format("stopping the members to promote them at revision {}", revision)));
}

Decision promote(const View& view) {
  const Standby& standby = *view.standby();
  return standby.stopping() != nullptr ? await_stop(view, *standby.stopping())
                                       : await_conversion(view, *standby.converting());
}

Decision watch_former_source(const View& view) {
  if (!view.state->former_source) return {};
  const auto& [source, source_id] = *view.state->former_source;
  ClusterState state = *view.state;
  state.former_source.reset();
  api::Recovery& promotion = *state.last_recovery;
  const AsyncTasks tasks{"former-source", {SurveySource{source, {source_id, source_id}}}};
  const Result<TaskResult>* found = view.observed.recovery.outcome_of(tasks.scope, tasks.wanted.front());
  if (found != nullptr && *found && (*found)->copy.revision > promotion.revision) {
    promotion.loss = std::format("writes after revision {}: {} has gone on to revision {} at least", promotion.revision,
                                 source.name(), (*found)->copy.revision);
    const std::string what =
        "this cluster lacks " + promotion.loss + ". Stop that source's clients, or point them here";
    return take(save(view, std::move(state), what, {{"SourceStillWrites", what, true}}));
  }
  if (view.now - promotion.time < kFormerSourceWatch) return {.tasks = tasks};
  return take(save(view, std::move(state), "no longer looking at " + source.name()));
}

}  // namespace etcdop::plan
