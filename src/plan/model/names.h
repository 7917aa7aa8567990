#pragma once

#include <cstdint>
#include <string>

#include "plan/model/observed.h"

namespace etcdop::plan {

std::string client_service_name(const std::string& cluster);
std::string preflight_pod_name(const std::string& cluster);
std::string network_policy_name(const std::string& cluster);
std::string authority_secret_name(const std::string& cluster);
std::string password_secret_name(const std::string& cluster);
std::string token_key_secret_name(const std::string& cluster);
std::string standby_secret_name(const std::string& cluster);
// Under `TLS.certManager`.
std::string managed_client_secret_name(const std::string& cluster);
// The labels that all of a cluster's objects have.
api::StringMap cluster_labels(const std::string& cluster);
std::string label_selector(const std::string& cluster);

// What a user runs to consent to this incident.
std::string approval_command(const Observed& cluster, const std::string& incident);

// The cluster's name and ten characters, as the legacy operator names its members.
std::string new_member_name(const std::string& cluster, std::uint64_t entropy);
std::string peer_url_for(const Observed& cluster, const std::string& member, const Template& from);
// The host in a peer URL, and its first label.
std::string host_of_peer(const std::string& peer_url);
std::string name_of_peer(const std::string& peer_url);
// That of another member of the same cluster.
std::string peer_url_like(std::string peer_url, const std::string& member);

}  // namespace etcdop::plan
