#pragma once

#include "e2e/harness/namespace.h"

namespace etcdop::e2e {

inline constexpr kube::Resource kExternalEtcds{kClusters.api_version, "externaletcds"};

// `spec` is YAML in flow style, without its outer braces.
void apply_external(const Namespace& ns, const std::string& name, const std::string& spec);
// As Cluster::wait_for, but returns the whole object.
Object wait_for_external(const Namespace& ns, const std::string& name, const std::string& condition,
                         const std::string& state, const std::string& in_message = "");

}  // namespace etcdop::e2e
