// A restore starts a new epoch: a new token and new members, which the old ones can never be mistaken for.

#include "base/text.h"
#include "plan/rules/rules.h"

namespace etcdop::plan {

Decision restore(const View& view) {
  const auto& request = view.observed.restore;
  if (!request || (view.record != nullptr && std::ranges::contains(view.record->restores, request->id))) return {};
  const int epoch = view.record == nullptr ? 1 : view.record->epoch + 1;
  Record record = plan_epoch(view, epoch, to_hex(view.observed.entropy), request->seed);
  if (view.record != nullptr) record.restores = view.record->restores;
  record.restores.push_back(request->id);
  record.last_recovery = {view.now, "EtcdRestore " + request->name};
  const std::string what =
      "starting epoch " + std::to_string(epoch) + " from the backup of EtcdRestore " + request->name;
  return take(save(view, std::move(record), what, {{"Restoring", what}}));
}

}  // namespace etcdop::plan
