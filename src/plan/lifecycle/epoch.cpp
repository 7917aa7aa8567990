// A restore starts a new epoch: a new token and new members, which the old ones can never be mistaken for.

#include "base/text.h"
#include "plan/auth/tokens.h"
#include "plan/lifecycle/lifecycle.h"
#include "plan/lifecycle/safety_copies.h"
#include "plan/model/lineage.h"
#include "plan/model/names.h"
#include "plan/model/target.h"

namespace etcdop::plan {
namespace {

void keep_replaced_snapshot(const View& view, const RestoreRequest& request, ClusterState& state) {
  if (!request.replaced_bucket.empty())
    keep_snapshot(view, request.replaced_bucket + "/" + request.replaced, request.replaced_cluster_id, 0, state);
}

Decision note_restore_of_keys(const View& view, const RestoreRequest& request) {
  ClusterState state = *view.state;
  state.restores.push_back(request.id);
  keep_replaced_snapshot(view, request, state);
  return take(save(view, std::move(state), "noting EtcdRestore " + request.name + ", which rewrites some keys"));
}

}  // namespace

ClusterState plan_epoch(const View& view, int epoch, std::string token,
                        const std::optional<protocol::RestoreSnapshot>& restore_snapshot) {
  const Target target = bootstrap_target(view, restore_snapshot ? restore_snapshot->minor : 0);
  ClusterState state{.owner_uid = view.observed.uid,
                     .epoch = epoch,
                     .token = std::move(token),
                     .cluster_minor = target.spec.version.minor,
                     .settled_version = target.spec.version,
                     .templates = {{target.spec.template_id, target.from}},
                     .spec = view.spec,
                     .first_revision = restore_snapshot ? restore_snapshot->first_revision : 0,
                     .restore_snapshot = restore_snapshot};
  state.maintenance.request = view.observed.defragment.id;  // it was for the earlier members
  state.defaults = view.state != nullptr ? view.state->defaults
                                         : Defaults{.fitted_quota = true, .network_policy = true, .metrics = true};
  state.defaults.signed_tokens = can_sign_tokens(view, target.spec.version);
  if (view.state != nullptr) {
    state.adoption = view.state->adoption;
    state.safety_copies = view.state->safety_copies;
    keep_survivor_snapshots(view, state);
    if (epoch > view.state->epoch) keep_replaced_pvcs(view, state);
  }
  for (int i = 0; i < view.spec.size; ++i) {
    const std::string name = new_member_name(view.observed.name, view.observed.entropy + i);
    state.members.push_back({.name = name,
                             .peer_url = peer_url_for(view.observed, name, target.from),
                             .membership = Member::Planned{Member::Entry::Bootstrap},
                             .spec = target.spec,
                             .since = view.now});
  }
  return state;
}

Decision start_restore(const View& view) {
  const auto& request = view.observed.restore;
  if (!request || (view.state != nullptr && std::ranges::contains(view.state->restores, request->id))) return {};
  if (request->keys) return view.state != nullptr ? note_restore_of_keys(view, *request) : Decision{};
  const int epoch = view.state == nullptr ? 1 : view.state->epoch + 1;
  ClusterState state = plan_epoch(view, epoch, to_hex(view.observed.entropy), request->restore_snapshot);
  if (view.state != nullptr) state.restores = view.state->restores;
  state.restores.push_back(request->id);
  state.ancestors = ancestors_of_next(view, {{request->cluster_id, request->revision}});
  keep_replaced_snapshot(view, *request, state);
  state.last_recovery = {view.now, "EtcdRestore " + request->name};
  const std::string what =
      "starting epoch " + std::to_string(epoch) + " from the backup of EtcdRestore " + request->name;
  return take(save(view, std::move(state), what, {{"Restoring", what}}));
}

}  // namespace etcdop::plan
