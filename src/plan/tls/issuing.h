#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/model/decision.h"

// `TLS.auto`: which certificates the operator issues, and when it rotates their CAs.
namespace etcdop::plan {

// Under `TLS.auto`, or for the peers alone.
bool issues_certificates(const Observed& observed, const api::ClusterSpec& spec);
// The spec's `TLS.auto`. Members that outlast it in a rollout go on getting their certificates, under the same CA.
std::optional<api::AutoTls> issuing_policy(const Observed& observed, const api::ClusterSpec& spec);
// Every Secret that is to hold a certificate.
std::vector<std::string> leaf_secret_names(const Observed& observed, const api::ClusterSpec& spec);

void sync_secrets(const View& view, std::vector<Step>& steps);

// The conditions about certificates, for a cluster that has any.
std::vector<Condition> tls_conditions(const View& view);

// Restarts one etcd on new CAs or certificates.
Decision load_trust(const View& view);

}  // namespace etcdop::plan
