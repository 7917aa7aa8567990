#include "base/text.h"
#include "plan/adoption/original.h"
#include "plan/names.h"
#include "plan/rules/rules.h"
#include "plan/tls.h"
#include "plan/upkeep/upkeep.h"

namespace etcdop::plan {
namespace {

// CoreDNS, as kubeadm installs it, caches an answer for 30 s.
constexpr Duration kAddressLifetime = 45s;

std::string recorded_cluster(const View& view) {
  std::vector<std::string> entries;
  entries.reserve(view.members.size());
  for (const Member& member : view.members) entries.push_back(member.name + "=" + member.peer_url);
  return etcdop::join(entries, ",");
}

std::string listed_cluster(const View& view) {
  if (view.membership == nullptr) return recorded_cluster(view);
  std::vector<std::string> entries;
  entries.reserve(view.membership->members.size());
  for (const EtcdMember& listed : view.membership->members) {
    entries.push_back(name_of_peer(listed.peer_url) + "=" + listed.peer_url);
  }
  return etcdop::join(entries, ",");
}

std::string founding_cluster(const View& view) {
  return view.record->founders.empty() ? recorded_cluster(view) : view.record->founders;
}

std::optional<api::Grant> grant_for(const View& view, const MemberView& member) {
  using Kind = api::Grant::Kind;
  if (member.pod == nullptr) return std::nullopt;
  const bool unchecked = !view.has(Safeguard::OneGrant) && member.may_have_run() && member.awaits_grant();
  if (unchecked && view.record->cluster_id != 0) {
    return api::Grant{Kind::Bootstrap, member.report()->nonce, founding_cluster(view)};
  }
  // Until the orders name the cluster, a spent grant is the pod's only sign that its member has run.
  if (member.nonce.empty())
    return member.active() && view.record->cluster_id == 0 ? member.pod->orders.grant : std::nullopt;
  // The claim says first that its member may have run, or a lost record could lead to a second bootstrap.
  // One that is being deleted revives nothing, and its member moves off it once it runs.
  const Claim* claim = member.claim;
  const bool noted =
      !member.durable() || (claim != nullptr && (claim->terminating || (claim->note && claim->note->may_have_run)));
  const bool joining = member.stage == Member::Stage::Joining;
  if (!member.awaits_grant() || member.report()->nonce != member.nonce || !noted ||
      (joining && member.listed == nullptr && !may_vote_before_start(view, member))) {
    return member.pod->orders.grant;
  }
  if (joining) return api::Grant{Kind::Join, member.nonce, listed_cluster(view)};
  return api::Grant{view.record->seed ? Kind::Restore : Kind::Bootstrap, member.nonce, view.record->founders};
}

void update_addresses(const View& view, api::Orders& orders) {
  api::StringMap addresses;
  for (const MemberView& peer : view.members) {
    if (peer.pod != nullptr && !peer.pod->ip.empty() && !peer.pod->finished) {
      addresses[host_of_peer(peer.peer_url)] = peer.pod->ip;
    }
  }
  if (std::ranges::includes(orders.addresses, addresses)) return;
  orders.addresses = std::move(addresses);
  orders.addresses_until = view.now + kAddressLifetime;
}

}  // namespace

api::Orders orders_for(const View& view, const MemberView& member) {
  api::Orders orders = member.pod != nullptr ? member.pod->orders : api::Orders{};
  orders.grant = grant_for(view, member);
  orders.cluster_id = view.record->cluster_id;
  orders.inherited = member.inherited;
  const bool seeded = member.stage == Member::Stage::Founding || (member.active() && !member.nonce.empty());
  orders.seed = seeded ? view.record->seed : std::nullopt;
  orders.seed_cluster = orders.seed ? founding_cluster(view) : "";
  orders.tls = tls_orders_for(view, member);
  orders.handover = view.record->incident && member.may_have_run() ? view.observed.salvage.handover : api::Handover{};
  // Nothing in the original's pod reads its orders. They only remember its cluster and its CAs.
  if (in_original_pod(member)) return orders;
  update_addresses(view, orders);
  // Unchanged while the pod is stopping, or its container is being replaced.
  if (member.pod == nullptr || (!member.pod->terminating && member.report() != nullptr && !member.restart_pending())) {
    orders.hold = !member.durable() && (view.voters == 1 || view.spec.size == 1);
  }
  return orders;
}

}  // namespace etcdop::plan
