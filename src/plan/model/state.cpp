#include "plan/model/state.h"

#include <algorithm>

#include "base/overloaded.h"
#include "base/text.h"
#include "plan/model/first_revision.h"

namespace etcdop::plan {

std::string Template::pod_id() const {
  std::string text = pod.json + (pod.pvc ? "|claim|" : "|emptyDir|") + etcdop::join(advertise_client_urls, ",");
  if (tls.any()) {
    text += etcdop::join({"", tls.secrets.peer_secret, tls.secrets.server_secret, tls.secrets.operator_secret}, "|");
    text += tls.peer_https ? "|https" : "|http";
    if (tls.without_client_certificates) text += "|passwords";
  }
  if (!registry.empty()) text += "|" + registry;
  return to_hex(stable_hash(text));
}

std::string Template::id() const {
  return to_hex(
      stable_hash(pod_id() + (pod.pvc ? pod.pvc->json : "") + tls.secrets.ca_config_map + tls.secrets.ca_key));
}

bool Member::enters_by(Entry entry) const {
  return std::visit(Overloaded{[](const Active&) { return false; },
                               [&](const auto& on_its_way) { return on_its_way.entry == entry; }},
                    membership);
}

const std::string& Member::nonce() const {
  static const std::string none;
  if (const auto* authorized = std::get_if<StartAuthorized>(&membership)) return authorized->nonce;
  return active() ? std::get<Active>(membership).nonce : none;
}

void Member::authorize(std::string nonce) {
  const auto* planned = std::get_if<Planned>(&membership);
  invariant(planned != nullptr, "a member that may have run gets no start token");
  membership = StartAuthorized{planned->entry, std::move(nonce)};
}

void Member::revoke() {
  membership = active() ? Membership(Active{}) : Planned{joining() ? Entry::Join : Entry::Bootstrap};
}

bool Origin::Delivering::operator==(const Delivering&) const = default;

Member& ClusterState::member(const std::string& name) {
  const auto found = std::ranges::find(members, name, &Member::name);
  invariant(found != members.end(), "the member is in the cluster state");
  return *found;
}

std::int64_t ClusterState::least_revision() const {
  if (first_revision != 0 || !last_recovery || last_recovery->source == kEmptySource) return first_revision;
  return high_revision_at(last_recovery->time);
}

}  // namespace etcdop::plan
