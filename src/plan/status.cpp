#include "plan/status.h"

#include <array>

#include "base/text.h"
#include "plan/auth/auth.h"
#include "plan/headline.h"
#include "plan/legacy/members.h"
#include "plan/lifecycle/safety_copies.h"
#include "plan/maintenance/maintain.h"
#include "plan/model/diagnosis.h"
#include "plan/model/names.h"
#include "plan/model/protection.h"
#include "plan/model/trust.h"
#include "plan/model/versions.h"
#include "plan/resilience.h"
#include "plan/resources/resources.h"
#include "plan/safety/pdb.h"
#include "plan/standby_status.h"
#include "plan/tls/issuing.h"

namespace etcdop::plan {
namespace {

// A condition with one of these reasons needs a person, so it is announced in an event too.
constexpr auto kAlarmingReasons =
    std::to_array({Reason::InvalidSpec,       Reason::UnsafeVersionChange, Reason::DataLost,
                   Reason::BootstrapFailed,   Reason::ServiceClash,        Reason::HostNotResolved,
                   Reason::Forbidden,         Reason::ForeignBudget,       Reason::SecretClash,
                   Reason::SecretMissing,     Reason::CertificateUnusable, Reason::RenewalDue,
                   Reason::AwaitingApproval,  Reason::LoginRefused,        Reason::AwaitingConsent,
                   Reason::PreparationFailed, Reason::V2KeysExist,         Reason::EmptyPasswordAccepted,
                   Reason::NoPeerCertificate, Reason::NotIssued,           Reason::NotFollowing,
                   Reason::Ambiguous});

bool serves(const MemberView& member) { return member.healthy || member.serving(); }
bool is_ready(const MemberView& member) { return serves(member) && member.pod->ready && !member.pod->terminating; }
bool is_asleep(const View& view) {
  return view.spec.hibernate && (view.is<Hibernating, Paused>() || (view.is<Uninitialized>() && view.valid.holds));
}

std::string list_troubles(const View& view) {
  std::vector<std::string> troubles;
  for (const MemberView& member : view.members)
    if (!member.joining() && (!member.healthy || member.kept_unready) && !member.defragmenting)
      troubles.push_back(member.name + ": " + member.trouble());
  return etcdop::join(troubles, "; ");
}

bool needs_new_epoch(const Condition& availability) {
  return availability.reason == Reason::DataLost || availability.reason == Reason::BootstrapFailed;
}

Condition available(const View& view, const Decision& decision) {
  const auto unavailable = [](Reason reason, std::string message) {
    return Condition{Type::Available, false, reason, std::move(message)};
  };
  if (auto unadopted = availability_before_adoption(view)) return *unadopted;
  const bool has_quorum = view.state != nullptr && view.count(serves) >= quorum_of(view.voters);
  if (view.is<Promoting>() || (has_quorum && view.standby() != nullptr && !view.spec.standby))
    return unavailable(Reason::Promoting, decision.waiting);
  if (has_quorum && view.standby() != nullptr)
    return {Type::Available, true, Reason::Standby, "it has a quorum, and serves no client until it is promoted"};
  if (has_quorum) {
    std::string why = reason_to_keep_clients_out(view);
    if (!view.any([](const MemberView& member) { return serves(member) && member.pod->kept_unready_by.empty(); }))
      why = "a sidecar or a readiness gate keeps each member from being Ready, so the client Service selects none";
    return why.empty() ? Condition{Type::Available, true, Reason::QuorumServing, ""}
                       : unavailable(Reason::Waiting, std::move(why));
  }
  if (is_asleep(view)) return unavailable(Reason::Hibernated, "spec.hibernate is true");
  if (view.majority_lost() || decision.incident) {
    if (!view.formed() && view.state != nullptr && !view.state->last_recovery)
      return unavailable(Reason::BootstrapFailed,
                         "the initial members were lost before they were seen to serve (" + list_troubles(view) + ")");
    return unavailable(Reason::DataLost, "no majority can return on its own data (" + list_troubles(view) + ")");
  }
  return view.formed() ? unavailable(Reason::QuorumLost, list_troubles(view))
                       : unavailable(Reason::Creating, decision.waiting);
}

Condition degraded(const View& view) {
  const auto because = [](Reason reason, std::string message) {
    return Condition{Type::Degraded, true, reason, std::move(message)};
  };
  if (view.state == nullptr || is_asleep(view)) return {Type::Degraded, false, Reason::NoMembers, ""};
  if (const auto clashes = service_clashes(view); !clashes.empty()) {
    return because(Reason::ServiceClash,
                   "Service " + etcdop::join(clashes, " and ") + " belongs to something else; delete or rename it");
  }
  if (const std::string troubles = view.formed() && !view.is<Promoting>() ? list_troubles(view) : ""; !troubles.empty())
    return because(Reason::MemberDown, troubles);
  const MemberView* unresolved = view.find(
      [](const MemberView& member) { return member.answers() && !member.launcher_status()->unresolved_host.empty(); });
  if (unresolved != nullptr) {
    return because(Reason::HostNotResolved,
                   unresolved->launcher_status()->unresolved_host +
                       " does not resolve in its pod; check spec.pod.ClusterDomain and the cluster's DNS");
  }
  return {Type::Degraded, false, Reason::MembersHealthy, ""};
}

// After an upgrade that the legacy operator left half done, the members stay on their versions until that is approved.
bool holds_versions(const View& view) {
  return view.any([&](const Member& member) {
    return member.spec.version != view.target.spec.version && is_spared(*view.state, member);
  });
}

Condition progressing(const View& view, const Decision& decision, const Plan& plan) {
  if (view.is<Paused>()) return {Type::Progressing, false, Reason::Paused, "spec.paused is true"};
  std::string doing = !plan.steps.empty() ? plan.steps.back().reason : decision.waiting;
  if (doing.empty() && !plan.resource_steps.empty()) doing = plan.resource_steps.front().reason;
  if (doing.empty() && is_asleep(view)) return {Type::Progressing, false, Reason::Hibernated, ""};
  if (view.state == nullptr && plan.steps.empty() && (plan.tasks.wanted.empty() || decision.needs_consent))
    return {Type::Progressing, false, Reason::Blocked, doing};
  const MemberView* unsettled = view.find([&](const MemberView& member) {
    return !member.dependable() || member.change != Change::None ||
           member.launcher_status()->config_hash != member.pod->config_hash;
  });
  if (doing.empty() && unsettled != nullptr) doing = "waiting for " + unsettled->name + " to be healthy and up to date";
  if (const MemberView* behind = doing.empty() ? behind_on_tls(view) : nullptr)
    doing = "waiting for " + behind->name + " to take up new certificates";
  for (const Pod& pod : view.observed.pods) {
    const bool is_former = pod.metadata && pod.owner == Owner::Us && view.member(pod.name) == nullptr;
    if (doing.empty() && is_former && !pod.terminating) doing = "waiting to delete pod " + pod.name;
  }
  if (doing.empty()) doing = reason_to_keep_clients_out(view);
  if (doing.empty() && view.target.held_step) doing = "waiting for the cluster to be at rest before the downgrade";
  if (doing.empty() && !holds_versions(view) &&
      (view.state->settled_version != view.target.final_version ||
       view.state->cluster_minor < view.state->settled_version.minor)) {
    doing = "waiting for etcd to raise its cluster version";
  }
  if (doing.empty()) return {Type::Progressing, false, Reason::Settled, ""};
  return {Type::Progressing, true, view.formed() ? Reason::Reconciling : Reason::Creating, doing};
}

Condition scaling(const View& view) {
  const int size = view.count(&MemberView::active);
  if (size == view.spec.size || is_asleep(view)) return {Type::Scaling, false, Reason::AtSize, ""};
  return {
      Type::Scaling, true, size < view.spec.size ? Reason::ScalingUp : Reason::ScalingDown,
      "Current cluster size: " + std::to_string(size) + ", desired cluster size: " + std::to_string(view.spec.size)};
}

Condition recovering(const View& view, const Condition& availability, const Decision& decision) {
  if (decision.needs_consent) return {Type::Recovering, false, Reason::AwaitingConsent, decision.waiting};
  if (view.state->incident && needs_new_epoch(availability) && !view.spec.paused)
    return {Type::Recovering, true, Reason::Salvaging, decision.waiting};
  if (view.state->restore_snapshot && !view.formed())
    return {Type::Recovering, true, Reason::Restoring, view.state->last_recovery->source};
  if (availability.reason == Reason::QuorumLost)
    return {Type::Recovering, true, Reason::MembersReturning, "waiting for a majority to start on its own data"};
  return {Type::Recovering, false, needs_new_epoch(availability) ? Reason::NeedsRestore : Reason::NotNeeded, ""};
}

api::Role role_of(const MemberView& member) {
  if (member.defragmenting) return api::Role::Defragmenting;
  if (member.healthy) return member.leader ? api::Role::Leader : api::Role::Follower;
  if (member.listed != nullptr && member.listed->learner) return api::Role::Learner;
  return member.active() ? api::Role::Down : api::Role::Joining;
}

void describe_members(const View& view, api::ClusterStatus& status) {
  status.size =
      view.membership != nullptr ? static_cast<int>(view.membership->members.size()) : view.count(&MemberView::active);
  status.cluster_id = view.state->cluster_id;
  status.last_recovery = view.state->last_recovery;
  status.safety_copies = list_safety_copies(view);
  status.snapshot_before_version_change = view.state->minor_change.snapshot;
  for (const MemberView& member : view.members) {
    (is_ready(member) ? status.ready : status.unready).push_back(member.name);
    if (member.leader) status.leader = member.name;
    const api::Version& version = member.answers() ? member.launcher_status()->version : member.spec.version;
    status.members.push_back(
        {member.name, member.id, role_of(member), member.pod != nullptr ? member.pod->node : "", version.text()});
  }
  std::ranges::sort(status.ready);
  std::ranges::sort(status.unready);
  if (view.formed()) status.current_version = view.state->settled_version.text();
  if (view.state->settled_version != view.target.final_version && !holds_versions(view))
    status.target_version = view.target.final_version.text();
}

Condition upgrading(const View& view, const api::ClusterStatus& status) {
  if (status.target_version.empty()) return {Type::Upgrading, false, Reason::AtVersion, ""};
  if (view.target.final_version.minor < view.state->settled_version.minor)
    return {Type::Upgrading, true, Reason::ClusterDowngrading, "downgrading to " + status.target_version};
  return {Type::Upgrading, true, Reason::ClusterUpgrading, "upgrading to " + status.target_version};
}

std::vector<Event> notices(const View& view, const api::ClusterStatus& status,
                           const std::vector<std::string>& unread_settings) {
  std::vector<Event> events;
  if (!unread_settings.empty()) events.push_back({"UnknownSetting", etcdop::join(unread_settings, "; "), true});
  if (!view.observed.findings.ignored.empty())
    events.push_back({"UnknownField", etcdop::join(view.observed.findings.ignored, "; "), true});
  if (auto ciphers = cipher_warning(view.spec)) events.push_back(std::move(*ciphers));
  if (view.valid.holds && view.spec.size % 2 == 0) {
    events.push_back({"EvenSize",
                      "spec.size: " + std::to_string(view.spec.size) + " members survive no more failures than " +
                          std::to_string(view.spec.size - 1),
                      true});
  }
  const std::string& backup_problem = view.observed.recovery.backup_problem;
  if (view.valid.holds && view.spec.pod.in_memory && !view.spec.standby &&
      (view.spec.recovery.backup.empty() || !backup_problem.empty())) {
    events.push_back(
        {"InMemory",
         "spec.pod.inMemory: if the members' nodes restart together, only a backup can bring the data back, and " +
             (backup_problem.empty() ? "spec.recovery.backup is not set" : backup_problem),
         true});
  } else if (!backup_problem.empty()) {
    events.push_back({"RecoveryBackupUnusable", "spec.recovery.backup: " + backup_problem, true});
  }
  for (const Condition& condition : status.conditions)
    if (std::ranges::contains(kAlarmingReasons, condition.reason))
      events.push_back({name_of(condition.reason), with_next_step(condition.message, next_step_for(condition)), true});
  return events;
}

}  // namespace

void describe(const View& view, const Decision& decision, Plan& plan) {
  api::ClusterStatus& status = plan.status;
  status.paused = view.spec.paused;
  status.incident = decision.incident;
  status.service_name = client_service_name(view.observed.name);
  status.selector = label_selector(view.observed.name);
  Condition valid = view.valid;
  std::vector<std::string> ignored = view.observed.findings.ignored;
  const std::vector<std::string> unread_settings = ignored_settings(view.spec.pod, view.target.spec.version);
  ignored.append_range(unread_settings);
  if (valid.holds && !ignored.empty()) valid.message = "ignored: " + etcdop::join(ignored, "; ");
  const Condition availability = available(view, decision);
  const Condition progress = progressing(view, decision, plan);
  status.conditions = {valid, availability, degraded(view), progress};
  if (view.state != nullptr) {
    describe_members(view, status);
    status.conditions.insert(status.conditions.end(),
                             {scaling(view), upgrading(view, status), version_supported(view.state->settled_version),
                              recovering(view, availability, decision), guard_of(view).condition,
                              spread_condition(view), durable_condition(view)});
    if (decision.version_problem) api::set_condition(status.conditions, *decision.version_problem);
    status.conditions.append_range(tls_conditions(view));
    if (auto auth = auth_condition(view)) status.conditions.push_back(std::move(*auth));
    describe_maintenance(maintenance_input_of(view), status);
    status.conditions.append_range(adoption_conditions(view));
  } else if (!view.observed.state) {
    status.cluster_id = view.observed.cluster_id_in_status;
  }
  describe_standby(view, decision, status);

  status.phase = view.formed() || availability.reason == Reason::Adopting ? api::ClusterPhase::Running
                                                                          : api::ClusterPhase::Creating;
  const bool recovers = view.state != nullptr && !view.spec.paused && !decision.needs_consent &&
                        (view.state->incident || !plan.steps.empty());
  if ((needs_new_epoch(availability) && !recovers) || progress.reason == Reason::Blocked) {
    status.phase = api::ClusterPhase::Failed;
    status.reason =
        progress.reason == Reason::Blocked || decision.needs_consent ? progress.message : availability.message;
    if (!view.valid.holds) status.reason = view.valid.message;
  }
  plan.notices = notices(view, status, unread_settings);
  plan.notices.append_range(maintenance_notices(status));
  status.problems = diagnose(view);
  // The cause does not end with the member that was given up.
  if (status.problems.empty() && progress.holds && view.state != nullptr && view.state->join_problem)
    status.problems.push_back(*view.state->join_problem);
  status.headline = headline_of(status);
  plan.at_rest = !progress.holds;
}

Event note_refusal(const std::string& step, const Error& error, api::ClusterStatus& status) {
  const std::string message = step + " was refused: " + error.message;
  for (Condition& condition : status.conditions)
    if (condition.type == Type::Degraded || condition.type == Type::Progressing)
      condition = {condition.type, true, Reason::Refused, message};
  if (status.headline) {
    status.problems.push_back(diagnose_refusal(message));
    status.headline = headline_of(status);
  }
  return {name_of(Reason::Refused), step + ": " + error.message, true};
}

}  // namespace etcdop::plan
