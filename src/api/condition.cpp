#include "api/condition.h"

#include <algorithm>

#include "base/json.h"

namespace etcdop::api {

const Condition* find_condition(const Conditions& conditions, ConditionType type) {
  const auto found = std::ranges::find(conditions, type, &Condition::type);
  return found == conditions.end() ? nullptr : &*found;
}

void set_condition(Conditions& conditions, Condition condition) {
  const auto found = std::ranges::find(conditions, condition.type, &Condition::type);
  (found == conditions.end() ? conditions.emplace_back() : *found) = std::move(condition);
}

Conditions conditions_in(const Json& status) {
  Conditions conditions;
  for (const Json& json : at(status, {"conditions"})) {
    const auto type = enum_named<ConditionType>(string_at(json, {"type"}));
    const auto reason = enum_named<Reason>(string_at(json, {"reason"})).value_or(Reason::Error);
    const std::string value = string_at(json, {"status"});
    if (type) conditions.push_back({*type, value == "True", reason, string_at(json, {"message"}), value == "Unknown"});
  }
  return conditions;
}

Json conditions_to_json(const std::vector<Condition>& conditions, const Json& stored, Time now) {
  Json list = Json::array();
  for (const Condition& condition : conditions) {
    const std::string status = condition.holds ? "True" : condition.unknown ? "Unknown" : "False";
    const std::string type = name_of(condition.type);
    const std::string reason = name_of(condition.reason);
    std::string transition = format_time(now);
    std::string update = transition;
    for (const Json& old : stored) {
      if (string_at(old, {"type"}) != type || string_at(old, {"status"}) != status) continue;
      const auto keep = [&](std::string& time, std::string_view key) {
        if (parse_time(string_at(old, {key}))) time = string_at(old, {key});
      };
      keep(transition, "lastTransitionTime");
      if (string_at(old, {"reason"}) == reason && string_at(old, {"message"}) == condition.message)
        keep(update, "lastUpdateTime");
    }
    list.push_back({{"type", type},
                    {"status", status},
                    {"reason", reason},
                    {"message", condition.message},
                    {"lastTransitionTime", transition},
                    {"lastUpdateTime", update}});
  }
  return list;
}

}  // namespace etcdop::api
