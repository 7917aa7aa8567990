#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json_fwd.h"

// Both hand `parse` many variations of the samples. It passes if it neither crashes nor throws, and meets its own
// expectations. FUZZ_SEED chooses other variations, and FUZZ_ROUNDS how many.
namespace etcdop::fuzz {

// `cost` divides the number of rounds.
void vary_bytes(const std::vector<std::string>& samples, const std::function<void(const std::string&)>& parse,
                int cost = 1);
// These stay JSON, so they reach deeper.
void vary_json(const std::vector<std::string>& samples, const std::function<void(const Json&)>& parse, int cost = 1);

}  // namespace etcdop::fuzz
