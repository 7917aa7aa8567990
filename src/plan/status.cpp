#include "plan/status.h"

#include <array>

#include "base/text.h"
#include "plan/issuing.h"
#include "plan/legacy/edits.h"
#include "plan/legacy/members.h"
#include "plan/names.h"
#include "plan/quorum.h"
#include "plan/resources/resources.h"
#include "plan/rules/maintain.h"
#include "plan/target.h"
#include "plan/tls.h"
#include "plan/versions.h"

namespace etcdop::plan {
namespace {

using api::Condition;

// A condition with one of these reasons needs a person, so it is announced in an event too.
constexpr auto kAlarmingReasons = std::to_array<std::string_view>(
    {"InvalidSpec", "UnsafeVersionChange", "DataLost", "ServiceClash", "HostNotResolved", "Forbidden", "ForeignBudget",
     "SecretClash", "SecretMissing", "CertificateUnusable", "RenewalDue", "AwaitingApproval", "LoginRefused",
     "AwaitingConsent", "PreparationFailed", "V2KeysExist", "EmptyPasswordAccepted", "NoPeerCertificate"});

bool serves(const MemberView& member) { return member.healthy || member.serving(); }
bool is_ready(const MemberView& member) { return serves(member) && member.pod->ready && !member.pod->terminating; }
bool is_asleep(const View& view) { return view.spec.hibernate && (view.state == nullptr || hibernating(view)); }

bool majority_lost(const View& view) {
  const int voters = view.count([](const Member& member) { return member.stage != Member::Stage::Joining; });
  const int lost = view.count([](const MemberView& member) {
    return member.stage != Member::Stage::Joining && member.may_have_run() && !member.lost.empty();
  });
  return voters > 0 && voters - lost < quorum_of(voters);
}

std::string trouble_of(const MemberView& member) {
  if (!member.lost.empty()) return member.lost;
  if (std::string problem = member.problem(); !problem.empty()) return problem;
  if (member.pod->terminating) return "its pod is being deleted";
  if (member.launcher_status() == nullptr)
    return member.pod->ip.empty() ? "its pod is starting" : "its pod does not answer";
  return member.launcher_status()->serving ? "the operator cannot reach its client port"
                                           : "it is not in touch with a quorum";
}

std::string list_troubles(const View& view) {
  std::vector<std::string> troubles;
  for (const MemberView& member : view.members) {
    if (member.stage != Member::Stage::Joining && !member.healthy && !defragmenting(view, member))
      troubles.push_back(member.name + ": " + trouble_of(member));
  }
  return etcdop::join(troubles, "; ");
}

Condition available(const View& view, const Decision& decision) {
  const auto unavailable = [](std::string reason, std::string message) {
    return Condition{"Available", false, std::move(reason), std::move(message)};
  };
  if (auto unadopted = availability_before_adoption(view)) return *unadopted;
  if (view.state != nullptr && view.count(serves) >= quorum_of(view.voters))
    return {"Available", true, "QuorumServing", ""};
  if (is_asleep(view)) return unavailable("Hibernated", "spec.hibernate is true");
  if (majority_lost(view) || decision.recovery.incident)
    return unavailable("DataLost", "no majority can return on its own data (" + list_troubles(view) + ")");
  return view.formed() ? unavailable("QuorumLost", list_troubles(view)) : unavailable("Creating", decision.waiting);
}

Condition degraded(const View& view) {
  const auto because = [](std::string reason, std::string message) {
    return Condition{"Degraded", true, std::move(reason), std::move(message)};
  };
  if (view.state == nullptr || is_asleep(view)) return {"Degraded", false, "NoMembers", ""};
  if (const auto clashes = service_clashes(view); !clashes.empty()) {
    return because("ServiceClash",
                   "Service " + etcdop::join(clashes, " and ") + " belongs to something else; delete or rename it");
  }
  if (const std::string troubles = view.formed() ? list_troubles(view) : ""; !troubles.empty())
    return because("MemberDown", troubles);
  const MemberView* unresolved = view.find([](const MemberView& member) {
    return member.launcher_status() != nullptr && !member.launcher_status()->unresolved_host.empty();
  });
  if (unresolved != nullptr) {
    return because("HostNotResolved",
                   unresolved->launcher_status()->unresolved_host +
                       " does not resolve in its pod; check spec.pod.ClusterDomain and the cluster's DNS");
  }
  return {"Degraded", false, "MembersHealthy", ""};
}

// After an upgrade that the legacy operator left half done, the members stay on their versions until that is approved.
bool holds_versions(const View& view) {
  return view.any(
      [&](const Member& member) { return member.spec.version != view.target.spec.version && is_spared(view, member); });
}

Condition progressing(const View& view, const std::string& waiting, const Plan& plan) {
  if (view.spec.paused && view.formed()) return {"Progressing", false, "Paused", "spec.paused is true"};
  std::string doing = !plan.steps.empty() ? plan.steps.back().reason : waiting;
  if (doing.empty() && !plan.resource_steps.empty()) doing = plan.resource_steps.front().reason;
  if (doing.empty() && is_asleep(view)) return {"Progressing", false, "Hibernated", ""};
  if (view.state == nullptr && plan.steps.empty() && plan.tasks.wanted.empty())
    return {"Progressing", false, "Blocked", doing};
  const MemberView* unsettled = view.find([&](const MemberView& member) {
    return !member.dependable() || change_for(view, member) != Change::None ||
           member.launcher_status()->config_hash != member.pod->config_hash;
  });
  if (doing.empty() && unsettled != nullptr) doing = "waiting for " + unsettled->name + " to be healthy and up to date";
  if (const MemberView* behind = doing.empty() ? behind_on_tls(view) : nullptr)
    doing = "waiting for " + behind->name + " to take up new certificates";
  if (doing.empty() && view.target.held_step) doing = "waiting for the cluster to be at rest before the downgrade";
  if (doing.empty() && !holds_versions(view) &&
      (view.state->settled_version != view.target.final_version ||
       view.state->cluster_minor < view.state->settled_version.minor)) {
    doing = "waiting for etcd to raise its cluster version";
  }
  if (doing.empty()) return {"Progressing", false, "Settled", ""};
  return {"Progressing", true, view.formed() ? "Reconciling" : "Creating", doing};
}

Condition scaling(const View& view) {
  const int size = view.count(&MemberView::active);
  if (size == view.spec.size || is_asleep(view)) return {"Scaling", false, "AtSize", ""};
  return {
      "Scaling", true, size < view.spec.size ? "ScalingUp" : "ScalingDown",
      "Current cluster size: " + std::to_string(size) + ", desired cluster size: " + std::to_string(view.spec.size)};
}

Condition recovering(const View& view, const Condition& availability, const Decision& decision) {
  if (decision.recovery.needs_consent) return {"Recovering", false, "AwaitingConsent", decision.waiting};
  if (view.state->incident && availability.reason == "DataLost" && !view.spec.paused)
    return {"Recovering", true, "Salvaging", decision.waiting};
  if (view.state->restore_snapshot && !view.formed())
    return {"Recovering", true, "Restoring", view.state->last_recovery->source};
  if (availability.reason == "QuorumLost")
    return {"Recovering", true, "MembersReturning", "waiting for a majority to start on its own data"};
  return {"Recovering", false, availability.reason == "DataLost" ? "NeedsRestore" : "NotNeeded", ""};
}

Condition spread(const View& view) {
  std::map<std::string, int> voters_on;
  for (const MemberView& member : view.members) {
    if (member.active() && member.pod != nullptr && !member.pod->node.empty()) ++voters_on[member.pod->node];
  }
  for (const auto& [node, count] : voters_on) {
    if (count > 1 && view.voters - count < quorum_of(view.voters)) {
      return {"Spread", false, "QuorumOnOneNode",
              "node " + node + " runs " + std::to_string(count) + " of " + std::to_string(view.voters) +
                  " members, so losing it loses the quorum"};
    }
  }
  return {"Spread", true, "Spread", ""};
}

std::string role_of(const View& view, const MemberView& member) {
  if (defragmenting(view, member)) return "defragmenting";
  if (member.healthy) return member.leader ? "leader" : "follower";
  if (member.listed != nullptr && member.listed->learner) return "learner";
  return member.active() ? "down" : "joining";
}

void describe_members(const View& view, api::ClusterStatus& status) {
  status.size =
      view.membership != nullptr ? static_cast<int>(view.membership->members.size()) : view.count(&MemberView::active);
  status.cluster_id = view.state->cluster_id;
  status.last_recovery = view.state->last_recovery;
  status.snapshot_before_version_change = view.state->minor_change.snapshot;
  for (const MemberView& member : view.members) {
    (is_ready(member) ? status.ready : status.unready).push_back(member.name);
    if (member.leader) status.leader = member.name;
    const api::Version& version =
        member.launcher_status() != nullptr ? member.launcher_status()->version : member.spec.version;
    status.members.push_back(
        {member.name, member.id, role_of(view, member), member.pod != nullptr ? member.pod->node : "", version.text()});
  }
  std::ranges::sort(status.ready);
  std::ranges::sort(status.unready);
  if (view.formed()) status.current_version = view.state->settled_version.text();
  if (view.state->settled_version != view.target.final_version && !holds_versions(view))
    status.target_version = view.target.final_version.text();
}

Condition upgrading(const View& view, const api::ClusterStatus& status) {
  if (status.target_version.empty()) return {"Upgrading", false, "AtVersion", ""};
  if (view.target.final_version.minor < view.state->settled_version.minor)
    return {"Upgrading", true, "ClusterDowngrading", "downgrading to " + status.target_version};
  return {"Upgrading", true, "ClusterUpgrading", "upgrading to " + status.target_version};
}

std::vector<Event> notices(const View& view, const api::ClusterStatus& status,
                           const std::vector<std::string>& unread_settings) {
  std::vector<Event> events;
  if (!unread_settings.empty()) events.push_back({"UnknownSetting", etcdop::join(unread_settings, "; "), true});
  if (!view.observed.findings.ignored.empty()) {
    events.push_back({"UnknownField", etcdop::join(view.observed.findings.ignored, "; "), true});
  }
  if (view.valid.holds && view.spec.size % 2 == 0) {
    events.push_back({"EvenSize",
                      "spec.size: " + std::to_string(view.spec.size) + " members survive no more failures than " +
                          std::to_string(view.spec.size - 1),
                      true});
  }
  const std::string& backup_problem = view.observed.recovery.backup_problem;
  if (view.valid.holds && view.spec.pod.in_memory && (view.spec.recovery.backup.empty() || !backup_problem.empty())) {
    events.push_back(
        {"InMemory",
         "spec.pod.inMemory: if the members' nodes restart together, only a backup can bring the data back, and " +
             (backup_problem.empty() ? "spec.recovery.backup is not set" : backup_problem),
         true});
  } else if (!backup_problem.empty()) {
    events.push_back({"RecoveryBackupUnusable", "spec.recovery.backup: " + backup_problem, true});
  }
  for (const Condition& condition : status.conditions) {
    const bool about_to_be_issued = condition.type == "CertificatesValid" && condition.reason == "SecretMissing" &&
                                    issues_certificates(view.observed, view.spec);
    if (std::ranges::contains(kAlarmingReasons, condition.reason) && !about_to_be_issued)
      events.push_back({condition.reason, condition.message, true});
  }
  return events;
}

}  // namespace

void describe(const View& view, const Decision& decision, Plan& plan) {
  const std::string& waiting = decision.waiting;
  api::ClusterStatus& status = plan.status;
  status.paused = view.spec.paused;
  status.incident = decision.recovery.incident;
  status.service_name = client_service_name(view.observed.name);
  status.selector = label_selector(view.observed.name);
  Condition valid = view.valid;
  std::vector<std::string> ignored = view.observed.findings.ignored;
  const std::vector<std::string> unread_settings = ignored_settings(view.spec.pod, view.target.spec.version);
  ignored.append_range(unread_settings);
  if (valid.holds && !ignored.empty()) valid.message = "ignored: " + etcdop::join(ignored, "; ");
  const Condition availability = available(view, decision);
  const Condition progress = progressing(view, waiting, plan);
  status.conditions = {valid, availability, degraded(view), progress};
  if (view.state != nullptr) {
    describe_members(view, status);
    status.conditions.insert(status.conditions.end(),
                             {scaling(view), upgrading(view, status), version_supported(view.state->settled_version),
                              recovering(view, availability, decision), guard_of(view).condition, spread(view)});
    if (const auto& problem = decision.version_problem)
      *std::ranges::find(status.conditions, problem->type, &Condition::type) = *problem;
    status.conditions.append_range(security_conditions(view));
    describe_maintenance(maintenance_input_of(view), status);
    status.conditions.append_range(adoption_conditions(view));
  } else if (!view.observed.state) {
    status.cluster_id = view.observed.cluster_id_in_status;
  }

  status.phase = view.formed() || availability.reason == "Adopting" ? "Running" : "Creating";
  const bool recovers = view.state != nullptr && !view.spec.paused && !decision.recovery.needs_consent &&
                        (view.state->incident || !plan.steps.empty());
  if ((availability.reason == "DataLost" && !recovers) || progress.reason == "Blocked") {
    status.phase = "Failed";
    status.reason =
        progress.reason == "Blocked" || decision.recovery.needs_consent ? progress.message : availability.message;
    if (!view.valid.holds) status.reason = view.valid.message;
  }
  plan.notices = notices(view, status, unread_settings);
  plan.notices.append_range(maintenance_notices(status));
  plan.at_rest = !progress.holds;
}

void note_refusal(api::ClusterStatus& status, const Step& step, const Error& error) {
  const std::string message = step.reason + " was refused: " + error.message;
  for (Condition& condition : status.conditions) {
    if (condition.type == "Degraded" || condition.type == "Progressing")
      condition = {condition.type, true, "Refused", message};
  }
}

}  // namespace etcdop::plan
