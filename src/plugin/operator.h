#pragma once

#include "controller/options.h"
#include "plugin/session.h"

// What can be learnt of the operator from its pod.
namespace etcdop::plugin {

inline const Flag kOperatorNamespaceFlag{"operator-namespace", "NAME",
                                         "Where the operator runs, if you cannot list all pods", Offer::Namespaces};

// The command line of the container that runs etcd-operator, or empty if this pod's spec has none.
Words operator_command(const Json& pod_spec);

// A pod of the operator that serves the session's namespace, a running one if there is one. Forbidden if it may be
// somewhere that the user cannot see.
Result<Json> find_operator(const Session& session);

}  // namespace etcdop::plugin
