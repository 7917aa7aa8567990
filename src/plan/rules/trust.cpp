// etcd reads its CAs, and before 3.3 its certificates, only when it starts. The launcher restarts it in place.
//
// This rule goes by what the launchers say. The operator's own certificate may be the one that is not trusted yet.

#include "plan/quorum.h"
#include "plan/resources/resources.h"
#include "plan/rules/rules.h"
#include "plan/tls.h"

namespace etcdop::plan {
namespace {

using State = api::LauncherStatus::State;

Decision restart(const View& view, const MemberView& member) {
  api::LauncherConfig config = launcher_config_for(view, member);
  config.tls = *tls_config_after_restart(view, member);
  return take({SetLauncherConfig{member.name, member.pod->uid, std::move(config)},
               "restarting etcd in " + member.name + " to load new CAs or certificates",
               {{"TrustUpdated", "Member " + member.name + " restarts to load new CAs or certificates"}}});
}

bool is_starting(const MemberView& member) {
  return member.has_start_token() || (member.reports(State::Running) && !member.launcher_status()->steady);
}

bool is_up_and_whole(const MemberView& member) {
  return member.may_vote() && member.lost.empty() && member.reports(State::Running) &&
         member.launcher_status()->steady && !member.restart_pending();
}

// A majority is up and whole, no other member is to be waited for, and still there is no quorum.
bool certificates_keep_apart(const View& view, const MemberView& member) {
  const int up = view.count(is_up_and_whole);
  // A new member gets its pod only once the others trust it.
  const int absent = view.count([](const MemberView& other) {
    return other.may_vote() && (!other.lost.empty() || (!other.may_have_run() && other.pod == nullptr));
  });
  if (up < quorum_of(view.voters) || up + absent < view.voters) return false;
  // One that has just come back into touch is behind, and will catch up with no restart.
  if (view.any(
          [&](const MemberView& other) { return is_up_and_whole(other) && awaits_mounted_certificates(view, other); }))
    return false;
  // Members that run on the same, approved certificates are merely between two leaders, whatever else they trust.
  const api::LauncherStatus& own = *member.launcher_status();
  return view.any([&](const MemberView& other) {
    if (!is_up_and_whole(other)) return false;
    const api::LauncherStatus& launcher_status = *other.launcher_status();
    return launcher_status.tls_in_use != own.tls_in_use || started_with(launcher_status) != started_with(own) ||
           launcher_status.tls_in_use != other.pod->config.tls.approved;
  });
}

bool gives_no_service(const View& view, const MemberView& member) {
  if (member.healthy || member.serving()) return false;
  // Silence proves nothing, unless its container cannot be running or the others do without it.
  if (member.launcher_status() == nullptr)
    return !member.pod->ready && (view.quorum || member.pod->node.empty() || !member.pod->problem.empty());
  if (is_starting(member)) return false;
  if (!member.launcher_status()->answering || !member.may_have_run()) return true;
  // It may be the survivor of a lost quorum, which gives no snapshot once restarted.
  return view.quorum || certificates_keep_apart(view, member);
}

// No etcd answers the operator, so the state is all that says who votes, and it may be behind. That is worth the risk
// only where the restart itself is the way back in.
Decision let_operator_in(const View& view, const MemberView& member) {
  const bool shut_out = std::ranges::any_of(view.observed.credentials, [&](const Credential& credential) {
    return credential.role == TlsRole::Operator && credential.problem.empty() &&
           !std::ranges::all_of(credential.needs, [&](const std::string& ca) {
             return std::ranges::contains(member.pod->config.tls.client_trust, ca);
           });
  });
  if (!shut_out) return wait_for("etcd to answer the operator before " + member.name + " restarts");
  if (view.any([](const MemberView& other) {
        return other.restart_pending() || (is_starting(other) && !other.serving());
      })) {
    return wait_for("the last restart to end");
  }
  Decision decision = when_restartable_for_trust(view, member, restart(view, member));
  const bool voters_unknown =
      view.any([](const Member& other) { return other.id == 0 || other.stage == Member::Stage::Joining; });
  if (voters_unknown && !decision.steps.empty() && view.voters > 2)
    decision.steps.back().events.push_back(outage_of(member));
  return decision;
}

}  // namespace

Decision trust(const View& view) {
  if (view.observed.credentials.empty() || hibernating(view)) return {};
  const MemberView* next = view.first(
      [&](const MemberView& member) { return member.lost.empty() && tls_config_after_restart(view, member); },
      [&](const MemberView& member) { return std::pair(!gives_no_service(view, member), member.leader); });
  if (next == nullptr) return {};
  if (gives_no_service(view, *next)) {
    Decision decision = restart(view, *next);
    // Clients that hold the right certificates may still be served, though its launcher and we are not.
    if (!view.quorum && next->reports(State::Running)) decision.steps.back().events.push_back(outage_of(*next));
    return decision;
  }
  if (!next->serving()) return wait_for(next->name + " to answer before it loads new CAs");
  return view.membership != nullptr ? when_restartable_for_trust(view, *next, restart(view, *next))
                                    : let_operator_in(view, *next);
}

}  // namespace etcdop::plan
