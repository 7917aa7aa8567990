// What comes before and after a change of etcd's minor version. The restarts themselves are an ordinary rollout.
//
//   1. Ask, if the new minor would cost the user something.
//   2. Have the members flush their logs if the new minor needs that, and store a snapshot.
//   3. Record the step as cleared. For an upgrade, that is all.
//   4. For a downgrade, enable etcd's own, and wait until every member has rewritten its database.

#include <format>

#include "base/text.h"
#include "plan/lifecycle/safety_copies.h"
#include "plan/membership/membership.h"
#include "plan/model/names.h"
#include "plan/model/versions.h"

namespace etcdop::plan {
namespace {

using api::Feature;

// After an approval: also go ahead where the step is expected to fail, or cannot be prepared.
constexpr char kAnyway[] = "-anyway";

bool auth_is_on(const View& view) {
  return view.any([](const MemberView& member) { return member.healthy && member.pod->etcd->auth_enabled; });
}

// No member can join while a downgrade is enabled, so all else is done first.
bool is_at_rest(const View& view) {
  return std::ssize(view.members) == view.spec.size && !view.any([&](const MemberView& member) {
    return !member.active() || !member.dependable() || member.change != Change::None;
  });
}

class Preparation {
 public:
  explicit Preparation(const View& view)
      : view_(view),
        from_(view.target.spec.version),
        to_(*view.target.held_step),
        name_("etcd " + api::minor_text(to_.minor)) {
    // Consent is for this step of this cluster, as it is now.
    const std::string idempotency_key =
        view.state->token + format_time(view.state->minor_change.time) + etcdop::join(costs(), "");
    tasks_.scope = std::format("to-{}-{:08x}", api::minor_text(to_.minor),
                               static_cast<std::uint32_t>(stable_hash(idempotency_key)));
  }

  Decision decide() && {
    Decision decision = next_step();
    decision.tasks = std::move(tasks_);
    return decision;
  }

 private:
  [[nodiscard]] bool crosses(Feature feature) const { return api::has(from_, feature) != api::has(to_, feature); }
  [[nodiscard]] bool approved() const { return view_.observed.approval.starts_with(tasks_.scope); }
  [[nodiscard]] bool insisted() const { return view_.observed.approval == tasks_.scope + kAnyway; }

  [[nodiscard]] std::vector<std::string> costs() const {
    std::vector<std::string> costs = ignored_settings(view_.spec.pod, to_);
    const std::vector<std::string> already = ignored_settings(view_.spec.pod, from_);
    std::erase_if(costs, [&](const std::string& cost) { return std::ranges::contains(already, cost); });
    if (crosses(Feature::HashesPasswordsBeforeLog) && (!view_.spec.root_secret.empty() || auth_is_on(view_))) {
      costs.push_back(
          "until all members run " + name_ +
          ", add no user and change no password: the older members would accept an empty password for that user");
    }
    return costs;
  }

  const Result<TaskResult>* run(const AsyncTask& task) {
    return view_.observed.recovery.outcome_of(tasks_.scope, tasks_.wanted.emplace_back(task));
  }

  [[nodiscard]] Decision ask(Reason reason, const std::string& why, const std::string& suffix = "") const {
    const std::string question =
        std::format("the move to {} waits: {}. To go ahead{}: {}", name_, why, suffix.empty() ? "" : " all the same",
                    approval_command(view_.observed, tasks_.scope + suffix));
    return {.waiting = question, .version_problem = Condition{Type::Upgrading, true, reason, question}};
  }

  // Null if the task has succeeded or the user does without it.
  std::optional<Decision> await(const Result<TaskResult>* outcome, const std::string& what) const {
    if (outcome == nullptr) return wait_for(what + " before the move to " + name_);
    if (*outcome || insisted()) return std::nullopt;
    return ask(Reason::PreparationFailed, what + " has failed: " + outcome->error().message, kAnyway);
  }

  std::optional<Decision> await_consent() {
    std::vector<std::string> reasons = costs();
    if (api::has(from_, Feature::HoldsV2Keys)) {
      const Result<TaskResult>* v2 = run(MemberTask::FindV2Keys);
      if (auto waiting = await(v2, "a look at the v2 store")) return waiting;
      const bool has_keys = *v2 && !(*v2)->finding.empty();
      // The keys can be deleted only while the v2 API is served, so this is said at the first step.
      if (has_keys && !api::has(view_.target.final_version, Feature::HoldsV2Keys) && !insisted()) {
        return ask(Reason::V2KeysExist,
                   std::format("{}, and etcd {} does not start on those. Copy them to the v3 API, and delete them",
                               (*v2)->finding, view_.target.final_version.text()),
                   kAnyway);
      }
      if (has_keys && crosses(Feature::ServesV2ByDefault) && !view_.spec.pod.env_names.contains("ETCD_ENABLE_V2"))
        reasons.push_back((*v2)->finding + ", which " + name_ +
                          " serves only with ETCD_ENABLE_V2=true in spec.pod.etcdEnv");
    }
    if (reasons.empty() || approved()) return std::nullopt;
    return ask(Reason::AwaitingApproval, etcdop::join(reasons, "; "));
  }

  Decision next_step() {
    if (view_.any([](const MemberView& member) { return member.active() && !member.healthy; })) {
      if (insisted()) return clear("");
      std::vector<std::string> reasons = costs();
      reasons.insert(reasons.begin(), "not all members are healthy, so it cannot be prepared");
      return ask(Reason::AwaitingMembers, etcdop::join(reasons, "; "), kAnyway);
    }
    // After a downgrade that was called off, the state is ahead of etcd for some seconds.
    const auto is_behind = [&](const MemberView& member) {
      return member.healthy && member.pod->etcd->cluster_minor < view_.state->cluster_minor;
    };
    if (to_ > from_ && view_.any(is_behind)) return wait_for("etcd to raise its cluster version");
    if (auto waiting = await_consent()) return *waiting;
    if (const api::Release* next = api::release_of(to_.minor);
        to_ > from_ && next != nullptr && next->rejects_old_log) {
      if (auto waiting = await(run(MemberTask::FlushLog), "a flush of the members' logs")) return *waiting;
    }
    const Result<TaskResult>* snapshot = run(KeepSnapshot{to_.minor});
    if (auto waiting = await(snapshot, "a snapshot")) return *waiting;
    return clear(*snapshot ? (*snapshot)->finding : "");
  }

  [[nodiscard]] Decision clear(const std::string& snapshot) const {
    ClusterState state = *view_.state;
    const bool unchecked = state.minor_change.logins_unchecked || crosses(Feature::HashesPasswordsBeforeLog);
    state.minor_change = {to_.minor, view_.now, unchecked, snapshot};
    keep_snapshot(view_, snapshot, state.cluster_id, view_.revision(), state);
    std::vector<Event> events;
    if (!snapshot.empty()) events.push_back({"SnapshotKept", "The data from before " + name_ + " is in " + snapshot});
    return take(
        save(view_, std::move(state), "recording that the move to " + name_ + " is prepared", std::move(events)));
  }

  const View& view_;
  const api::Version from_;
  const api::Version to_;
  const std::string name_;
  AsyncTasks tasks_;
};

Decision save_cluster_minor(const View& view, int minor, const std::string& reason) {
  ClusterState state = *view.state;
  state.cluster_minor = minor;
  return take(save(view, std::move(state), reason));
}

Decision lower_cluster_version(const View& view, int minor) {
  const std::string name = "etcd " + api::minor_text(minor);
  if (view.state->cluster_minor <= minor) return wait_for("etcd to settle on its cluster version");
  if (!view.any([&](const MemberView& member) { return member.pod->etcd->downgrade_to == minor; })) {
    const std::string what = "enabling the downgrade to " + name;
    return take({EnableDowngrade{view.via(), minor}, what, {{"Downgrading", what}}});
  }
  const MemberView* behind =
      view.find([&](const MemberView& member) { return member.pod->etcd->storage_minor != minor; });
  if (behind != nullptr) return wait_for(behind->name + " to rewrite its database for " + name);
  return save_cluster_minor(view, minor, "recording that all members can start on " + name);
}

// etcd ends a downgrade by itself once all members are through. It is ended early if it is called off, or if a member
// has to join. While any member runs the older minor, the cluster's version stays down all the same.
Decision end_downgrade(const View& view) {
  const MemberView* shown =
      view.find([](const MemberView& member) { return member.healthy && member.pod->etcd->downgrade_to != 0; });
  if (shown == nullptr || view.any(&MemberView::restart_pending)) return {};
  const int lower = shown->pod->etcd->downgrade_to;
  const bool called_off = view.target.held_step.value_or(view.target.spec.version).minor > lower;
  if (!called_off && view.joiner() == nullptr) return {};
  const bool has_begun =
      view.any([&](const MemberView& member) { return member.active() && member.spec.version.minor == lower; });
  if (!has_begun && view.state->cluster_minor == lower)
    return save_cluster_minor(view, lower + 1, "recording that etcd will raise its cluster version again");
  return take({CancelDowngrade{shown->name},
               called_off ? "cancelling the downgrade" : "pausing the downgrade, so that a member can join"});
}

Decision check_logins(const View& view) {
  const int minor = view.state->cluster_minor;
  const bool is_over = view.target.spec.version.minor == minor && !view.any([&](const MemberView& member) {
    return member.active() && (!member.dependable() || member.pod->command.version.minor != minor);
  });
  // Only a login shows a password, so with auth off this waits until it is turned on.
  if (!view.state->minor_change.logins_unchecked || !is_over || !auth_is_on(view)) return {};
  const AsyncTasks tasks{"logins", {MemberTask::CheckLogins}};
  const Result<TaskResult>* outcome = view.observed.recovery.outcome_of(tasks.scope, tasks.wanted.front());
  Decision decision = wait_for("each member's logins to be checked" +
                               (outcome != nullptr && !*outcome ? ": " + outcome->error().message : ""));
  if (outcome != nullptr && *outcome && (*outcome)->finding.empty()) {
    ClusterState state = *view.state;
    state.minor_change.logins_unchecked = false;
    decision = take(save(view, std::move(state), "recording that the members agree on their logins"));
  } else if (outcome != nullptr && *outcome) {
    decision.waiting = (*outcome)->finding + "; set each of those passwords again with etcdctl user passwd";
    decision.version_problem = {Type::Degraded, true, Reason::EmptyPasswordAccepted, decision.waiting};
  }
  decision.tasks = tasks;
  return decision;
}

}  // namespace

Decision change_minor(const View& view) {
  if (Decision ending = end_downgrade(view); !ending.steps.empty()) return ending;
  if (Decision checking = check_logins(view); !checking.tasks.wanted.empty()) return checking;

  const auto& held = view.target.held_step;
  const int cleared = view.state->minor_change.cleared;
  if (!held) {
    if (cleared == 0 || cleared == view.target.spec.version.minor) return {};
    ClusterState state = *view.state;
    state.minor_change.cleared = 0;
    return take(
        save(view, std::move(state), "recording that the move to etcd " + api::minor_text(cleared) + " is off"));
  }
  const bool is_downgrade = held->minor < lowest_safe_minor(view);
  if (is_downgrade && !is_at_rest(view)) return {};
  return cleared == held->minor ? lower_cluster_version(view, cleared) : Preparation(view).decide();
}

}  // namespace etcdop::plan
