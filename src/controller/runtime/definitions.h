#pragma once

#include "kube/client.h"

namespace etcdop::controller {

// Creates the CRD of `resource` unless there is one, which is left as it is.
Result<> create_definition(const kube::Client& kube, kube::Resource resource);

}  // namespace etcdop::controller
