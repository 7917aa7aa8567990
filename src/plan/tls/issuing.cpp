#include "plan/tls/issuing.h"

#include <set>

#include "base/json.h"
#include "base/text.h"
#include "plan/model/names.h"
#include "plan/model/trust.h"
#include "plan/tls/cert_manager.h"
#include "plan/tls/host_names.h"

namespace etcdop::plan {
namespace {

using Phase = Authority::Phase;

constexpr Duration kExpiryWarning = 21 * 24h;
constexpr char kCipherVariable[] = "ETCD_CIPHER_SUITES";

api::AutoTls policy_of(const View& view) { return *issuing_policy(view.observed, view.spec); }

bool mounts_issued(const Observed& observed, std::string api::StaticTls::* role) {
  return observed.state && std::ranges::any_of(observed.state->templates, [&](const auto& entry) {
           return entry.second.tls.secrets.*role == issued_secrets(observed.name).*role;
         });
}

std::vector<api::ClientCertificate> clients_of(const std::string& cluster, const api::AutoTls& tls) {
  std::vector<api::ClientCertificate> clients = tls.clients;
  const std::string standard = cluster + "-client-tls";
  if (!std::ranges::contains(clients, standard, &api::ClientCertificate::secret)) clients.push_back({standard, ""});
  return clients;
}

std::vector<IssueCertificate> wanted_leaves(const View& view) {
  const std::string& cluster = view.observed.name;
  const api::AutoTls tls = policy_of(view);
  const std::set<std::string> members = member_names(view);
  std::set<std::string> server = server_names(view, tls.extra_names);
  server.insert({"localhost", "127.0.0.1", "::1"});

  // etcd's auth takes a common name for a user's, so only clients that ask for one have one.
  // 3.2 alone goes by that name even after a login, so there the operator needs one too.
  const bool acts_as_root = !view.spec.root_secret.empty() && !view.cluster_has(api::Feature::LoginBeforeCommonName);
  const api::StaticTls secrets = issued_secrets(cluster);
  std::vector<IssueCertificate> leaves{
      {.secret = secrets.peer_secret, .for_peers = true, .names = {members.begin(), members.end()}},
      {.secret = secrets.server_secret, .names = {server.begin(), server.end()}},
      {.secret = secrets.operator_secret, .common_name = acts_as_root ? "root" : ""}};
  for (const auto& [secret, common_name] : clients_of(cluster, tls))
    leaves.push_back({.secret = secret, .common_name = common_name});
  for (IssueCertificate& leaf : leaves) {
    leaf.validity = tls.validity;
    leaf.rsa = tls.rsa;
    leaf.request = request_of(leaf);
  }
  return leaves;
}

template <typename Content>
bool is_usable(const KeptSecret<Content>& secret) {
  return !secret.foreign && secret.owner != Owner::Another;
}

// A fleet that was made in one day falls due in one day. So a renewal gives way to others, but only for so long.
bool is_due_for_renewal(const View& view, Time issued, Duration life) {
  return view.now >= issued + (view.observed.issuer_is_busy ? life * 3 / 4 : life * 2 / 3);
}

// Clients have had this long to pick up each change of the bundle.
bool clients_have_had_time(const View& view) {
  const Authority& authority = *view.observed.authority.content;
  const Duration wait = std::min<Duration>(policy_of(view).ca_validity / 12, 30 * 24h);
  return std::ranges::all_of(view.observed.leaves, [&](const KeptSecret<Leaf>& leaf) {
    return !is_usable(leaf) || (leaf.content && leaf.content->authority_state == authority.state &&
                                view.now - leaf.content->state_since >= wait);
  });
}

std::string incident_of(const Authority& authority) { return "rotate-ca-" + authority.next_id; }

bool awaits_approval(const View& view) {
  return policy_of(view).manual_ca_rotation && view.observed.approval != incident_of(*view.observed.authority.content);
}

std::optional<std::pair<SaveAuthority::Change, std::string>> next_change(const View& view) {
  using Change = SaveAuthority::Change;
  const auto& authority = view.observed.authority.content;
  // Once the CA has expired nothing works, so there is nothing left to wait for.
  const bool expired = authority && view.now >= authority->expiry;
  if (expired && authority->phase == Phase::Introducing && view.now < authority->next_expiry)
    return {{Change::Promote, "signing with the next CA, since the old one has expired"}};
  if (!authority || expired)
    return {{Change::Create, expired ? "replacing the expired CA" : "making the cluster's CA"}};
  const Duration life = std::min(authority->expiry - authority->issued, policy_of(view).ca_validity);
  switch (authority->phase) {
    case Phase::Steady:
      if (is_due_for_renewal(view, authority->issued, life))
        return {{Change::Introduce, "adding the next CA to the bundles"}};
      break;
    case Phase::Introducing:
      if (view.now >= authority->next_expiry)
        return {{Change::Introduce, "replacing the next CA, which expired unused"}};
      if (all_trust(view, {authority->next_peer_ca}, {authority->next_client_ca}) && clients_have_had_time(view) &&
          !awaits_approval(view)) {
        return {{Change::Promote, "signing with the new CA"}};
      }
      break;
    case Phase::Retiring:
      if (behind_on_tls(view) == nullptr && clients_have_had_time(view))
        return {{Change::Retire, "dropping the old CA from the bundles"}};
      break;
  }
  return std::nullopt;
}

// Whether it is left as it is.
bool keep_authority(const View& view, std::vector<Step>& steps) {
  const auto& secret = view.observed.authority;
  if (!is_usable(secret)) return false;
  // It outlives the EtcdCluster whenever the PVCs do, since clients of the revived cluster still trust it.
  const bool has_pvcs = view.spec.pod.pvc || view.any(&MemberView::durable);
  SaveAuthority save{.validity = policy_of(view).ca_validity,
                     .owned = !has_pvcs || view.spec.delete_volumes,
                     .rsa = policy_of(view).rsa};
  if (const auto change = next_change(view)) {
    save.change = change->first;
    steps.push_back({save, change->second, {{secret.content ? "CARotation" : "CACreated", change->second}}});
    return false;
  }
  if ((secret.owner == Owner::Us) != save.owned) steps.push_back({save, "setting the owner of Secret " + secret.name});
  return true;
}

void keep_leaves(const View& view, std::vector<Step>& steps) {
  const Authority& authority = *view.observed.authority.content;
  for (IssueCertificate& wanted : wanted_leaves(view)) {
    const KeptSecret<Leaf>* secret = named(view.observed.leaves, wanted.secret);
    if (secret == nullptr || !is_usable(*secret)) continue;
    const auto& leaf = secret->content;
    const bool same_state = leaf && leaf->authority_state == authority.state;
    // Once the spec no longer says what to ask for, a certificate is left as it is for as long as it serves.
    const bool in_spec = view.spec.tls.automatic || (wanted.for_peers && issues_certificates(view.observed, view.spec));
    const bool as_asked = same_state && (leaf->request == wanted.request || !in_spec);
    if (as_asked && !is_due_for_renewal(view, leaf->issued, in_spec ? wanted.validity : leaf->expiry - leaf->issued))
      continue;
    wanted.state_since = same_state ? leaf->state_since : view.now;
    std::string reason = "issuing the certificate in Secret " + wanted.secret;
    std::vector<Event> events;
    if (!leaf && !view.spec.root_secret.empty() && !wanted.common_name.empty() &&
        wanted.secret != issued_secrets(view.observed.name).operator_secret) {
      events.push_back({"CommonName", "Secret " + wanted.secret + ": " + kCommonNameWarning, true});
    }
    steps.push_back({std::move(wanted), std::move(reason), std::move(events)});
  }
}

Condition certificates_valid(const View& view) {
  const auto invalid = [](Reason reason, std::string message) {
    return Condition{Type::CertificatesValid, false, reason, std::move(message)};
  };
  const auto clash = [&](const std::string& name) {
    return invalid(Reason::SecretClash,
                   "Secret " + name + " belongs to something else; delete it, or stop using TLS.auto");
  };
  if (view.spec.tls.automatic && !is_usable(view.observed.authority)) return clash(view.observed.authority.name);
  for (const auto& leaf : view.observed.leaves)
    if (view.spec.tls.automatic && !is_usable(leaf)) return clash(leaf.name);
  for (const Credential& credential : view.observed.credentials) {
    if (credential.problem.empty()) continue;
    if (!credential.missing) return invalid(Reason::CertificateUnusable, credential.problem);
    if (auto awaited = awaited_from_cert_manager(view, credential.secret)) return *awaited;
    const bool is_about_to_be_issued = named(view.observed.leaves, credential.secret) != nullptr;
    return invalid(is_about_to_be_issued ? Reason::Creating : Reason::SecretMissing, credential.problem);
  }
  return {Type::CertificatesValid, true, Reason::Checked, ""};
}

Condition certificates_expiring(const View& view) {
  const Credential* first = nullptr;
  for (const Credential& credential : view.observed.credentials)
    if (credential.expiry != Time{} && (first == nullptr || credential.expiry < first->expiry)) first = &credential;
  // cert-manager renews with a third of the time left, however short that is.
  const auto is_due = [&](const Credential& one) {
    const Duration left = one.expiry - view.now;
    return left <= kExpiryWarning && (!view.spec.tls.cert_manager || left <= (one.expiry - one.issued) / 6);
  };
  if (first == nullptr || !is_due(*first)) return {Type::CertificatesExpiring, false, Reason::NotExpiring, ""};
  return {Type::CertificatesExpiring, true, Reason::RenewalDue,
          "the certificate in Secret " + first->secret + ", or its CA, expires at " + format_time(first->expiry)};
}

Condition rotating_ca(const View& view) {
  const auto& authority = view.observed.authority.content;
  if (!authority || authority->phase == Phase::Steady) return {Type::RotatingCA, false, Reason::NotRotating, ""};
  if (authority->phase == Phase::Retiring)
    return {Type::RotatingCA, true, Reason::Retiring, "the new CA signs, and the old one is still trusted"};
  const bool published = std::ranges::all_of(view.observed.leaves, [&](const KeptSecret<Leaf>& leaf) {
    return !is_usable(leaf) || (leaf.content && leaf.content->authority_state == authority->state);
  });
  if (!published || !awaits_approval(view))
    return {Type::RotatingCA, true, Reason::Introducing, "the next CA is being added to the bundles"};
  return {Type::RotatingCA, true, Reason::AwaitingApproval,
          "the CA expires at " + format_time(authority->expiry) +
              ". Once all clients have loaded the new ca.crt, run: " +
              approval_command(view.observed, incident_of(*authority))};
}

}  // namespace

std::string request_of(const IssueCertificate& leaf) {
  return to_hex(stable_hash(leaf.common_name + "|" + join(leaf.names, ",") + "|" + format_duration(leaf.validity) +
                            (leaf.rsa ? "|RSA" : "")));
}

bool issues_certificates(const Observed& observed, const api::ClusterSpec& spec) {
  return wanted_secrets(observed, spec).peer_secret == issued_secrets(observed.name).peer_secret;
}

std::optional<api::AutoTls> issuing_policy(const Observed& observed, const api::ClusterSpec& spec) {
  if (spec.tls.automatic) return spec.tls.automatic;
  if (issues_certificates(observed, spec)) return api::AutoTls{};
  if (mounts_issued(observed, &api::StaticTls::peer_secret)) return api::AutoTls{.manual_ca_rotation = true};
  return std::nullopt;
}

std::vector<std::string> leaf_secret_names(const Observed& observed, const api::ClusterSpec& spec) {
  const api::StaticTls secrets = issued_secrets(observed.name);
  if (!spec.tls.automatic && !mounts_issued(observed, &api::StaticTls::server_secret)) return {secrets.peer_secret};
  std::vector<std::string> names{secrets.peer_secret, secrets.server_secret, secrets.operator_secret};
  for (const api::ClientCertificate& client : clients_of(observed.name, *issuing_policy(observed, spec)))
    names.push_back(client.secret);
  return names;
}

void sync_secrets(const View& view, std::vector<Step>& steps) {
  if (issuing_policy(view.observed, view.spec) && !view.observed.authority.name.empty() && keep_authority(view, steps))
    keep_leaves(view, steps);
}

std::vector<Condition> tls_conditions(const View& view) {
  std::vector<Condition> conditions;
  if (!view.observed.credentials.empty())
    conditions = {certificates_valid(view), view.spec.tls.automatic ? rotating_ca(view) : certificates_expiring(view)};
  if (auto open = open_peer_port(view)) conditions.push_back(std::move(*open));
  return conditions;
}

std::optional<Event> cipher_warning(const api::ClusterSpec& spec) {
  if (!spec.tls.automatic || !spec.pod.env_names.contains(kCipherVariable)) return std::nullopt;
  const std::string algorithm = spec.tls.automatic->rsa ? "RSA" : "ECDSA";
  for (const Json policy = Json::parse(spec.pod.json); const Json& variable : at(policy, {"etcdEnv"})) {
    const std::string suites = string_at(variable, {"value"});
    if (string_at(variable, {"name"}) != kCipherVariable || suites.empty() || suites.contains("_" + algorithm + "_"))
      continue;
    return Event{"CipherSuites",
                 "none of etcd's cipher suites is for " + algorithm +
                     " keys, so no client can use TLS 1.2; add one, or change spec.TLS.auto.keyAlgorithm",
                 true};
  }
  return std::nullopt;
}

}  // namespace etcdop::plan
