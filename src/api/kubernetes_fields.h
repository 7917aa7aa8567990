#pragma once

#include <string>

#include "api/reader.h"

namespace etcdop::api {

// A part of a PodSpec or a PVC's spec as Kubernetes wants it: keys in its letter case, and no nulls. Keys that
// Kubernetes is not known to have are reported and kept, since a newer Kubernetes may have them.
Json respell_for_kubernetes(const Json& value, const std::string& path, Findings& findings);

}  // namespace etcdop::api
