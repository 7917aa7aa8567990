#pragma once

#include "plan/model/view.h"

// What a cluster would survive.
namespace etcdop::plan {

// Its data outlasts the loss of all pods.
Condition durable_condition(const View& view);

// Its quorum outlasts the loss of any node or zone.
Condition spread_condition(const View& view);

}  // namespace etcdop::plan
