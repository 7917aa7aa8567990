#include "api/reader.h"

#include <algorithm>
#include <cmath>

#include "api/misplaced.h"
#include "api/quantity.h"
#include "base/json.h"
#include "base/text.h"

namespace etcdop::api {
namespace {

constexpr std::size_t kMostFindings = 20;

// The lists end up in a condition's message, which has to stay readable.
void add(std::vector<std::string>& list, std::string finding) {
  if (list.size() < kMostFindings)
    list.push_back(std::move(finding));
  else if (list.size() == kMostFindings)
    list.emplace_back("spec.*: further fields are not listed");
}

const Json& absent() {
  static const Json null;
  return null;
}

std::string describe(const Json& value) {
  if (value.is_object()) return "a map";
  if (value.is_array()) return "a list";
  return (value.is_string() ? "the text " : value.is_number() ? "the number " : "") + to_text(value);
}

bool is_dns_label(std::string_view label) {
  return !label.empty() && label.size() <= 63 && label.front() != '-' && label.back() != '-' &&
         label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

}  // namespace

bool is_dns_name(std::string_view text) {
  return !text.empty() && text.size() <= 253 && std::ranges::all_of(split(text, '.'), is_dns_label);
}

Reader::Reader(const Json& object, std::string path, Findings& findings)
    : object_(object.is_object() ? object : absent()), path_(std::move(path)), findings_(findings) {
  if (!object.is_object() && !object.is_null())
    add(findings_.errors, path_ + ": must be a map of fields, not " + describe(object));
  for (const auto& [key, value] : object_.items())
    if (!value.is_null()) values_.emplace(lower_case(key), &value);
}

Reader::~Reader() {
  for (const auto& [key, value] : object_.items()) {
    if (asked_.contains(lower_case(key))) continue;
    if (const std::string_view advice = equivalent_of(path_of(key)); !advice.empty())
      ignore(key, "unknown field: " + std::string(advice));
    else if (!refuse_if_misplaced(key))
      ignore(key, "unknown field");
  }
}

// Its author counts on it, perhaps for encryption or a volume.
bool Reader::refuse_if_misplaced(std::string_view key) {
  const std::string place = place_of_key(key);
  if (!place.empty()) refuse(key, "is in the wrong place; it belongs in " + place);
  return !place.empty();
}

bool Reader::present() const { return object_.is_object(); }

std::string Reader::path_of(std::string_view key) const { return path_ + "." + std::string(key); }

void Reader::refuse(std::string_view key, const std::string& why) {
  const std::string prefix = path_of(key) + ": ";
  // A value of the wrong type reads as absent, but must not be called missing too.
  const auto same_field = [&](const std::string& error) { return error.starts_with(prefix); };
  if (std::ranges::none_of(findings_.errors, same_field)) add(findings_.errors, prefix + why);
}

void Reader::ignore(std::string_view key, const std::string& why) { add(findings_.ignored, path_of(key) + ": " + why); }

void Reader::refuse_type(std::string_view key, const Json& value, std::string_view wanted) {
  if (!value.is_null()) refuse(key, "must be " + std::string(wanted) + ", not " + describe(value));
}

const Json& Reader::raw(std::string_view key) {
  const std::string wanted = lower_case(key);
  asked_.insert(wanted);
  const auto [first, last] = values_.equal_range(wanted);
  if (first == last) return absent();
  if (std::any_of(std::next(first), last, [&](const auto& other) { return *other.second != *first->second; }))
    refuse(key, "is given twice, in different letter case and with different values; keep one");
  return *first->second;
}

Reader Reader::object(std::string_view key) { return {raw(key), path_of(key), findings_}; }

const Json& Reader::list(std::string_view key) {
  const Json& value = raw(key);
  if (value.is_array()) return value;
  refuse_type(key, value, "a list");
  return absent();
}

std::string Reader::string(std::string_view key) {
  const Json& value = raw(key);
  if (value.is_string()) return std::string(trim(value.get_ref<const std::string&>()));
  refuse_type(key, value, value.is_primitive() ? "text (put it in quotes)" : "text");
  return "";
}

std::optional<std::string> Reader::exact_string(std::string_view key) {
  string(key);  // for its type alone
  return raw(key).is_null() ? std::nullopt : std::optional(string_at(raw(key), {}));
}

std::string Reader::name(std::string_view key) {
  std::string value = string(key);
  if (value.empty() || is_dns_name(value)) return value;
  refuse(key, "\"" + value + "\" is not the name of an object in this namespace: use a-z, 0-9, '-' and '.'");
  return "";
}

std::optional<bool> Reader::boolean(std::string_view key) {
  const Json& value = raw(key);
  if (value.is_boolean()) return value.get<bool>();
  refuse_type(key, value, "true or false, without quotes");
  return std::nullopt;
}

std::optional<std::int64_t> Reader::integer(std::string_view key, std::int64_t least, std::int64_t most) {
  const Json& value = raw(key);
  const bool is_whole =
      value.is_number_integer() || (value.is_number_float() && std::trunc(value.get<double>()) == value.get<double>());
  if (!is_whole) {
    refuse_type(key, value, value.is_string() ? "a whole number, without quotes" : "a whole number");
    return std::nullopt;
  }
  if (std::abs(value.get<double>()) < 0x1p63 && value >= least && value <= most) return value.get<std::int64_t>();
  refuse_type(key, value, "from " + std::to_string(least) + " to " + std::to_string(most));
  return std::nullopt;
}

std::optional<Duration> Reader::duration(std::string_view key) {
  const Json& value = raw(key);
  const auto parsed = value.is_string() ? parse_duration(string(key)) : std::nullopt;
  if (!parsed) refuse_type(key, value, "a length of time such as 90d, 12h or 1h30m");
  return parsed;
}

std::optional<std::int64_t> Reader::quantity(std::string_view key) {
  const Json& value = raw(key);
  const auto parsed = parse_quantity(value.is_string() ? string(key) : to_text(value));
  if (!parsed) refuse_type(key, value, "a size such as 500Mi or 8Gi");
  return parsed;
}

std::string Reader::choice(std::string_view key, const std::vector<std::string>& choices) {
  const std::string value = lower_case(string(key));
  if (value.empty()) return "";
  if (const auto found = std::ranges::find(choices, value, lower_case); found != choices.end()) return *found;
  refuse_type(key, raw(key), join(choices, " or "));
  return "";
}

std::vector<std::string> Reader::strings(std::string_view key) {
  std::vector<std::string> values;
  for (const Json& element : list(key))
    if (element.is_string())
      values.emplace_back(trim(element.get_ref<const std::string&>()));
    else
      refuse(key, "must be a list of texts, but holds " + describe(element));
  return values;
}

std::map<std::string, std::string> Reader::string_map(std::string_view key) {
  const Json& map = raw(key);
  if (!map.is_object()) {
    refuse_type(key, map, "a map");
    return {};
  }
  for (const auto& [entry, value] : map.items())
    if (!value.is_string()) refuse_type(std::string(key) + "." + entry, value, "text (put it in quotes)");
  return string_map_at(map, {});
}

const Json& spec_of(const Json& object, Findings& findings) {
  Findings top;  // the other keys up here are Kubernetes' own
  const Json* spec = nullptr;
  {
    Reader keys(object, "", top);
    keys.raw("kind");  // which an issuerRef has too
    spec = &keys.raw("spec");
  }
  for (const std::string& error : top.errors) findings.errors.push_back(error.substr(1));
  return *spec;
}

}  // namespace etcdop::api
