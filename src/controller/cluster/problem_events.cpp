#include "controller/cluster/problem_events.h"

#include "plan/headline.h"

namespace etcdop::controller {

std::vector<plan::Event> ProblemEvents::due(const std::vector<api::Problem>& problems, bool at_rest, Time now) {
  constexpr Duration kPassingTrouble = 5s;
  if (at_rest && problems.empty()) announced_.clear();
  std::erase_if(seen_since_,
                [&](const auto& seen) { return !std::ranges::contains(problems, seen.first, &api::Problem::reason); });
  std::vector<plan::Event> events;
  for (const api::Problem& problem : problems) {
    const auto [reason, message, next_step] = plan::headline_of(problem);
    // These have happened for sure, and may show in only one reconcile.
    const bool is_certain = reason == api::Reason::Refused || reason == api::Reason::Evicted ||
                            reason == api::Reason::OutOfMemory || reason == api::Reason::DiskFull;
    const Time since = seen_since_.try_emplace(reason, now).first->second;
    if ((is_certain || now - since >= kPassingTrouble) && announced_.insert(reason).second)
      events.push_back({name_of(reason), plan::with_next_step(message, next_step), true});
  }
  return events;
}

}  // namespace etcdop::controller
