// defrag, move-leader and restart: work on one member at a time, which a healthy cluster takes in its stride.

#include "api/names.h"
#include "api/releases.h"
#include "controller/observe/objects.h"
#include "plan/model/names.h"
#include "plan/plan.h"
#include "plugin/commands/commands.h"
#include "plugin/probe.h"

namespace etcdop::plugin {
namespace {

// The one that `kubectl rollout restart` sets.
constexpr char kRestartedAt[] = "kubectl.kubernetes.io/restartedAt";

bool can_move_leader(const SeenMember& leader) {
  return api::has(api::version_in(leader.version), api::Feature::MoveLeader);
}

Result<SeenMember> leader_in(const Look& look) {
  const auto leader = std::ranges::find_if(look.members, &SeenMember::leads);
  if (leader == look.members.end())
    return fail(Code::NotReady, look.observed.name + " is between two leaders; try again");
  return *leader;
}

Result<SeenMember> best_replacement(const Look& look) {
  const auto fitness = [](const SeenMember& member) {
    return std::pair(member.healthy && !member.leads(), member.status ? member.status->index : 0);
  };
  const SeenMember& best = *std::ranges::max_element(look.members, {}, fitness);
  if (!fitness(best).first) return fail(Code::NotReady, look.observed.name + " has no healthy follower to take over");
  return best;
}

Result<> move_leader(const Session& session) {
  Probe probe(session);
  const auto look = TRY(probe.look());
  RETURN_IF_ERROR(look.require_quorum("move the leader"));
  const auto leader = TRY(leader_in(look));
  const auto next =
      TRY(session.arguments.has("to") ? look.member(session.arguments.value("to")) : best_replacement(look));
  const Json moved{{"from", leader.name}, {"to", next.name}};
  if (next.leads()) return print(session.arguments, moved, next.name + " is the leader already.\n");
  if (!next.healthy) return fail(Code::NotReady, next.name + " cannot lead: " + next.problem);
  if (!can_move_leader(leader))
    return fail(Code::Unsupported, "moving the leader needs etcd 3.3, not " + leader.version);
  RETURN_IF_ERROR(probe.client(leader).move_leader(next.id));
  return print(session.arguments, moved, tick() + next.name + " leads, instead of " + leader.name + "\n");
}

// For what only the operator may do, since it has to keep drains away meanwhile.
Result<> check_operator_can(const std::string& what, const Look& look) {
  RETURN_IF_ERROR(look.require_quorum(what));
  const plan::Observed& observed = look.observed;
  if (!observed.state)
    return fail(Code::NotReady, "cannot " + what + ": this operator has not taken " + observed.name + " over yet");
  if (observed.spec.paused) return fail(Code::NotReady, "cannot " + what + ": spec.paused is true");
  return {};
}

// {name, before, after} for each member that has been defragmented at this request, in the order of that.
Json defragmented(const plan::ClusterState& state, const std::string& request) {
  Json members = Json::array();
  for (const plan::Defragmentation& last : state.maintenance.defragmentations) {
    const auto member = std::ranges::find(state.members, last.member, &plan::Member::id);
    if (last.request == request && last.size_after != 0 && member != state.members.end())
      members.push_back({{"name", member->name}, {"before", last.size_before}, {"after", last.size_after}});
  }
  return members;
}

Result<> defrag(const Session& session) {
  const Arguments& arguments = session.arguments;
  const auto look = TRY(Probe(session).look());
  RETURN_IF_ERROR(check_operator_can("defragment", look));
  RETURN_IF_ERROR(look.require_all_healthy("defragment"));
  const std::string only = arguments.value("member");
  if (arguments.has("member")) RETURN_IF_ERROR(look.member(only));
  if (look.voters <= 2 && !arguments.has("yes"))
    RETURN_IF_ERROR(ask("With " + counted(look.voters, "member") + ", clients wait while one is defragmented. Go on?"));

  const std::string& name = look.observed.name;
  const std::string request = format_exact_time(wall_time()) + (only.empty() ? "" : "/" + only);
  RETURN_IF_ERROR(session.kube.patch(controller::kClusters, session.ns, name,
                                     {{"metadata", {{"annotations", {{api::kDefragmentAnnotation, request}}}}}}));
  Json done;
  RETURN_IF_ERROR(session.follow(controller::kClusters, name, "the operator carries on",
                                 [&](const Json& now, Progress& progress) -> Result<bool> {
                                   const plan::Observed cluster = controller::read_cluster(now).observed;
                                   if (cluster.defragment.id != request || !cluster.state)
                                     return fail(Code::Conflict, "another request has taken the place of this one");
                                   done = defragmented(*cluster.state, request);
                                   progress.show(doing_of(now), std::ssize(done), only.empty() ? look.voters : 1);
                                   return cluster.state->maintenance.request == request;
                                 }));
  if (done.empty()) return fail(Code::Conflict, "no member was defragmented, since the members have changed");
  std::string text;
  for (const Json& member : done) {
    text += tick() + string_at(member, {"name"}) + "  " + size_text(member["before"]) + " → " +
            size_text(member["after"]) + "\n";
  }
  return print(arguments, {{"members", done}}, text);
}

Result<> check_restartable(const Session& session, const Json& cluster) {
  const auto look = TRY(Probe(session).look(cluster));
  RETURN_IF_ERROR(check_operator_can("restart", look));
  const plan::Observed& observed = look.observed;
  if (!observed.findings.errors.empty())
    return fail(Code::Invalid, "cannot restart while the spec is invalid: " + observed.findings.errors.front());
  if (!plan::spec_in_force(observed, {}, wall_time()).pod.pvc) {
    note("The data of " + observed.name +
         " lives in its pods, so each member is replaced by one that copies it first.");
  } else if (look.voters <= 2 && !session.arguments.has("yes")) {
    return ask("With " + counted(look.voters, "member") + ", a restart interrupts service. Go on?");
  }
  return {};
}

// An edit of the pods' spec, so the operator rolls it out under the same rules as any other.
Result<> restart(const Session& session) {
  const auto cluster = TRY(session.cluster());
  RETURN_IF_ERROR(check_restartable(session, cluster));
  const std::string name = name_of(cluster);
  const std::string stamp = format_time(wall_time());
  const Json& spec = at(cluster, {"spec"});
  const std::string pod = key_in(spec, "pod");
  Json patch;
  patch["spec"][pod][key_in(at(spec, {pod}), "annotations")][kRestartedAt] = stamp;
  const auto patched = TRY(session.kube.patch(controller::kClusters, session.ns, name, patch));
  if (session.arguments.has("no-wait"))
    return print(session.arguments, patched, "Asked the operator to restart " + name + "\n");

  const auto is_restarted = [&](const Json& member) {
    return string_at(member, {"metadata", "annotations", kRestartedAt}) >= stamp && is_ready(member);
  };
  const auto done = TRY(
      session.follow(controller::kClusters, name, "the operator carries on", [&](const Json& now, Progress& progress) {
        const auto pods = session.list(kube::kPods, {plan::label_selector(name)}).value_or(std::vector<Json>());
        const std::int64_t restarted = std::ranges::count_if(pods, is_restarted);
        const std::int64_t size = integer_at(now, {"spec", key_in(at(now, {"spec"}), "size")});
        if (restarted >= size && holds(now, Type::Available) && !holds(now, Type::Progressing)) return true;
        progress.show(doing_of(now), restarted, size);
        return false;
      }));
  return print(session.arguments, done, tick() + "Restarted every member of " + name + "\n");
}

}  // namespace

Command defrag_command() {
  return {.name = "defrag",
          .summary = "Give the space of deleted and compacted data back",
          .description =
              "The operator does it, one member at a time, and only while all are healthy and no drain is under way. "
              "The leader goes last, and hands over first.",
          .operands = {kClusterOperand},
          .flags = {{"member", "MEMBER", "Only this one", Offer::Members}, kYesFlag, kTimeoutFlag, kOutputFlag},
          .examples = {"defrag example"},
          .run = defrag};
}

Command move_leader_command() {
  return {
      .name = "move-leader",
      .summary = "Make another member the leader",
      .description = "It needs etcd 3.3 or later.",
      .operands = {kClusterOperand},
      .flags = {{"to", "MEMBER", "The next leader [the follower that is furthest ahead]", Offer::Members}, kOutputFlag},
      .examples = {"move-leader example", "move-leader example --to example-7h4vq2xk9d"},
      .run = move_leader};
}

Command restart_command() {
  return {.name = "restart",
          .summary = "Restart the members, one at a time",
          .description =
              "It is refused without a quorum. Like kubectl rollout restart, it sets an annotation in the pods' spec, "
              "which the operator rolls out. A member whose data lives in its pod is replaced instead, by one that has "
              "copied the data.",
          .operands = {kClusterOperand},
          .flags = {kYesFlag, kNoWaitFlag, kTimeoutFlag, kOutputFlag},
          .examples = {"restart example"},
          .run = restart};
}

}  // namespace etcdop::plugin
