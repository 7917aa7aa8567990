#include "plan/model/versions.h"

#include <format>
#include <set>

namespace etcdop::plan {
namespace {

using api::minor_text;

// What the state, the pod and the launcher each say. They differ while the member restarts.
std::vector<api::Version> versions_of(const MemberView& member) {
  std::vector versions{member.spec.version};
  if (member.pod != nullptr) versions.push_back(member.pod->command.version);
  if (member.answers()) versions.push_back(member.launcher_status()->version);
  return versions;
}

bool may_run_past(const View& view, int minor) {
  return view.any([&](const MemberView& member) { return std::ranges::max(versions_of(member)).minor > minor; });
}

// Only for a minor in the table.
api::Version patch_for(const Settings& settings, int minor) {
  const auto chosen = settings.upgrade_via.find(minor);
  return chosen != settings.upgrade_via.end() ? chosen->second : api::release_of(minor)->newest();
}

Result<api::Version> stepping_stone(const View& view, int minor, const api::Version& wanted) {
  if (api::release_of(minor) == nullptr)
    return fail(Code::Invalid, "spec.version: this operator knows no way through etcd " + minor_text(minor));
  api::Version stone = patch_for(view.settings, minor);
  if (!api::is_below_upgrade_floor(stone)) return stone;
  const api::Version floor{minor, api::release_of(minor)->upgrade_floor};
  return fail(Code::Invalid,
              std::format("spec.version: the way to {} leads through {} or a later {}; go to that first, or "
                          "name it in the operator's --upgrade-via",
                          wanted.text(), floor.text(), minor_text(minor)));
}

Result<> check_downgrade(const View& view, const api::Version& wanted) {
  const int lowest = lowest_safe_minor(view);
  if (wanted.minor >= lowest) return {};
  const bool has_protocol = api::has(api::first_of(lowest), api::Feature::Downgrade);
  if (has_protocol && !may_run_past(view, wanted.minor + 1) && wanted.minor + 1 == lowest) return {};
  return fail(
      Code::Invalid,
      std::format("spec.version: etcd cannot be downgraded from {} to {}{}. Put back {} or later; to run the older "
                  "version, restore a snapshot from before the upgrade into a new cluster with an EtcdRestore",
                  minor_text(lowest), wanted.text(), has_protocol ? ", only by one minor version at a time" : "",
                  minor_text(lowest)));
}

}  // namespace

// etcd raises its cluster version by itself within seconds of the last member's upgrade, unless a downgrade is enabled.
int lowest_safe_minor(const View& view) {
  int lowest = INT32_MAX;
  for (const MemberView& member : view.members) {
    if (!member.active()) continue;
    // With no quorum to ask, it may have run for long enough, unless it is seen to fail.
    const bool unseen = !view.quorum && !member.healthy && !member.fails_to_run() && !member.is(Process::Blocked);
    if (!unseen && (!member.healthy || member.restart_pending || member.pod->etcd->downgrade_to != 0))
      return view.state->cluster_minor;
    lowest = std::min(lowest, (unseen ? member.spec.version : member.pod->command.version).minor);
  }
  return std::max(lowest, view.state->cluster_minor);
}

api::Version present_version(const View& view) {
  // An upgrade or a downgrade may have left that version behind before the cluster could settle again.
  if (view.state->settled_version.minor == lowest_safe_minor(view)) return view.state->settled_version;
  return std::ranges::max(view.members, {}, [](const Member& member) { return member.spec.version; }).spec.version;
}

api::Version final_version(const View& view, const api::ClusterSpec& spec) {
  if (spec.version) return *spec.version;
  return view.state == nullptr ? view.settings.default_version : present_version(view);
}

Result<api::Version> next_version(const View& view, const api::ClusterSpec& spec) {
  api::Version wanted = final_version(view, spec);
  const int current = view.formed() ? view.state->cluster_minor : 0;
  if (api::release_of(wanted.minor) == nullptr && wanted.minor != current) {
    return fail(Code::Invalid,
                std::format("spec.version: this operator knows etcd up to {}; upgrade it before you ask for {}",
                            minor_text(api::releases().back().minor), wanted.text()));
  }
  if (!view.formed()) return wanted;
  RETURN_IF_ERROR(check_downgrade(view, wanted));
  const api::Version& settled = view.state->settled_version;
  // The way down, also of an upgrade that is called off, passes the same patches as the way up.
  if (api::is_below_upgrade_floor(wanted) && may_run_past(view, wanted.minor)) {
    const bool came_that_way = settled.minor == wanted.minor && !api::is_below_upgrade_floor(settled);
    return came_that_way ? settled : stepping_stone(view, wanted.minor, wanted);
  }
  // Backwards, so that the whole way is checked before its first step is taken.
  Result<api::Version> next = wanted;
  for (int minor = wanted.minor - 1; minor > current && next; --minor) next = stepping_stone(view, minor, wanted);
  if (!next || wanted.minor <= current || api::release_of(current) == nullptr) return next;
  const api::Version floor{current, api::release_of(current)->upgrade_floor};
  const bool below_floor = settled < floor || view.any([&](const MemberView& member) {
    return member.spec.version < floor || (member.pod != nullptr && member.pod->command.version < floor) ||
           (member.answers() && member.launcher_status()->version < floor);
  });
  return floor.patch > 0 && below_floor ? stepping_stone(view, current, wanted) : next;
}

bool may_start_on(const View& view, const api::Version& version) {
  if (version.minor < lowest_safe_minor(view)) return false;
  // A member that is there already shows that the step has begun, perhaps under another operator.
  return version.minor <= view.state->cluster_minor || version.minor == view.state->minor_change.cleared ||
         view.any([&](const Member& member) { return member.spec.version.minor == version.minor; });
}

bool needs_cluster_version(const ClusterState& state, const Pod& pod) {
  return pod.command.version.minor != state.cluster_minor ||
         (state.spec.version && state.spec.version->minor > state.cluster_minor);
}

api::Version version_for_data(const View& view, int minor) {
  api::Version wanted = final_version(view, view.spec);
  if (minor == wanted.minor || api::release_of(minor) == nullptr) return wanted;
  const bool has_run = view.state != nullptr && view.state->settled_version.minor == minor;
  return has_run ? view.state->settled_version : patch_for(view.settings, minor);
}

std::vector<api::Version> upgrade_path(const api::Version& present, const api::Version& wanted,
                                       const Settings& settings) {
  std::vector<api::Version> path;
  for (int minor = present.minor; minor < wanted.minor && api::release_of(minor) != nullptr; ++minor)
    if (minor > present.minor || api::is_below_upgrade_floor(present)) path.push_back(patch_for(settings, minor));
  if (wanted.minor < present.minor && api::is_below_upgrade_floor(wanted))
    path.push_back(patch_for(settings, wanted.minor));
  path.push_back(wanted);
  return path;
}

bool auth_must_wait(const View& view) {
  std::set<bool> kinds;
  for (const MemberView& member : view.members)
    for (const api::Version& version : versions_of(member))
      kinds.insert(api::has(version, api::Feature::HashesPasswordsBeforeLog));
  return kinds.size() > 1;
}

std::vector<std::string> ignored_settings(const api::PodPolicy& pod, const api::Version& version) {
  std::vector<std::string> reasons;
  for (const std::string& variable : pod.env_names)
    if (const std::string why = api::why_ignored(version, variable); !why.empty())
      reasons.push_back("spec.pod.etcdEnv: " + why);
  return reasons;
}

Condition version_supported(const api::Version& version) {
  constexpr Type kType = Type::VersionSupported;
  const api::Release* release = api::release_of(version.minor);
  if (release == nullptr)
    return {kType, false, Reason::UnknownRelease, "this operator does not know etcd " + minor_text(version.minor),
            true};
  if (release->end_of_life) {
    return {kType, false, Reason::EndOfLife,
            std::format("etcd {} gets no more fixes; upgrade to {}", minor_text(version.minor),
                        api::default_version().text())};
  }
  const auto defect =
      std::ranges::find_if(release->defects, [&](const auto& one) { return version.patch < one.fixed_in; });
  if (defect == release->defects.end()) return {kType, true, Reason::Supported, ""};
  return {kType, false, Reason::KnownDefect,
          std::format("etcd {} {}; upgrade to {}", version.text(), defect->what, release->newest().text())};
}

}  // namespace etcdop::plan
