#pragma once

#include <functional>

#include "base/json_fwd.h"
#include "plan/plan.h"
#include "plugin/command.h"

// What the operator would do with an observation, in words. No I/O.
namespace etcdop::plugin {

struct Forecast {
  std::string refusal;  // why the spec would not be followed
  Words effects;        // from start to end
  Words steps;          // the planner's own, as far as they follow from this one observation
  std::string waiting;  // for what, after those steps
  Words warnings;
};

// Carries out on paper a step whose outcome is certain. False for one that only the real world can answer.
bool pretend(const plan::Action& action, plan::Observed& observed);

// The operator does not talk to the members of coreos/etcd-operator until it has recorded them. `ask_members` is called
// at that point.
Forecast forecast(plan::Observed observed, const plan::Settings& settings, Time now,
                  const std::function<void(plan::Observed&)>& ask_members);

// {field, from, to} for each value under `path` that differs. One that is absent has no `from`, or no `to`.
Json edits_between(const Json& before, const Json& after, const std::string& path);

}  // namespace etcdop::plugin
