#include "controller/observe/access.h"

#include <ranges>

#include "api/names.h"
#include "base/json.h"
#include "base/text.h"
#include "controller/observe/fresh_read.h"
#include "controller/observe/issuer.h"
#include "controller/observe/objects.h"
#include "plan/model/names.h"
#include "plan/model/tls_secrets.h"
#include "plan/tls/cert_manager.h"
#include "plan/tls/issuing.h"

namespace etcdop::controller {
namespace {

using plan::TlsRole;

constexpr std::size_t kMostIdentities = 4;
// Each login costs etcd a bcrypt hash, some 60 ms.
constexpr Duration kLoginProofLasts = 30s;
// For reconciles from the cache, which come ten times a second while a member starts, and change nothing.
constexpr Duration kSecretsLast = 1s;

}  // namespace

const Result<Secret>& Access::fetch(const kube::Client& kube, const std::string& ns, const std::string& name) {
  auto found = secrets_.find(name);
  if (found == secrets_.end()) found = secrets_.emplace(name, get_secret(kube, ns, name)).first;
  const Result<Secret>& secret = found->second;
  if (!secret && secret.error().code != Code::NotFound && secret.error().code != Code::Forbidden)
    outage_ = secret.error();
  return secret;
}

void Access::read_credentials(const kube::Client& kube, const api::StaticTls& names, const std::string& domain,
                              plan::Observed& observed, Time now) {
  const auto is_new = [&](TlsRole role, const std::string& name) {
    return !name.empty() && std::ranges::none_of(observed.credentials, [&](const plan::Credential& known) {
      return known.role == role && known.secret == name;
    });
  };
  const bool peers = is_new(TlsRole::Peer, names.peer_secret);
  const bool servers = is_new(TlsRole::Server, names.server_secret);
  const bool operators = is_new(TlsRole::Operator, names.operator_secret);
  if (!peers && !servers && !operators) return;

  const std::string& ns = observed.namespace_name;
  const auto extra_ca = get_ca(kube, ns, names.ca_config_map, names.ca_key);
  if (failed_with(extra_ca, Code::Unavailable)) outage_ = extra_ca.error();
  const auto files = [&](TlsRole role, const std::string& name) -> Result<TlsFiles> {
    RETURN_IF_ERROR(extra_ca);
    return fetch(kube, ns, name).and_then([&](const Secret& secret) { return tls_files_in(secret, role, *extra_ca); });
  };
  const std::string host = "member." + observed.name + "." + ns + ".svc" + domain;
  if (peers) {
    const auto peer = files(TlsRole::Peer, names.peer_secret);
    observed.credentials.push_back(check_credential(TlsRole::Peer, names.peer_secret, peer, peer, host, now));
  }
  if (!servers && !operators) return;
  const auto server = files(TlsRole::Server, names.server_secret);
  const auto client = files(TlsRole::Operator, names.operator_secret);
  if (servers)
    observed.credentials.push_back(check_credential(TlsRole::Server, names.server_secret, server, client, host, now));
  if (!operators) return;
  observed.credentials.push_back(check_credential(TlsRole::Operator, names.operator_secret, client, server, host, now));
  const auto same = [&](const TlsFiles& known) {
    return known.pair.certificate == client->pair.certificate && known.ca == client->ca;
  };
  if (observed.credentials.back().problem.empty() && std::ranges::none_of(identities_, same)) {
    identities_.insert(identities_.begin(), *client);
    if (identities_.size() > kMostIdentities) identities_.pop_back();
  }
}

// What is there to use, for an operator that cannot issue any.
void Access::weigh_peer_certificates(const kube::Client& kube, const api::ClusterSpec& spec, plan::Observed& observed,
                                     Time now) {
  const std::string authority = plan::authority_secret_name(observed.name);
  observed.authority = read_authority(authority, fetch(kube, observed.namespace_name, authority), observed);
  const api::StaticTls given = plan::named_secrets(observed.name, spec);
  plan::Observed as_peers{.name = observed.name, .namespace_name = observed.namespace_name};
  read_credentials(kube,
                   {.peer_secret = given.server_secret, .ca_config_map = given.ca_config_map, .ca_key = given.ca_key},
                   spec.pod.cluster_domain, as_peers, now);
  observed.server_secret_fits_peers = as_peers.credentials.front().problem.empty();
}

void Access::read_certificates(const kube::Client& kube, const api::ClusterSpec& spec, plan::Observed& observed) {
  for (const std::string& name : plan::certificate_names(observed.name, spec)) {
    const auto [known, is_new] = certificates_.try_emplace(name);
    const auto object = is_new ? kube.get(kube::kCertificates, observed.namespace_name, name) : fail(Error{});
    if (object) known->second = read_certificate(*object).seen_by(observed.uid);
    // The attempt to create it will say if the right or the kind is lacking.
    if (failed_with(object, Code::NotFound) || failed_with(object, Code::Forbidden)) known->second = {.name = name};
    if (known->second) observed.certificates.push_back(*known->second);
  }
}

// `value` keeps what it had if there is none.
plan::Auth::Presence Access::read_own_secret(const kube::Client& kube, const plan::Observed& observed,
                                             const std::string& name, const std::string& key, std::string& value) {
  using enum plan::Auth::Presence;
  const auto& secret = fetch(kube, observed.namespace_name, name);
  if (failed_with(secret, Code::NotFound)) return Missing;
  if (!secret || !is_made_for(*secret, observed.name)) return Unknown;
  if (secret->value(key).empty()) return Missing;
  value = secret->value(key);
  return Present;
}

void Access::read_passwords(const kube::Client& kube, const std::string& root_secret, plan::Observed& observed) {
  wanted_password_.clear();
  observed.auth.secret = root_secret;
  if (!root_secret.empty()) {
    const auto& secret = fetch(kube, observed.namespace_name, root_secret);
    wanted_password_ = secret.transform(&Secret::password).value_or("");
    if (wanted_password_.empty())
      observed.auth.secret_problem =
          secret ? "Secret " + root_secret + " lacks the key password" : secret.error().message;
  } else if (!expects_auth_) {
    return;
  }
  const auto& copy = fetch(kube, observed.namespace_name, plan::password_secret_name(observed.name));
  if (copy && !is_made_for(*copy, observed.name)) may_copy_password_ = false;
  copied_password_ = copy.transform(&Secret::password).value_or("");
  if (password_.empty()) password_ = wanted_password_.empty() ? copied_password_ : wanted_password_;
}

Result<> Access::read_secrets(const kube::Client& kube, plan::Observed& observed, Time now,
                              const plan::Settings& settings) {
  if (observed.fresh || outage_ || now - secrets_read_ >= kSecretsLast) {
    secrets_.clear();
    certificates_.clear();
    secrets_read_ = now;
  }
  outage_.reset();
  // The planner may follow either spec, and knows which.
  std::vector<const api::ClusterSpec*> specs;
  if (observed.findings.errors.empty()) specs.push_back(&observed.spec);
  if (observed.state && observed.state->spec.source != observed.spec.source) specs.push_back(&observed.state->spec);
  if (specs.empty()) return {};

  observed.may_write_secrets = may_write_secrets_;
  for (const api::ClusterSpec* spec : specs) {
    if (!may_write_secrets_ && plan::lacks_peer_secret(*spec)) weigh_peer_certificates(kube, *spec, observed, now);
    read_credentials(kube, plan::wanted_secrets(observed, *spec), spec->pod.cluster_domain, observed, now);
    const auto policy = plan::issuing_policy(observed, *spec);
    if (!policy || !observed.leaves.empty()) continue;
    const std::string authority = plan::authority_secret_name(observed.name);
    observed.authority = read_authority(authority, fetch(kube, observed.namespace_name, authority), observed);
    for (const std::string& name : plan::leaf_secret_names(observed, *spec))
      observed.leaves.push_back(read_leaf(name, fetch(kube, observed.namespace_name, name), observed));
  }
  if (observed.state) {
    for (const auto& [id, from] : observed.state->templates)
      read_credentials(kube, from.tls.secrets, from.pod.cluster_domain, observed, now);
    for (const plan::Pod& pod : observed.pods)
      if (observed.has_member(pod.name)) read_credentials(kube, pod.secrets, "", observed, now);
  }
  const api::ClusterSpec in_force = plan::spec_in_force(observed, settings, now);
  const bool has_state = observed.state && observed.state->owner_uid == observed.uid;
  const plan::Standby* standby = has_state && observed.state->standby ? &*observed.state->standby : nullptr;
  const std::string standby_secret = plan::standby_secret_name(observed.name);
  if (standby != nullptr || in_force.standby)
    observed.auth.standby_password = read_own_secret(kube, observed, standby_secret, "password", standby_password_);
  read_passwords(kube, standby != nullptr && standby->converting() == nullptr ? standby_secret : in_force.root_secret,
                 observed);
  read_certificates(kube, in_force, observed);
  if (has_state ? observed.state->defaults.signed_tokens : !in_force.root_secret.empty() || in_force.standby)
    observed.auth.token_key =
        read_own_secret(kube, observed, plan::token_key_secret_name(observed.name), "key", token_key_);
  if (in_force.tls.cert_manager) fetch(kube, observed.namespace_name, plan::managed_client_secret_name(observed.name));
  for (const auto& [name, secret] : secrets_)
    if (secret && is_made_for(*secret, observed.name)) observed.own_secrets[name] = secret->common;
  if (outage_) return fail(*outage_);
  return {};
}

void Access::try_login(const etcd::Pool& pool, plan::Observed& observed, Time now) {
  using State = plan::Auth::State;
  // After a restore the former members still answer for a moment, and their auth is not that of the new data.
  auto pods = std::views::filter(observed.pods, [&](const plan::Pod& one) { return observed.has_member(one.name); });
  // A member that refuses the login is alive, and its auth is on.
  const auto pod = std::ranges::max_element(pods, {}, [](const plan::Pod& one) {
    return std::pair(one.etcd && one.etcd->linearizable,
                     one.refusal == Code::Unauthenticated && one.launcher_status && one.launcher_status->serving);
  });
  if (pod == pods.end()) return;
  const bool answered = pod->etcd && pod->etcd->linearizable;
  if (!answered && pod->refusal != Code::Unauthenticated) return;
  plan::Auth& auth = observed.auth;
  auth.state = !answered || pod->etcd->auth_enabled ? State::Refused : State::Off;
  if (auth.state == State::Off) return;
  if (!std::exchange(expects_auth_, true) && wanted_password_.empty()) {
    auth.state = State::Unknown;  // until the copy has been read
    return;
  }

  const auto accept = [&](const std::string& password) {
    password_ = password;
    auth.state = password == wanted_password_ || wanted_password_.empty() ? State::SignedIn : State::OldPassword;
    auth.copy_is_current = password == copied_password_ || !may_copy_password_;
  };
  const bool settled = !password_.empty() && (password_ == wanted_password_ || wanted_password_.empty());
  if (answered && settled && now - password_proven_ < kLoginProofLasts) return accept(password_);
  password_proven_ = {};
  std::vector<std::string> tried{""};
  for (const std::string& password : {wanted_password_, password_, copied_password_, standby_password_}) {
    if (std::ranges::contains(tried, password)) continue;
    tried.push_back(password);
    etcd::Target target = target_for(*pod);
    target.login = {"root", password};
    const auto signed_in = pool.client(std::move(target)).check_login();
    if (signed_in) {
      password_proven_ = now;
      return accept(password);
    }
    if (signed_in.error().code != Code::Unauthenticated) {
      auth.state = State::Unknown;
      return;
    }
  }
}

etcd::Target Access::target_for(const plan::Pod& pod) const {
  const Route way = route(pod, api::kClientPort);
  etcd::Target target{way.address, way.port};
  if (!password_.empty()) target.login = {"root", password_};
  if (pod.secrets.server_secret.empty()) return target;
  const std::string trusted = join(pod.config.tls.client_trust, "");
  etcd::Tls& tls = target.tls.emplace();
  tls.ca = trusted;
  tls.server_name = plan::host_of_peer(pod.peer_url());
  const bool trust_unknown = pod.legacy && trusted.empty();
  for (const TlsFiles& identity : identities_) {
    if (!tls.ca.contains(identity.ca)) tls.ca += identity.ca;
    if (tls.certificate.empty() &&
        (trust_unknown || pki::verify_chain(identity.pair.certificate, trusted, wall_time()))) {
      tls.certificate = identity.pair.certificate;
      tls.key = identity.pair.key;
    }
  }
  return target;
}

Secret Access::secret(const std::string& name) const {
  const auto found = secrets_.find(name);
  return found != secrets_.end() && found->second ? *found->second : Secret{.name = name};
}

Result<std::vector<etcd::Target>> ready_members(const kube::Client& kube, const Key& key) {
  auto cluster = TRY(read_afresh(kube, key));
  plan::Observed& observed = cluster.observed;
  if (!observed.state && !observed.pods.empty())
    return fail(Code::NotReady, "waiting for EtcdCluster " + key.name + " to be taken over");
  // Its data has neither the source's users nor its leases' lifetimes, as they will be.
  if (observed.state && observed.state->standby)
    return fail(Code::NotReady, "waiting for EtcdCluster " + key.name + ", which is a standby, to be promoted");
  if (observed.state && observed.state->comparison)
    return fail(Code::NotReady, "waiting for the PVCs of EtcdCluster " + key.name + " to be compared with its backup");
  Access access;
  access.expect_auth();
  RETURN_IF_ERROR(access.read_secrets(kube, observed, wall_time()));
  std::vector<etcd::Target> targets;
  for (const plan::Pod& pod : observed.pods)
    if (observed.has_member(pod.name) && !pod.ip.empty() && pod.ready && !pod.terminating)
      targets.push_back(access.target_for(pod));
  return targets;
}

}  // namespace etcdop::controller
