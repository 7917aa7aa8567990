#include "e2e/harness/object.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "e2e/harness/wait.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

const Json& follow(const Json& json, const std::string& path) {
  const Json* value = &json;
  for (const std::string& key : split(path, '.')) {
    const auto index = parse_integer(key);
    const bool in_list = value->is_array() && index && std::cmp_less(*index, value->size());
    value = in_list ? &(*value)[*index] : &at(*value, {key});
  }
  return *value;
}

}  // namespace

Object::Object() : Object(Json()) {}

Object::Object(Json json) : json_(std::make_shared<const Json>(std::move(json))) {}

Object Object::parse(const std::string& json) { return Object(must(parse_json(json))); }

Object::operator bool() const { return !json_->is_null(); }

std::string Object::operator[](const std::string& path) const {
  const Json& value = follow(*json_, path);
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

std::vector<Object> Object::items(const std::string& path) const {
  std::vector<Object> found;
  for (const Json& item : follow(*json_, path)) found.emplace_back(item);
  return found;
}

Names Object::texts(const std::string& path) const { return each(items(path), ""); }

std::string Object::label(const std::string& key) const { return string_at(*json_, {"metadata", "labels", key}); }

std::string Object::annotation(const std::string& key) const {
  return string_at(*json_, {"metadata", "annotations", key});
}

Object Object::condition(const std::string& type) const {
  for (const Object& condition : items("status.conditions"))
    if (condition["type"] == type) return condition;
  return {};
}

std::string Object::secret(const std::string& key) const {
  return must(pki::base64_decode(string_at(*json_, {"data", key})));
}

Names each(const std::vector<Object>& objects, const std::string& path) {
  Names values;
  for (const Object& object : objects) values.push_back(object[path]);
  std::ranges::sort(values);
  return values;
}

Names names_of(const std::vector<Object>& objects) { return each(objects, "metadata.name"); }

Names uids_of(const std::vector<Object>& objects) { return each(objects, "metadata.uid"); }

}  // namespace etcdop::e2e
