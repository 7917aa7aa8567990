#include "api/format.h"

#include "base/json.h"

namespace etcdop::api {

std::string encode_format(Json object) {
  object["version"] = 1;
  return to_text(object);
}

Result<Json> decode_format(std::string_view text, std::string_view what) {
  auto json = parse_json(text);
  if (!json) return fail(Error{Code::Corrupt, json.error().message}.during(what));
  const std::int64_t version = integer_at(*json, {"version"});
  if (version == 1) return json;
  if (version < 1) return fail(Code::Corrupt, std::string(what) + " has no version");
  return fail(Code::Unsupported, std::string(what) + " has version " + std::to_string(version) +
                                     ", which a newer release of the operator wrote");
}

std::vector<std::string> strings_at(const Json& object, std::string_view key) {
  std::vector<std::string> strings;
  for (const Json& element : at(object, {key})) strings.push_back(string_at(element, {}));
  return strings;
}

}  // namespace etcdop::api
