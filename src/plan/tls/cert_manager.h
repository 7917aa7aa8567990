#pragma once

#include "plan/model/action.h"
#include "plan/model/view.h"

// `TLS.certManager`. The Secrets that cert-manager writes are then followed as a user's own would be.
//
// Peers stay under the operator's own CA. Under the issuer's, any of its certificates could pass for a peer.
namespace etcdop::plan {

// Each Certificate has the name of its Secret.
std::vector<std::string> certificate_names(const std::string& cluster, const api::ClusterSpec& spec);

void sync_certificates(const View& view, std::vector<Step>& steps);
// CertificatesValid, if this missing Secret is cert-manager's to write.
std::optional<Condition> awaited_from_cert_manager(const View& view, const std::string& secret);

}  // namespace etcdop::plan
