#pragma once

#include <functional>

#include "e2e/harness/cluster.h"

namespace etcdop::bench {

inline constexpr Duration kLargeTimeout = 15min;

using Hashes = std::map<std::string, std::string>;

// With values that cannot be compressed.
Hashes fill(const e2e::Cluster& cluster, int mebibytes);
void require_values(const e2e::Cluster& cluster, const Hashes& hashes);
// What one stage has left for the disk to do must not be counted against the next.
double seconds_from_rest(const std::function<void()>& stage);

}  // namespace etcdop::bench
