#include "plan/model/tls_secrets.h"

#include "plan/model/names.h"

namespace etcdop::plan {
namespace {

constexpr char kPeerTlsApproval[] = "peer-tls";

bool peers_use(const Observed& observed, const std::string& secret) {
  return observed.state && std::ranges::any_of(observed.state->templates, [&](const auto& entry) {
           return entry.second.tls.secrets.peer_secret == secret;
         });
}

// Peer TLS replaces every member, and a takeover restarts none unasked.
bool awaits_peer_tls_approval(const Observed& observed) {
  return observed.approval != kPeerTlsApproval && std::ranges::any_of(observed.pods, [](const Pod& pod) {
           return pod.legacy && pod.owner != Owner::Another && pod.secrets.peer_secret.empty();
         });
}

std::string peer_stand_in(const Observed& observed, const std::string& server_secret) {
  std::string issued = issued_secrets(observed.name).peer_secret;
  if (peers_use(observed, issued) && (observed.may_write_secrets || observed.authority.content)) return issued;
  if (peers_use(observed, server_secret)) return server_secret;
  if (awaits_peer_tls_approval(observed)) return "";
  // The operator's own is better: under the server's CA, every client could pass for a peer.
  if (observed.may_write_secrets) return issued;
  return observed.server_secret_fits_peers ? server_secret : "";
}

}  // namespace

api::StaticTls issued_secrets(const std::string& cluster) {
  return {cluster + "-auto-peer", cluster + "-auto-server", cluster + "-auto-operator"};
}

api::StaticTls named_secrets(const std::string& cluster, const api::ClusterSpec& spec) {
  if (const auto& manager = spec.tls.cert_manager)
    return {"", cluster + "-cm-server", cluster + "-cm-operator", manager->ca_config_map, manager->ca_key};
  return spec.tls.automatic ? issued_secrets(cluster) : spec.tls.given;
}

api::StaticTls wanted_secrets(const Observed& observed, const api::ClusterSpec& spec) {
  api::StaticTls secrets = named_secrets(observed.name, spec);
  if (lacks_peer_secret(spec)) secrets.peer_secret = peer_stand_in(observed, secrets.server_secret);
  return secrets;
}

bool lacks_peer_secret(const api::ClusterSpec& spec) {
  return spec.tls.for_clients() && !spec.tls.automatic && spec.tls.given.peer_secret.empty();
}

std::optional<Condition> open_peer_port(const View& view) {
  const auto is_open = [](const MemberView& member) {
    return member.built_from->tls.client_https() && !member.peer_url.starts_with("https:");
  };
  if (!view.any(is_open)) return std::nullopt;
  const auto because = [](Reason reason, const std::string& next) {
    return Condition{Type::PeerPortProtected, false, reason, "port 2380 serves keys without a certificate" + next};
  };
  if (!lacks_peer_secret(view.spec) || !wanted_secrets(view.observed, view.spec).peer_secret.empty())
    return because(Reason::RollingOut, " until the members have been replaced");
  if (awaits_peer_tls_approval(view.observed))
    return because(Reason::AwaitingApproval,
                   ". To replace the members, one at a time: " + approval_command(view.observed, kPeerTlsApproval));
  return because(
      Reason::NoPeerCertificate,
      "; set spec.TLS.static.member.peerSecret, or let the operator create and update Secrets and restart it");
}

}  // namespace etcdop::plan
