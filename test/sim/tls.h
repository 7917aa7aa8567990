#pragma once

#include "sim/world.h"

// Secrets on their way from the operator through the kubelet and the launcher into etcd, and who can then talk to whom.
namespace etcdop::sim {

// The user's Secrets for `TLS.static`, by plan::TlsRole.
inline constexpr std::array kStaticSecrets{"peer", "server", "operator"};

bool uses_tls(const Pod& pod);

// The kubelet. Tells whether the pod's Secrets are mounted.
bool refresh_mounts(World& world, Pod& pod);
// The launcher.
void take_up_certificates(World& world, Pod& pod);
void load_certificates(Pod& pod);

// As if every connection were made anew, since any may drop at any time.
bool peers_connect(const World& world, const Pod& one, const Pod& other);
// They do not connect, and one of them shows a certificate of a CA that came with no warning.
bool is_split_by_sudden_ca(const World& world, const Pod& one, const Pod& other);
bool admits_client(const World& world, const Pod& pod, const Certificate& client);
bool has_expired(const World& world, const Pod& pod);

// The operator.
void read_secrets(const World& world, plan::Observed& observed);
Result<> save_authority(World& world, const plan::SaveAuthority& save, const std::string& owner_uid);
Result<> issue_certificate(World& world, const plan::IssueCertificate& issue, const std::string& owner_uid);

// The user. With `keeps_old_ca` the bundle grows.
void write_static_secrets(World& world, const std::string& ca, bool keeps_old_ca);

}  // namespace etcdop::sim
