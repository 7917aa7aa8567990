#include "plan/model/decision.h"

namespace etcdop::plan {

Decision take(Step step) {
  Decision decision;
  decision.steps.push_back(std::move(step));
  return decision;
}

Step save(const View& view, ClusterState state, std::string reason, std::vector<Event> events) {
  state.templates.try_emplace(view.target.spec.template_id, view.target.from);
  std::erase_if(state.templates, [&](const auto& entry) {
    return std::ranges::none_of(state.members,
                                [&](const Member& member) { return member.spec.template_id == entry.first; });
  });
  return {SaveState{std::move(state)}, std::move(reason), std::move(events)};
}

}  // namespace etcdop::plan
