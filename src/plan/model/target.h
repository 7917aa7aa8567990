#pragma once

#include "plan/model/view.h"

// What the members should run, and how each of them differs from that.
namespace etcdop::plan {

// What `spec` calls for, whatever the members run now.
Target target_as_written(const View& view, const api::ClusterSpec& spec, const api::Version& version);
// For members that replace the present ones outright. They start on a snapshot of `data_minor`, if that is not 0.
Target bootstrap_target(const View& view, int data_minor = 0);
Target choose_target(const View& view);

// One that shows which Secrets the members need. Those of an earlier object's pod go with it.
const Pod* pod_with_peer_tls(const Observed& observed);
// For a member whose template went with a lost state: its own image, on the target's template, which is added to
// `state`.
MemberSpec stand_in_spec(const View& view, const std::string& peer_url, const MemberSpec& known, bool durable,
                         ClusterState& state);

// For View, which keeps the answer.
Change change_for(const View& view, const MemberView& member);

// A member has been given the target and has not come up.
bool target_failing(const View& view);
// A healthy member runs the target.
bool target_proven(const View& view);
// The operator's own flags move the members' image. That strikes every cluster at once, so no member is risked on it.
bool image_source_changes(const View& view);

}  // namespace etcdop::plan
