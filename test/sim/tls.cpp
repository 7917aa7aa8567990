#include "sim/tls.h"

#include <algorithm>
#include <utility>

#include "api/releases.h"
#include "plan/model/trust.h"
#include "plan/model/view.h"
#include "plan/tls/issuing.h"

namespace etcdop::sim {
namespace {

using Change = plan::SaveAuthority::Change;
using Phase = plan::Authority::Phase;

constexpr Duration kKubeletSyncPeriod = 60s;
constexpr std::size_t kPeer = std::to_underlying(plan::TlsRole::Peer);
constexpr std::size_t kServer = std::to_underlying(plan::TlsRole::Server);

std::array<const std::string*, 3> names_in(const api::StaticTls& secrets) {
  return {&secrets.peer_secret, &secrets.server_secret, &secrets.operator_secret};
}

std::string hash_of(const std::optional<Certificates>& certificates) {
  std::string hash;
  for (std::size_t role = 0; certificates && role < certificates->size(); ++role) hash += (*certificates)[role].id;
  return hash;
}

Time first_expiry(const Certificates& certificates) {
  return std::ranges::min_element(certificates, {}, &Certificate::expiry)->expiry;
}

bool accepts(const World& world, const std::vector<std::string>& trust, const Certificate& certificate) {
  return world.now < certificate.expiry && std::ranges::contains(trust, certificate.ca);
}

plan::Credential check_secret(const World& world, const api::StaticTls& secrets, std::size_t role) {
  const auto names = names_in(secrets);
  plan::Credential credential{.role = static_cast<plan::TlsRole>(role), .secret = *names[role]};
  const auto secret = world.secrets.find(credential.secret);
  if (secret == world.secrets.end()) {
    credential.missing = true;
    credential.problem = "it does not exist";
    return credential;
  }
  const Certificate& certificate = secret->second.certificate;
  credential.hash = certificate.id;
  credential.cas = secret->second.bundle;
  credential.expiry = certificate.expiry;
  credential.issued = certificate.issued;
  // The server's and the operator's certificates are each checked against the other's bundle.
  const auto verifier = world.secrets.find(*names[role == kPeer ? kPeer : 3 - role]);
  if (world.now >= certificate.expiry)
    credential.problem = "it has expired";
  else if (verifier != world.secrets.end() && !accepts(world, verifier->second.bundle, certificate))
    credential.problem = "it does not lead to a CA in the bundle";
  else if (verifier != world.secrets.end())
    credential.needs = {certificate.ca};
  return credential;
}

void read_credentials(const World& world, const api::StaticTls& secrets, plan::Observed& observed) {
  const auto names = names_in(secrets);
  for (std::size_t role = 0; role < names.size(); ++role) {
    if (names[role]->empty() || std::ranges::contains(observed.credentials, *names[role], &plan::Credential::secret))
      continue;
    observed.credentials.push_back(check_secret(world, secrets, role));
  }
}

void read_issued(const World& world, const api::ClusterSpec& spec, plan::Observed& observed) {
  observed.authority = {.name = plan::authority_secret_name(kClusterName)};
  if (const auto& authority = world.authority) {
    observed.authority.owner = owner_of(authority->owner_uid, observed.uid);
    observed.authority.content = *authority;
  }
  for (std::string& name : plan::leaf_secret_names(observed, spec)) {
    auto& leaf = observed.leaves.emplace_back(std::move(name));
    if (const auto secret = world.secrets.find(leaf.name); secret != world.secrets.end()) {
      leaf.owner = owner_of(secret->second.owner_uid, observed.uid);
      leaf.content = secret->second.leaf;
    }
  }
}

}  // namespace

bool uses_tls(const Pod& pod) { return !pod.secrets.peer_secret.empty() || !pod.secrets.server_secret.empty(); }

bool refresh_mounts(World& world, Pod& pod) {
  PodCertificates& own = pod.certificates;
  if (!uses_tls(pod)) return true;
  if (own.mounted && !pod.config_changed && world.now - own.refreshed < kKubeletSyncPeriod) return true;
  Certificates mounted;
  const auto names = names_in(pod.secrets);
  for (std::size_t role = 0; role < names.size(); ++role) {
    if (names[role]->empty()) continue;
    const auto secret = world.secrets.find(*names[role]);
    if (secret == world.secrets.end()) return own.mounted.has_value();
    mounted[role] = secret->second.certificate;
  }
  // The kubelet's own cache of Secrets may lag.
  if (!own.mounted || world.dice.percent(world.pace)) own.mounted = mounted;
  own.refreshed = world.now;
  return true;
}

void take_up_certificates(World& world, Pod& pod) {
  PodCertificates& own = pod.certificates;
  if (!own.mounted) return;
  const std::string mounted = hash_of(own.mounted);
  const bool approved = mounted == pod.launcher->config.tls.approved;
  const bool any_will_do = !own.in_use || world.now + 10s >= first_expiry(*own.in_use);
  if (mounted != hash_of(own.in_use) && (approved || any_will_do)) {
    world.note("launcher {} takes up certificates {} of CA {}", pod.name, mounted, (*own.mounted)[kPeer].ca);
    const bool unapproved = !approved || (!own.in_use && pod.disk->cluster != nullptr);
    own.in_use = own.mounted;
    for (Certificate& certificate : *own.in_use) certificate.unapproved = unapproved;
    if (api::has(pod.launcher->command.version, api::Feature::ReloadsCertificates)) own.shown = *own.in_use;
    world.busy = true;
  }
  pod.launcher->launcher_status.tls_in_use = hash_of(own.in_use);
}

void load_certificates(Pod& pod) {
  PodCertificates& own = pod.certificates;
  if (!own.in_use) return;
  own.shown = *own.in_use;
  own.peer_trust = pod.launcher->config.tls.peer_trust;
  own.client_trust = pod.launcher->config.tls.client_trust;
}

bool peers_connect(const World& world, const Pod& one, const Pod& other) {
  if (&one == &other || (!one.from.tls.peer_https && !other.from.tls.peer_https)) return true;
  return accepts(world, one.certificates.peer_trust, other.certificates.shown[kPeer]) &&
         accepts(world, other.certificates.peer_trust, one.certificates.shown[kPeer]);
}

bool is_split_by_sudden_ca(const World& world, const Pod& one, const Pod& other) {
  const auto is_sudden = [&](const Pod& pod) { return world.sudden_cas.contains(pod.certificates.shown[kPeer].ca); };
  return !peers_connect(world, one, other) && (is_sudden(one) || is_sudden(other));
}

bool admits_client(const World& world, const Pod& pod, const Certificate& client) {
  const PodCertificates& own = pod.certificates;
  return pod.secrets.server_secret.empty() ||
         (accepts(world, own.client_trust, client) && world.now < own.shown[kServer].expiry);
}

// etcd never loads the operator's certificate. The launcher uses that, and takes up a new one at once.
bool has_expired(const World& world, const Pod& pod) {
  auto in_use = pod.certificates.shown;
  if (pod.certificates.in_use) in_use.back() = pod.certificates.in_use->back();
  return world.now >= first_expiry(in_use);
}

void read_secrets(const World& world, plan::Observed& observed) {
  observed.credentials.clear();
  observed.leaves.clear();
  observed.authority = {};
  const auto read_for = [&](const api::ClusterSpec& spec) {
    read_credentials(world, plan::wanted_secrets(observed, spec), observed);
    const auto policy = plan::issuing_policy(observed, spec);
    if (policy && observed.authority.name.empty()) read_issued(world, spec, observed);
  };
  if (observed.findings.errors.empty()) read_for(observed.spec);
  if (!observed.state) return;
  read_for(observed.state->spec);
  for (const auto& [id, from] : observed.state->templates) read_credentials(world, from.tls.secrets, observed);
  for (const plan::Pod& pod : observed.pods)
    if (plan::named(observed.state->members, pod.name) != nullptr) read_credentials(world, pod.secrets, observed);
}

Result<> save_authority(World& world, const plan::SaveAuthority& save, const std::string& owner_uid) {
  if (!world.authority && save.change != Change::Create) return fail(Code::NotFound, "not found");
  if (save.change == Change::Create) {
    world.authority = AuthoritySecret{{.issued = world.now, .expiry = world.now + save.validity}, world.new_uid()};
    if (!world.pods.empty() || !world.clusters.empty()) world.sudden_cas.insert(world.authority->signer);
  }
  AuthoritySecret& authority = *world.authority;
  if (save.change == Change::Introduce) {
    authority.phase = Phase::Introducing;
    authority.next_id = authority.next_peer_ca = authority.next_client_ca = world.new_uid();
    authority.next_issued = world.now;
    authority.next_expiry = world.now + save.validity;
  } else if (save.change == Change::Promote) {
    if (world.now >= authority.expiry) world.sudden_cas.insert(authority.next_id);
    authority = {{.phase = Phase::Retiring, .issued = authority.next_issued, .expiry = authority.next_expiry},
                 authority.next_id,
                 authority.signer};
  } else if (save.change == Change::Retire) {
    authority.phase = Phase::Steady;
    authority.previous.clear();
  }
  authority.state = authority.signer + "/" + authority.next_id + "/" + authority.previous;
  authority.owner_uid = save.owned ? owner_uid : "";
  return {};
}

Result<> issue_certificate(World& world, const plan::IssueCertificate& issue, const std::string& owner_uid) {
  if (!world.authority) return fail(Code::NotFound, "not found");
  const AuthoritySecret& authority = *world.authority;
  const Time expiry = std::min(world.now + issue.validity, authority.expiry);
  Secret& secret = world.secrets[issue.secret];
  secret = {.certificate = {world.new_uid(), authority.signer, expiry},
            .bundle = {authority.signer, authority.next_id, authority.previous},
            .leaf = plan::Leaf{issue.request, authority.state, issue.state_since, world.now, expiry},
            .owner_uid = owner_uid};
  std::erase(secret.bundle, "");
  return {};
}

void write_static_secrets(World& world, const std::string& ca, bool keeps_old_ca) {
  const auto present = world.secrets.find(kStaticSecrets[0]);
  const bool is_new = present == world.secrets.end() || present->second.certificate.ca != ca;
  if (is_new && (!world.pods.empty() || !world.clusters.empty())) world.sudden_cas.insert(ca);
  for (const char* name : kStaticSecrets) {
    Secret& secret = world.secrets[name];
    secret.certificate = {.id = world.new_uid(), .ca = ca, .issued = world.now};
    if (!keeps_old_ca) secret.bundle.clear();
    if (!std::ranges::contains(secret.bundle, ca)) secret.bundle.push_back(ca);
  }
}

}  // namespace etcdop::sim
