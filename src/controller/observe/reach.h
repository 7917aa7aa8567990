#pragma once

#include "controller/runtime/controller.h"

// The operator dials from its own pod, which NetworkPolicies let through. So the objects of a tenant, which is any
// namespace but the operator's own, may have it dial only what is theirs. docs/security.md has the rules.
namespace etcdop::controller {

// For an etcd that a user names by its URL. A tenant's is given by its addresses, so that the name cannot come to mean
// another one after this check.
Result<std::vector<etcd::Target>> within_reach(const Context& context, const std::string& ns,
                                               const etcd::Target& target);

// The same for the endpoint of a store, which may be anywhere outside the operator's pod.
Result<> check_store_endpoint(const Context& context, const std::string& ns, const std::string& endpoint);

}  // namespace etcdop::controller
