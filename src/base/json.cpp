#include "base/json.h"

#include <algorithm>

namespace etcdop {

Result<Json> parse_json(std::string_view text) {
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  // The parser's own message quotes the text, which may be a secret.
  if (json.is_discarded()) return fail(Code::Invalid, "not valid JSON");
  if (is_deeper_than(json, kDeepestJson))
    return fail(Code::Invalid, "nested more than " + std::to_string(kDeepestJson) + " levels deep");
  return json;
}

bool is_deeper_than(const Json& json, int levels) {
  if (!json.is_structured()) return false;
  return levels == 0 || std::ranges::any_of(json, [&](const Json& child) { return is_deeper_than(child, levels - 1); });
}

std::string to_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

const Json& at(const Json& json, JsonPath path) {
  static const Json missing;
  const Json* node = &json;
  for (const std::string_view key : path) {
    const auto found = node->find(key);
    if (found == node->end()) return missing;
    node = &*found;
  }
  return *node;
}

std::string string_at(const Json& json, JsonPath path) {
  const Json& value = at(json, path);
  return value.is_string() ? value.get<std::string>() : "";
}

std::int64_t integer_at(const Json& json, JsonPath path) {
  const Json& value = at(json, path);
  return value.is_number_integer() ? value.get<std::int64_t>() : 0;
}

bool bool_at(const Json& json, JsonPath path) { return at(json, path) == true; }

std::map<std::string, std::string> string_map_at(const Json& json, JsonPath path) {
  std::map<std::string, std::string> map;
  const Json& object = at(json, path);
  if (!object.is_object()) return map;
  for (const auto& [key, value] : object.items())
    if (value.is_string()) map.emplace(key, value.get<std::string>());
  return map;
}

}  // namespace etcdop
