#include "api/reader.h"

#include <format>

#include "base/json.h"

namespace etcdop::api {

bool is_within_limits(const Json& spec, Findings& findings) {
  if (is_deeper_than(spec, kDeepestSpec)) {
    findings.errors.push_back(std::format("spec: is nested more than {} levels deep", kDeepestSpec));
    return false;
  }
  const std::size_t bytes = to_text(spec).size();
  if (bytes > kLargestSpec)
    findings.errors.push_back(std::format("spec: takes {} bytes as JSON, and the limit is {}", bytes, kLargestSpec));
  return bytes <= kLargestSpec;
}

}  // namespace etcdop::api
