// etcd reads its CAs, and before 3.3 its certificates, only when it starts. The launcher restarts it in place.

#include "plan/model/trust.h"
#include "plan/resources/resources.h"
#include "plan/safety/gate.h"
#include "plan/tls/issuing.h"

namespace etcdop::plan {

Decision load_trust(const View& view) {
  if (view.observed.credentials.empty()) return {};
  const auto allows = [&](Purpose purpose, const MemberView& member) {
    const Verdict verdict = may_disrupt(view, member, purpose);
    return verdict || verdict.error().min_available > 0;  // once the PDB is in force
  };
  const MemberView* next =
      view.first([&](const MemberView& member) { return !member.lost() && tls_config_after_restart(view, member); },
                 [&](const MemberView& member) {
                   return std::tuple(!allows(Purpose::RestartWhileIdle, member), !allows(Purpose::LoadTrust, member),
                                     member.leader);
                 });
  if (next == nullptr) return {};
  const Purpose purpose = allows(Purpose::RestartWhileIdle, *next) ? Purpose::RestartWhileIdle : Purpose::LoadTrust;
  return with_permit(may_disrupt(view, *next, purpose), [&](const Permit& permit) {
    protocol::LauncherConfig config = launcher_config_for(view, *next);
    config.tls = *tls_config_after_restart(view, *next);
    return take({RestartEtcd{permit, std::move(config)},
                 "restarting etcd in " + next->name + " to load new CAs or certificates",
                 {{"TrustUpdated", "Member " + next->name + " restarts to load new CAs or certificates"}}});
  });
}

}  // namespace etcdop::plan
