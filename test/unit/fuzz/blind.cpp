// FUZZ_SEED chooses other variations, and FUZZ_ROUNDS how many.

#include <gtest/gtest.h>

#include "base/json.h"
#include "base/text.h"
#include "unit/fuzz/mutator.h"
#include "unit/fuzz/vary.h"

namespace etcdop::fuzz {
namespace {

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* given = std::getenv(name);
  return given == nullptr ? otherwise : parse_integer(given).value();
}

void vary(const auto& samples, int cost, const auto& parse) {
  Mutator mutator(setting("FUZZ_SEED", 1));
  for (std::int64_t left = setting("FUZZ_ROUNDS", 2000) / cost; left > 0 && !testing::Test::HasFailure(); --left) {
    auto input = mutator.one_of(samples);
    for (std::size_t changes = 1 + mutator.below(4); changes > 0; --changes) mutator.change(input);
    parse(input);
  }
}

}  // namespace

void vary_bytes(const std::vector<std::string>& samples, const std::function<void(const std::string&)>& parse,
                int cost) {
  vary(samples, cost,
       [&](const std::string& bytes) { EXPECT_NO_THROW(parse(bytes)) << testing::PrintToString(bytes); });
}

void vary_json(const std::vector<std::string>& samples, const std::function<void(const Json&)>& parse, int cost) {
  std::vector<Json> parsed;
  parsed.reserve(samples.size());
  for (const std::string& sample : samples) parsed.push_back(Json::parse(sample));
  // Through text, as the API server would give it: that is always UTF-8.
  vary(parsed, cost, [&](const Json& json) { EXPECT_NO_THROW(parse(Json::parse(to_text(json)))) << to_text(json); });
}

}  // namespace etcdop::fuzz
