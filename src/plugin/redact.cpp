#include "plugin/redact.h"

#include "base/json.h"
#include "base/text.h"

namespace etcdop::plugin {
namespace {

constexpr char kLeftOut[] = "(left out)";

bool is_our_container(const Json& container) {
  const std::string name = string_at(container, {"name"});
  return name == "etcd" || name == "launcher" || name == "etcd-operator";
}

}  // namespace

Json redact_object(Json json) {
  // The spec is repeated in annotations.
  if (json.is_string() && string_at(json, {}).starts_with('{')) {
    const auto inner = parse_json(string_at(json, {}));
    return inner ? Json(to_text(redact_object(*inner))) : json;
  }
  if (!json.is_structured()) return json;
  const std::string name = string_at(json, {"name"});
  for (const auto& [spelling, value] : json.items()) {
    const std::string key = lower_case(spelling);
    const bool is_foreign_setting =
        key == "value" && !name.empty() && (!name.starts_with("ETCD_") || name.contains("PASSWORD"));
    const bool is_foreign_command = (key == "command" || key == "args") && value.is_array() && !is_our_container(json);
    value = is_foreign_setting || is_foreign_command || key == "handover" ? Json(kLeftOut) : redact_object(value);
  }
  return json;
}

std::string redact_log(const std::string& log) {
  std::string kept;
  for (const std::string& line : split(log, '\n')) {
    std::size_t cut = std::string::npos;
    for (const std::string_view field : {" value:", "<value:", "password:", "Password:"})
      cut = std::min(cut, line.find(field));
    kept += (cut == std::string::npos ? line : line.substr(0, cut) + " " + kLeftOut) + "\n";
  }
  return kept;
}

}  // namespace etcdop::plugin
