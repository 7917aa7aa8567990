#pragma once

#include "plan/model/view.h"

namespace etcdop::plan {

// What makes etcd raise NOSPACE, which it recovers from, before its volume is full or its pod is evicted.
protocol::SpaceConfig fitted_space(const View& view, const MemberView& member);

// Why a new member on an emptyDir must not start: its log alone would fill the volume. Empty if it may.
std::string volume_too_small(const View& view, const MemberView& member);

// Advice for the user, which names what limits the quota.
std::string how_to_raise_quota(const View& view);
// The same for what limits a member's volume.
std::string how_to_raise_volume(const api::PodPolicy& policy);

}  // namespace etcdop::plan
