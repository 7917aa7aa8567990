#pragma once

#include "api/cluster_status.h"

namespace etcdop::plan {

// The worst that the conditions and problems of a status say.
api::Headline headline_of(const api::ClusterStatus& status);
api::Headline headline_of(const api::Problem& problem);
// It is no part of an ordinary life, nor the mere absence of a member, which every rollout has.
bool needs_attention(api::Reason state);

// For a condition that needs a person. Empty if its message has that.
std::string next_step_for(const api::Condition& condition);

// The message and its next step, for an event.
std::string with_next_step(const std::string& message, const std::string& next_step);

}  // namespace etcdop::plan
