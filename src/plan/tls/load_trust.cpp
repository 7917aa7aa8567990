// etcd reads its CAs, and before 3.3 its certificates, only when it starts. The launcher restarts it in place.

#include "plan/model/trust.h"
#include "plan/resources/resources.h"
#include "plan/safety/gate.h"
#include "plan/tls/issuing.h"

namespace etcdop::plan {

Decision load_trust(const View& view) {
  if (view.observed.credentials.empty()) return {};
  const auto is_down = [&](const MemberView& member) {
    return may_disrupt(view, member, Purpose::LoadTrustWhileDown).has_value();
  };
  const MemberView* next =
      view.first([&](const MemberView& member) { return !member.lost() && tls_config_after_restart(view, member); },
                 [&](const MemberView& member) { return std::pair(!is_down(member), member.leader); });
  if (next == nullptr) return {};
  const Purpose purpose = is_down(*next) ? Purpose::LoadTrustWhileDown : Purpose::LoadTrust;
  return with_permit(may_disrupt(view, *next, purpose), [&](const Permit& permit) {
    protocol::LauncherConfig config = launcher_config_for(view, *next);
    config.tls = *tls_config_after_restart(view, *next);
    return take({RestartEtcd{permit, std::move(config)},
                 "restarting etcd in " + next->name + " to load new CAs or certificates",
                 {{"TrustUpdated", "Member " + next->name + " restarts to load new CAs or certificates"}}});
  });
}

}  // namespace etcdop::plan
