// etcd reads its CAs, and before 3.3 its certificates, only when it starts. The launcher restarts it in place.

#include "plan/model/trust.h"
#include "plan/resources/resources.h"
#include "plan/safety/gate.h"
#include "plan/tls/issuing.h"

namespace etcdop::plan {

Decision load_trust(const View& view) {
  if (view.observed.credentials.empty()) return {};
  const auto verdict_on = [&](const MemberView& member) {
    const Verdict idle = may_disrupt(view, member, Purpose::RestartWhileIdle);
    return idle ? idle : may_disrupt(view, member, Purpose::LoadTrust);
  };
  // Sort key: first those that are idle, then those that wait for the PDB at most.
  const auto rank = [&](const MemberView& member) {
    const Verdict verdict = verdict_on(member);
    const int min_available = verdict ? (*verdict)->min_available : verdict.error().min_available;
    return std::pair(min_available > 0 ? 1 : verdict ? 0 : 2, member.leader);
  };
  const MemberView* next = view.first(
      [&](const MemberView& member) { return !member.lost() && tls_config_after_restart(view, member); }, rank);
  if (next == nullptr) return {};
  return with_permit(verdict_on(*next), [&](const Permit& permit) {
    protocol::LauncherConfig config = launcher_config_for(view, *next);
    config.tls = *tls_config_after_restart(view, *next);
    return take({RestartEtcd{permit, std::move(config)},
                 "restarting etcd in " + next->name + " to load new CAs or certificates",
                 {{"TrustUpdated", "Member " + next->name + " restarts to load new CAs or certificates"}}});
  });
}

}  // namespace etcdop::plan
