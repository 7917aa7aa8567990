#include "plan/headline.h"

#include <algorithm>
#include <array>
#include <span>

namespace etcdop::plan {
namespace {

using api::Reason;

// Each list has the worst first.
constexpr std::array kStuck{Reason::AwaitingConsent, Reason::DataLost, Reason::BootstrapFailed};
constexpr std::array kGrave{
    Reason::MembersDisagree,       Reason::MemberCorrupt,     Reason::CorruptAlarm, Reason::NoSpace,
    Reason::EmptyPasswordAccepted, Reason::NoPeerCertificate, Reason::LoginRefused, Reason::CertificateUnusable,
    Reason::SecretClash,           Reason::SecretMissing,     Reason::NotIssued};
constexpr std::array kTroubles{Reason::ServiceClash,        Reason::HostNotResolved,   Reason::InvalidSpec,
                               Reason::UnsafeVersionChange, Reason::Blocked,           Reason::MemberDown,
                               Reason::NotFollowing,        Reason::Ambiguous,         Reason::Behind,
                               Reason::AwaitingApproval,    Reason::PreparationFailed, Reason::V2KeysExist,
                               Reason::NearQuota,           Reason::RenewalDue};

std::optional<api::Headline> worst_of(const api::Conditions& conditions, std::span<const Reason> reasons) {
  for (const Reason reason : reasons) {
    const auto found = std::ranges::find(conditions, reason, &api::Condition::reason);
    if (found != conditions.end()) return api::Headline{reason, found->message, next_step_for(*found)};
  }
  return std::nullopt;
}

}  // namespace

api::Headline headline_of(const api::ClusterStatus& status) {
  const api::Conditions& conditions = status.conditions;
  if (auto stuck = worst_of(conditions, kStuck)) return *stuck;
  std::optional<api::Headline> cause = worst_of(conditions, kGrave);
  if (!cause && !status.problems.empty()) cause = headline_of(status.problems.front());
  if (auto lost = worst_of(conditions, std::array{Reason::QuorumLost}))
    return cause ? api::Headline{Reason::QuorumLost, cause->message, cause->next_step} : *lost;
  if (cause) return *cause;
  if (auto trouble = worst_of(conditions, kTroubles)) return *trouble;
  const api::Condition& progress = *api::find_condition(conditions, api::ConditionType::Progressing);
  if (worst_of(conditions, std::array{Reason::Promoting})) return {Reason::Promoting, progress.message};
  if (status.standby && progress.reason == Reason::Settled)
    return {Reason::Standby, "it follows " + status.standby->source};
  return {progress.reason, progress.message};
}

api::Headline headline_of(const api::Problem& problem) {
  return {problem.reason, problem.member.empty() ? problem.message : problem.member + ": " + problem.message,
          problem.next_step};
}

bool needs_attention(Reason state) {
  constexpr std::array kOrdinary{Reason::Settled,    Reason::Creating,   Reason::Reconciling, Reason::Paused,
                                 Reason::Hibernated, Reason::MemberDown, Reason::Standby,     Reason::Promoting};
  return !std::ranges::contains(kOrdinary, state);
}

std::string next_step_for(const api::Condition& condition) {
  if (condition.reason == Reason::SecretMissing) return "Create that Secret, or correct its name in the spec";
  if (condition.reason == Reason::NotIssued)
    return "Check that cert-manager runs and that spec.TLS.certManager.issuerRef names a Ready issuer";
  if (condition.reason == Reason::InvalidSpec) return "Correct the spec";
  if (condition.reason != Reason::CertificateUnusable) return "";
  return condition.message.contains("not valid before") ? "Synchronise the clocks of the operator's node and of "
                                                          "whatever issues the certificates, and issue it again"
                                                        : "Put a usable certificate in that Secret";
}

std::string with_next_step(const std::string& message, const std::string& next_step) {
  if (next_step.empty()) return message;
  return message + (message.ends_with('.') ? " " : ". ") + next_step;
}

}  // namespace etcdop::plan
