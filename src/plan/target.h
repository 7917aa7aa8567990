#pragma once

#include "plan/view.h"

// What the members should run, and how each of them differs from that.
namespace etcdop::plan {

// What `spec` calls for, whatever the members run now.
Target target_as_written(const View& view, const api::ClusterSpec& spec, const api::Version& version);
// For members that replace the present ones outright. They start on a snapshot of `data_minor`, if that is not 0.
Target bootstrap_target(const View& view, int data_minor = 0);
Target choose_target(const View& view);

enum class Change {
  None,
  Image,        // patched in place
  Pod,          // a new pod on the same PVC
  Replacement,  // a new member, since this one's volume or address cannot stay
};
Change change_for(const View& view, const MemberView& member);
// Its pod or PVC is on its way out, whatever the spec says.
bool must_move(const View& view, const MemberView& member);

// A member has been given the target and has not come up.
bool target_failing(const View& view);
// A healthy member runs the target.
bool target_proven(const View& view);
// The operator's own flags move the members' image. That strikes every cluster at once, so no member is risked on it.
bool image_source_changes(const View& view);

}  // namespace etcdop::plan
