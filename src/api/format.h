#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "base/result.h"

// Shared by the JSON formats of our own. Each is an object with a `version`.
namespace etcdop::api {

// Writes `object` as version 1, leaving out the fields that hold what a reader takes a missing field for.
std::string encode_format(Json object);
// `what` names the format in errors.
Result<Json> decode_format(std::string_view text, std::string_view what);

std::vector<std::string> strings_at(const Json& object, std::string_view key);

// The enumerator that `names` lists `name` for, or `otherwise`.
template <typename Enum, std::size_t kCount>
Enum enum_named(const std::array<std::string_view, kCount>& names, std::string_view name, Enum otherwise) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? otherwise : static_cast<Enum>(found - names.begin());
}

}  // namespace etcdop::api
