#pragma once

// Slow to compile: headers that only name the type include base/json_fwd.h.
#include <nlohmann/json.hpp>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "base/result.h"

namespace etcdop {

using JsonPath = std::initializer_list<std::string_view>;

// Copying, comparing and printing recurse, so a deeper value could overflow the stack.
inline constexpr int kDeepestJson = 128;

// Fails for a value that is nested deeper than kDeepestJson.
Result<Json> parse_json(std::string_view text);
// Whether maps and lists are nested more than `levels` deep.
bool is_deeper_than(const Json& json, int levels);
// Compact text. Bytes that are not UTF-8 are replaced, where Json::dump would throw.
std::string to_text(const Json& json);

// Readers for other programs' JSON. A missing or mistyped value reads as null, empty, zero or false.
const Json& at(const Json& json, JsonPath path);
std::string string_at(const Json& json, JsonPath path);
std::int64_t integer_at(const Json& json, JsonPath path);
bool bool_at(const Json& json, JsonPath path);
std::map<std::string, std::string> string_map_at(const Json& json, JsonPath path);

}  // namespace etcdop
