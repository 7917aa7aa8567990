#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "base/result.h"

// Shared by the JSON formats of our own. Each is an object with a `version`.
namespace etcdop::api {

// Writes `object` as version 1.
std::string encode_format(Json object);
// `what` names the format in errors.
Result<Json> decode_format(std::string_view text, std::string_view what);

std::vector<std::string> strings_at(const Json& object, std::string_view key);

}  // namespace etcdop::api
