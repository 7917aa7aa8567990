#pragma once

#include "plan/model/view.h"

// A field that goes missing from a manifest never leaves a cluster with less protection than it has.
namespace etcdop::plan {

// Why `asked` waits for consent, with the command that gives it. Empty if it lowers nothing, or has that consent.
std::string question_about_edit(const Observed& observed, const ClusterState& state, const api::ClusterSpec& asked);

// Whether `asked` would newly open the cluster to anyone who can reach a node or a load balancer.
bool exposes_unprotected(const Observed& observed, const ClusterState* state, const api::ClusterSpec& asked);

// By client TLS or by auth: the first in the spec, and the second in what the members do now.
bool asks_for_protection(const api::ClusterSpec& spec);
bool is_protected(const View& view);

// An edit that brings protection along with an exposure has the protection take effect first.
std::string client_service_type(const View& view);

// This epoch is to have auth, and has not been opened to clients yet.
bool awaits_auth(const View& view);

// Why the client Service selects no member yet. Empty if it may.
std::string reason_to_keep_clients_out(const View& view);

}  // namespace etcdop::plan
