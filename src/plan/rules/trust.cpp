// etcd reads its CAs, and before 3.3 its certificates, only when it starts. The launcher restarts it in place.
//
// This rule goes by what the launchers say. The operator's own certificate may be the one that is not trusted yet.

#include "plan/quorum.h"
#include "plan/rules/rules.h"
#include "plan/tls.h"
#include "plan/upkeep/upkeep.h"

namespace etcdop::plan {
namespace {

Decision restart(const View& view, const MemberView& member) {
  api::Orders orders = orders_for(view, member);
  orders.tls = *tls_orders_after_restart(view, member);
  return take({SetOrders{member.name, member.pod->uid, std::move(orders)},
               "restarting etcd in " + member.name + " to load new CAs or certificates",
               {{"TrustUpdated", "Member " + member.name + " restarts to load new CAs or certificates"}}});
}

bool gives_no_service(const View& view, const MemberView& member) {
  if (member.healthy || member.serving()) return false;
  if (member.report() == nullptr) return !member.pod->ready;
  if (!member.report()->answering || !member.active()) return true;
  // It may be the survivor of a lost quorum, which gives no snapshot once restarted. With every member up and whole,
  // though, it is the certificates that keep them apart.
  return view.quorum ||
         !view.any([](const MemberView& other) { return other.report() == nullptr || !other.lost.empty(); });
}

}  // namespace

Decision trust(const View& view) {
  if (view.observed.credentials.empty() || hibernating(view)) return {};
  const MemberView* next = view.first(
      [&](const MemberView& member) { return member.lost.empty() && tls_orders_after_restart(view, member); },
      [&](const MemberView& member) { return std::pair(!gives_no_service(view, member), member.leader); });
  if (next == nullptr) return {};
  if (gives_no_service(view, *next)) return restart(view, *next);
  if (!next->serving()) return wait_for(next->name + " to answer before it loads new CAs");
  return when_restartable_for_trust(view, *next, restart(view, *next));
}

}  // namespace etcdop::plan
