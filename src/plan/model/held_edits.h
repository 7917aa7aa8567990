#pragma once

#include <string>
#include <vector>

#include "api/cluster.h"
#include "base/result.h"

namespace etcdop::plan {

// A field of the spec that the legacy operator never brought some of its members to. Values are JSON.
struct HeldEdit {
  std::string field;  // below `spec`, such as "pod.resources"
  std::string asked;  // the hold ends once the spec says something else
  std::string kept;   // what is followed meanwhile: `asked` if a member runs that, and otherwise what members run
  std::vector<std::string> members;  // that run something else, and are left as they are

  bool operator==(const HeldEdit&) const = default;
};

// Remembered for as long as an edit is held.
struct Adoption {
  std::vector<HeldEdit> edits;
  // What the spec called for when the cluster was adopted. Any change to these restarts the members anyway.
  std::string shape;
  api::Version version;

  bool operator==(const Adoption&) const = default;
};

struct ClusterState;
struct Member;

// The spec to follow while these edits are held.
Result<api::ClusterSpec> hold_back(const api::ClusterSpec& asked, const ClusterState& state);
bool still_asked(const api::ClusterSpec& spec, const ClusterState& state, const HeldEdit& edit);
bool has_mixed_versions(const ClusterState& state);
// It falls short of the spec, and is left as it is.
bool is_spared(const ClusterState& state, const Member& member);

}  // namespace etcdop::plan
