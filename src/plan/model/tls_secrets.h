#pragma once

#include <optional>
#include <string>

#include "plan/model/view.h"

// Which Secrets the members mount.
//
// etcd's peer port serves the whole client API too. So where a spec turns on client TLS alone, the operator finds a
// certificate for the peers: one that it issues, or else the server's.
namespace etcdop::plan {

// Those of `TLS.auto`.
api::StaticTls issued_secrets(const std::string& cluster);
// Those that `spec` itself names or asks for.
api::StaticTls named_secrets(const std::string& cluster, const api::ClusterSpec& spec);
// The same, with a stand-in for a missing peer Secret if there is one to be had.
api::StaticTls wanted_secrets(const Observed& observed, const api::ClusterSpec& spec);

bool lacks_peer_secret(const api::ClusterSpec& spec);
// While a member has client TLS, and serves keys without it on its peer port.
std::optional<Condition> open_peer_port(const View& view);

}  // namespace etcdop::plan
