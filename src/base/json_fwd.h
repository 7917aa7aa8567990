#pragma once

#include <nlohmann/json_fwd.hpp>

namespace etcdop {

using Json = nlohmann::json;

}  // namespace etcdop
