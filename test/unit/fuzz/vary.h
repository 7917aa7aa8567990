#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json_fwd.h"

// Both hand `parse` many variations of the samples. It passes if it neither crashes nor throws, and meets its own
// expectations. blind.cpp makes them from a seed, and test/guided has libFuzzer make them. That ends the process, so a
// test calls only one of these, and last.
namespace etcdop::fuzz {

// `cost` divides the number of rounds.
void vary_bytes(const std::vector<std::string>& samples, const std::function<void(const std::string&)>& parse,
                int cost = 1);
// These stay JSON, so they reach deeper.
void vary_json(const std::vector<std::string>& samples, const std::function<void(const Json&)>& parse, int cost = 1);

}  // namespace etcdop::fuzz
