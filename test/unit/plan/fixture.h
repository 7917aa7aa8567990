#pragma once

#include <gtest/gtest.h>

#include "unit/plan/rig.h"

namespace etcdop::plan {

class Rules : public testing::Test, protected Rig {};

}  // namespace etcdop::plan
