#include "plan/model/trust.h"

#include "api/releases.h"
#include "base/text.h"

namespace etcdop::plan {
namespace {

using Cas = std::vector<std::string>;

bool uses_tls(const api::StaticTls& secrets) { return !secrets.peer_secret.empty() || !secrets.server_secret.empty(); }

// In the launcher's order. Null for one that was not read.
std::vector<const Credential*> credentials_of(const View& view, const api::StaticTls& secrets) {
  std::vector<const Credential*> found;
  const auto add = [&](TlsRole role, const std::string& name) {
    if (name.empty()) return;
    const auto& all = view.observed.credentials;
    const auto match =
        std::ranges::find_if(all, [&](const Credential& one) { return one.role == role && one.secret == name; });
    found.push_back(match == all.end() ? nullptr : &*match);
  };
  add(TlsRole::Peer, secrets.peer_secret);
  add(TlsRole::Server, secrets.server_secret);
  add(TlsRole::Operator, secrets.operator_secret);
  return found;
}

// Empty unless all of them can be used.
std::string hash_of(const View& view, const api::StaticTls& secrets) {
  std::string hash;
  for (const Credential* credential : credentials_of(view, secrets)) {
    if (credential == nullptr || !credential->problem.empty()) return "";
    hash += credential->hash;
  }
  return hash;
}

bool has_present_files(const View& view, const MemberView& member) {
  const bool known = member.answers() && !member.launcher_status()->tls_in_use.empty();
  return (known ? member.launcher_status()->tls_in_use : member.pod->config.tls.approved) ==
         hash_of(view, member.secrets());
}

bool is_current(const View& view, const MemberView& member) {
  if (member.pod == nullptr || !uses_tls(member.secrets())) return true;
  if (!has_present_files(view, member)) return false;
  // An older etcd shows the certificates that it started with, whatever is in its files.
  const protocol::LauncherStatus* launcher_status = member.launcher_status();
  const bool known = launcher_status != nullptr && !launcher_status->tls_in_use.empty();
  if (api::has(known ? launcher_status->version : member.pod->command.version, api::Feature::ReloadsCertificates))
    return true;
  return (known ? launcher_status->start_id : member.pod->config.tls.start_id)
      .ends_with(hash_of(view, member.secrets()));
}

void add_all(Cas& into, const Cas& cas) {
  for (const std::string& ca : cas) {
    const auto place = std::ranges::lower_bound(into, ca);
    if (place == into.end() || *place != ca) into.insert(place, ca);
  }
}

void set_trust(const View& view, const MemberView& member, protocol::TlsConfig& config) {
  const bool is_new = member.pod == nullptr;
  Cas peer;
  Cas client;
  // One that is out of touch may never have taken up what it was told to.
  bool old_cas_in_use = view.any([&](const MemberView& other) {
    return !is_current(view, other) || (other.is(Process::Unknown) && other.may_have_run() && !other.lost());
  });
  for (const Credential& credential : view.observed.credentials) {
    old_cas_in_use |= !credential.problem.empty();
    if (credential.role == TlsRole::Operator || (!credential.problem.empty() && !is_new)) continue;
    add_all(credential.role == TlsRole::Peer ? peer : client, credential.cas);
  }
  for (const MemberView& other : view.members) {
    if (!old_cas_in_use || other.pod == nullptr || (!is_new && &other != &member)) continue;
    add_all(peer, other.pod->config.tls.peer_trust);
    add_all(client, other.pod->config.tls.client_trust);
  }
  config.peer_trust = member.secrets().peer_secret.empty() ? Cas{} : std::move(peer);
  config.client_trust = member.secrets().server_secret.empty() ? Cas{} : std::move(client);
}

std::string start_id(const protocol::TlsConfig& config) {
  return to_hex(stable_hash(etcdop::join(config.peer_trust, "") + "|" + etcdop::join(config.client_trust, ""))) + "/" +
         config.approved;
}

// The CAs in these Secrets, for each port of the pod that has TLS.
void add_cas(const View& view, const api::StaticTls& secrets, const Pod& pod, protocol::TlsConfig& config) {
  for (const Credential* credential : credentials_of(view, secrets)) {
    if (credential == nullptr || !credential->problem.empty()) continue;
    if (credential->role == TlsRole::Peer && !pod.secrets.peer_secret.empty())
      add_all(config.peer_trust, credential->cas);
    if (credential->role == TlsRole::Server && !pod.secrets.server_secret.empty())
      add_all(config.client_trust, credential->cas);
  }
}

// The legacy operator's etcd read its Secrets itself. It is taken to have read what they hold when it is adopted,
// unless that was issued after its pod was made.
protocol::TlsConfig presumed_config(const View& view, const Pod& pod) {
  protocol::TlsConfig config{.approved = hash_of(view, pod.secrets)};
  if (config.approved.empty()) return {};
  add_cas(view, pod.secrets, pod, config);
  const auto is_newer = [&](const Credential* one) {
    return one->role != TlsRole::Operator && one->issued > pod.created;
  };
  config.start_id = start_id(config) + (std::ranges::any_of(credentials_of(view, pod.secrets), is_newer) ? "/" : "");
  return config;
}

}  // namespace

std::string shown_by(const protocol::LauncherStatus& status) {
  if (api::has(status.version, api::Feature::ReloadsCertificates)) return status.tls_in_use;
  return status.start_id.substr(status.start_id.find('/') + 1);
}

bool all_trust(const View& view, const Cas& peer_cas, const Cas& client_cas) {
  return !view.any([&](const MemberView& member) {
    // A lost member is never restarted, so it would hold up the others for good.
    if (member.pod == nullptr || !uses_tls(member.pod->secrets) || member.lost()) return false;
    const protocol::TlsConfig& config = member.pod->config.tls;
    const auto lacks = [](const Cas& trust, const Cas& cas) {
      return !trust.empty() &&
             !std::ranges::all_of(cas, [&](const std::string& ca) { return std::ranges::contains(trust, ca); });
    };
    const bool restarted = !member.answers() || member.launcher_status()->start_id == config.start_id;
    return !restarted || lacks(config.peer_trust, peer_cas) || lacks(config.client_trust, client_cas);
  });
}

std::string tls_obstacle(const View& view, const api::StaticTls& secrets) {
  for (const Credential* credential : credentials_of(view, secrets)) {
    if (credential == nullptr) return "the TLS Secrets to be read";
    if (!credential->problem.empty()) return "usable certificates: " + credential->problem;
    const Cas none;
    if (!all_trust(view, credential->role == TlsRole::Peer ? credential->needs : none,
                   credential->role == TlsRole::Operator ? credential->needs : none)) {
      return "all members to trust the CA of Secret " + credential->secret;
    }
  }
  return "";
}

protocol::TlsConfig tls_config_for(const View& view, const MemberView& member) {
  const api::StaticTls& secrets = member.secrets();
  if (!uses_tls(secrets)) return {};
  if (member.pod == nullptr) {
    protocol::TlsConfig config{.approved = hash_of(view, secrets)};
    set_trust(view, member, config);
    config.start_id = start_id(config);
    return config;
  }
  protocol::TlsConfig config = member.pod->config.tls;
  if (!member.restarts_in_place && config.start_id.empty()) return presumed_config(view, *member.pod);
  if (member.lost()) return config;  // it may yet start, and has not been made to trust them
  if (const std::string hash = hash_of(view, secrets); hash != config.approved && tls_obstacle(view, secrets).empty())
    config.approved = hash;
  return config;
}

bool awaits_mounted_certificates(const View& view, const MemberView& member) {
  const std::string& approved = member.pod->config.tls.approved;
  return !approved.empty() && !has_present_files(view, member) && approved == hash_of(view, member.pod->secrets);
}

std::optional<protocol::TlsConfig> tls_config_after_restart(const View& view, const MemberView& member) {
  if (member.pod == nullptr || member.pod->terminating || member.pod->finished || !uses_tls(member.pod->secrets))
    return std::nullopt;
  if (!member.restarts_in_place) return std::nullopt;  // it would not start again
  const protocol::TlsConfig& present = member.pod->config.tls;
  protocol::TlsConfig config = tls_config_for(view, member);
  set_trust(view, member, config);
  const bool new_trust = config.peer_trust != present.peer_trust || config.client_trust != present.client_trust;
  const bool new_leaves = !api::has(member.pod->command.version, api::Feature::ReloadsCertificates) &&
                          member.answers() && member.launcher_status()->tls_in_use == config.approved &&
                          !present.start_id.ends_with(config.approved);
  if (!new_trust && !new_leaves) return std::nullopt;
  // Names the certificates that etcd will really start with, if those are known.
  protocol::TlsConfig at_start = config;
  at_start.approved = member.answers() ? member.launcher_status()->tls_in_use : "";
  config.start_id = start_id(at_start);
  return config;
}

bool has_outgrown_tls(const View& view, const MemberView& member) {
  const Pod* pod = member.pod;
  if (member.restarts_in_place || pod->config.tls.start_id.empty()) return false;
  protocol::TlsConfig needed = presumed_config(view, *pod);
  if (needed.approved.empty()) return false;
  add_cas(view, wanted_secrets(view.observed, view.spec), *pod, needed);
  const protocol::TlsConfig& present = pod->config.tls;
  return needed.peer_trust != present.peer_trust || needed.client_trust != present.client_trust ||
         (!api::has(pod->command.version, api::Feature::ReloadsCertificates) &&
          !present.start_id.ends_with(needed.approved));
}

bool would_be_locked_out(const View& view, const MemberView& newcomer) {
  const api::StaticTls& secrets = newcomer.secrets();
  return !hash_of(view, secrets).empty() && (!is_current(view, newcomer) || tls_config_after_restart(view, newcomer) ||
                                             !tls_obstacle(view, secrets).empty());
}

const MemberView* behind_on_tls(const View& view) {
  const auto usable = [](const Credential& credential) { return credential.problem.empty(); };
  if (view.observed.credentials.empty() || !std::ranges::all_of(view.observed.credentials, usable)) return nullptr;
  return view.find(
      [&](const MemberView& member) { return !is_current(view, member) || tls_config_after_restart(view, member); });
}

}  // namespace etcdop::plan
