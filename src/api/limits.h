#pragma once

#include <cstddef>

#include "api/reader.h"

namespace etcdop::api {

// As compact JSON. A cluster's spec is stored several times over in annotations, of which Kubernetes allows 256 KiB.
inline constexpr std::size_t kLargestSpec = 32UZ * 1024;
inline constexpr int kDeepestSpec = 32;

// Whether the spec may be read at all. If not, `findings` says why.
bool is_within_limits(const Json& spec, Findings& findings);

}  // namespace etcdop::api
