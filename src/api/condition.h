#pragma once

#include <string>
#include <vector>

#include "api/enums.h"
#include "base/json_fwd.h"
#include "base/time.h"

namespace etcdop::api {

struct Condition {
  ConditionType type = ConditionType::Valid;
  bool holds = false;
  Reason reason = Reason::Error;
  std::string message;
  bool unknown = false;  // then it does not hold

  bool operator==(const Condition&) const = default;
  [[nodiscard]] bool fails() const { return !holds && !unknown; }
};

using Conditions = std::vector<Condition>;

const Condition* find_condition(const Conditions& conditions, ConditionType type);
// Replaces the one of its type, if there is one.
void set_condition(Conditions& conditions, Condition condition);
// Those in `status` whose type this release knows.
Conditions conditions_in(const Json& status);

// The list for `status.conditions`. Times come from `stored`, the present list, unless a condition has changed.
Json conditions_to_json(const std::vector<Condition>& conditions, const Json& stored, Time now);

}  // namespace etcdop::api
