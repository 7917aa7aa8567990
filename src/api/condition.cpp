#include "api/condition.h"

#include <algorithm>

#include "base/json.h"

namespace etcdop::api {

const Condition* find_condition(const std::vector<Condition>& conditions, std::string_view type) {
  const auto found = std::ranges::find(conditions, type, &Condition::type);
  return found == conditions.end() ? nullptr : &*found;
}

Json conditions_to_json(const std::vector<Condition>& conditions, const Json& stored, Time now) {
  Json list = Json::array();
  for (const Condition& condition : conditions) {
    const std::string status = condition.holds ? "True" : condition.unknown ? "Unknown" : "False";
    std::string transition = format_time(now);
    std::string update = transition;
    for (const Json& old : stored) {
      if (string_at(old, {"type"}) != condition.type || string_at(old, {"status"}) != status) continue;
      const auto keep = [&](std::string& time, std::string_view key) {
        if (parse_time(string_at(old, {key}))) time = string_at(old, {key});
      };
      keep(transition, "lastTransitionTime");
      if (string_at(old, {"reason"}) == condition.reason && string_at(old, {"message"}) == condition.message) {
        keep(update, "lastUpdateTime");
      }
    }
    list.push_back({{"type", condition.type},
                    {"status", status},
                    {"reason", condition.reason},
                    {"message", condition.message},
                    {"lastTransitionTime", transition},
                    {"lastUpdateTime", update}});
  }
  return list;
}

}  // namespace etcdop::api
