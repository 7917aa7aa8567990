// A restore starts a new epoch: a new token and new members, which the old ones can never be mistaken for.

#include "base/text.h"
#include "plan/rules/rules.h"

namespace etcdop::plan {

Decision restore(const View& view) {
  const auto& request = view.observed.restore;
  if (!request || (view.state != nullptr && std::ranges::contains(view.state->restores, request->id))) return {};
  const int epoch = view.state == nullptr ? 1 : view.state->epoch + 1;
  ClusterState state = plan_epoch(view, epoch, to_hex(view.observed.entropy), request->restore_snapshot);
  if (view.state != nullptr) state.restores = view.state->restores;
  state.restores.push_back(request->id);
  state.last_recovery = {view.now, "EtcdRestore " + request->name};
  const std::string what =
      "starting epoch " + std::to_string(epoch) + " from the backup of EtcdRestore " + request->name;
  return take(save(view, std::move(state), what, {{"Restoring", what}}));
}

}  // namespace etcdop::plan
