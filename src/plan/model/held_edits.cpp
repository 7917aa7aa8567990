#include "plan/model/held_edits.h"

#include <algorithm>

#include "plan/model/spec_fields.h"
#include "plan/model/state.h"

namespace etcdop::plan {

bool has_mixed_versions(const ClusterState& state) {
  return std::ranges::any_of(
      state.members, [&](const Member& member) { return member.spec.version != state.members.front().spec.version; });
}

bool still_asked(const api::ClusterSpec& spec, const ClusterState& state, const HeldEdit& edit) {
  // No version means "as it is", which is no one version after an upgrade that stopped half way.
  if (edit.field == kVersionField && !spec.version) return has_mixed_versions(state);
  return value_in(spec, edit.field) == edit.asked;
}

Result<api::ClusterSpec> hold_back(const api::ClusterSpec& asked, const ClusterState& state) {
  Fields values;
  for (const HeldEdit& edit : state.adoption->edits)
    if (still_asked(asked, state, edit) && edit.kept != value_in(asked, edit.field)) values[edit.field] = edit.kept;
  return with_values(asked, values);
}

bool is_spared(const ClusterState& state, const Member& member) {
  return state.adoption && std::ranges::any_of(state.adoption->edits, [&](const HeldEdit& edit) {
           return std::ranges::contains(edit.members, member.name);
         });
}

}  // namespace etcdop::plan
