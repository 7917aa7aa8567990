#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/model/decision.h"

// `TLS.auto`: which certificates the operator issues, and when it rotates their CAs.
namespace etcdop::plan {

inline constexpr char kCommonNameWarning[] =
    "with auth on, etcd's JSON gateway refuses a certificate that has a common name, so only gRPC clients can use this "
    "one. Patroni and APISIX cannot";

// Changes with anything that calls for another certificate.
std::string request_of(const IssueCertificate& leaf);

// Under `TLS.auto`, or for the peers alone.
bool issues_certificates(const Observed& observed, const api::ClusterSpec& spec);
// The spec's `TLS.auto`. Members that outlast it in a rollout go on getting their certificates, under the same CA.
std::optional<api::AutoTls> issuing_policy(const Observed& observed, const api::ClusterSpec& spec);
// Every Secret that is to hold a certificate.
std::vector<std::string> leaf_secret_names(const Observed& observed, const api::ClusterSpec& spec);

void sync_secrets(const View& view, std::vector<Step>& steps);

// The conditions about certificates, for a cluster that has any.
std::vector<Condition> tls_conditions(const View& view);
// If etcd is limited to cipher suites that our keys cannot serve.
std::optional<Event> cipher_warning(const api::ClusterSpec& spec);

// Restarts one etcd on new CAs or certificates.
Decision load_trust(const View& view);

}  // namespace etcdop::plan
