#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "base/time.h"

namespace etcdop::api {

struct Condition {
  std::string type;
  bool holds = false;
  std::string reason;  // CamelCase
  std::string message;
  bool unknown = false;  // then it does not hold

  bool operator==(const Condition&) const = default;
  [[nodiscard]] bool fails() const { return !holds && !unknown; }
};

const Condition* find_condition(const std::vector<Condition>& conditions, std::string_view type);

// The list for `status.conditions`. Times come from `stored`, the present list, unless a condition has changed.
Json conditions_to_json(const std::vector<Condition>& conditions, const Json& stored, Time now);

}  // namespace etcdop::api
