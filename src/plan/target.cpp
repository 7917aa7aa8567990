#include "plan/target.h"

#include "plan/adoption/edits.h"
#include "plan/adoption/original.h"
#include "plan/names.h"
#include "plan/tls.h"

namespace etcdop::plan {
namespace {

std::string minor_text(int minor) { return "3." + std::to_string(minor); }

// etcd raises its cluster version by itself within seconds of the last member's upgrade, and never lowers it.
int lowest_safe_minor(const View& view) {
  int lowest = INT32_MAX;
  for (const MemberView& member : view.members) {
    if (!member.active()) continue;
    // With no quorum to ask, a pod that has gone may have run for long enough, and the next has shown nothing yet.
    const bool unseen = !view.quorum && (member.pod == nullptr || member.pod->node.empty());
    if (!unseen && (!member.healthy || member.restart_pending())) return view.record->cluster_minor;
    lowest = std::min(lowest, (unseen ? member.revision.version : member.pod->program.version).minor);
  }
  return std::max(lowest, view.record->cluster_minor);
}

api::Version present_version(const View& view) {
  if (view.record->settled_version.minor >= lowest_safe_minor(view)) return view.record->settled_version;
  return std::ranges::max(view.members, {}, [](const Member& member) { return member.revision.version; })
      .revision.version;
}

api::Version final_version(const View& view, const api::ClusterSpec& spec) {
  if (spec.version) return *spec.version;
  return view.record == nullptr ? view.settings.default_version : present_version(view);
}

Result<api::Version> stepping_stone(const View& view, int minor, const api::Version& wanted) {
  const auto found = view.settings.upgrade_via.find(minor);
  const bool before_36 = minor == 5;
  if (found != view.settings.upgrade_via.end() && (!before_36 || found->second >= kLeastBefore36)) return found->second;
  const std::string stone = before_36 ? kLeastBefore36.text() + " or a later 3.5" : minor_text(minor);
  return fail(Code::Invalid, "spec.version: the way to " + wanted.text() + " leads through " + stone +
                                 "; upgrade to that first, or name it in the operator's --upgrade-via");
}

bool may_run_36(const MemberView& member) {
  return member.revision.version.minor >= 6 || (member.pod != nullptr && member.pod->program.version.minor >= 6) ||
         (member.report() != nullptr && member.report()->version.minor >= 6);
}

TlsWiring wanted_wiring(const View& view, const api::ClusterSpec& spec) {
  const api::StaticTls secrets = wanted_secrets(view.observed.name, spec);
  return {secrets, !secrets.peer_secret.empty()};
}

// A member can dial an https peer only if it has the peer certificate itself. So all members get it before the first
// listens with it, and keep it until the last has stopped.
TlsWiring next_wiring(const View& view) {
  // The original's pods cannot learn a CA, so they make way for ours, on the same Secrets, before those change.
  const MemberView* outgrown = view.find([&](const MemberView& member) { return has_outgrown_tls(view, member); });
  if (outgrown != nullptr) return outgrown->built_from->tls;
  TlsWiring wiring = wanted_wiring(view, view.spec);
  const MemberView* secure = view.find([](const Member& member) { return member.peer_url.starts_with("https:"); });
  if (secure == nullptr) {
    wiring.peer_https &= !view.any([](const MemberView& member) {
      const bool pod_behind =
          member.pod != nullptr && member.pod->note && member.pod->note->revision.pod_id != member.revision.pod_id;
      return member.built_from->tls.secrets.peer_secret.empty() || pod_behind;
    });
  } else if (wiring.secrets.peer_secret.empty()) {
    const api::StaticTls& mounted = secure->built_from->tls.secrets;
    wiring.secrets.peer_secret = mounted.peer_secret;
    wiring.secrets.ca_config_map = mounted.ca_config_map;
    wiring.secrets.ca_key = mounted.ca_key;
  }
  return wiring;
}

Target make_target(const View& view, const api::ClusterSpec& spec, const TlsWiring& wiring, const api::Version& step,
                   const api::Version& last) {
  Target target{.from = {spec.pod, wiring, spec.advertise_client_urls, view.settings.images.registry},
                .final_version = last};
  target.revision = {target.from.id(), target.from.pod_id(), step, api::etcd_image(spec, step, view.settings.images)};
  return target;
}

bool claim_fits(const Claim& claim, const api::ClaimPolicy& policy) {
  return claim.bytes <= policy.bytes && policy.storage_class.value_or(claim.storage_class) == claim.storage_class &&
         (!claim.note || claim.note->claim_shape == policy.shape);
}

bool given_target(const View& view, const MemberView& member) {
  if (!member.active() || !member.lost.empty() || !member.revision.runs_as(view.target.revision)) return false;
  return member.pod == nullptr || member.pod->terminating || change_for(view, member) != Change::Pod;
}

}  // namespace

Result<api::Version> next_version(const View& view, const api::ClusterSpec& spec) {
  api::Version wanted = final_version(view, spec);
  if (!view.formed()) return wanted;
  if (const int lowest = lowest_safe_minor(view); wanted.minor < lowest && view.has(Safeguard::VersionFloor)) {
    return fail(Code::Invalid, "spec.version: etcd cannot be downgraded from " + minor_text(lowest) + " to " +
                                   wanted.text() + "; ask for " + minor_text(lowest) + " or later");
  }
  if (!view.has(Safeguard::OneMinorAtATime)) return wanted;
  const int current = view.record->cluster_minor;
  // An upgrade to 3.6 that is called off goes back the way that it came.
  if (wanted < kLeastBefore36 && view.any(may_run_36)) {
    const api::Version& before = view.record->settled_version;
    return before.minor == 5 && before >= kLeastBefore36 ? before : stepping_stone(view, 5, wanted);
  }
  // Backwards, so that the whole way is checked before its first step is taken.
  Result<api::Version> next = wanted;
  for (int minor = wanted.minor - 1; minor > current && next; --minor) next = stepping_stone(view, minor, wanted);
  const bool below_floor = view.record->settled_version < kLeastBefore36 ||
                           view.any([](const Member& member) { return member.revision.version < kLeastBefore36; });
  return next && current == 5 && wanted.minor > 5 && below_floor ? stepping_stone(view, 5, wanted) : next;
}

Target target_as_written(const View& view, const api::ClusterSpec& spec, const api::Version& version) {
  return make_target(view, spec, wanted_wiring(view, spec), version, version);
}

Target founding_target(const View& view) { return target_as_written(view, view.spec, final_version(view, view.spec)); }

Target choose_target(const View& view) {
  if (!view.formed()) return founding_target(view);
  const auto step = next_version(view, view.spec);
  if (step) return make_target(view, view.spec, next_wiring(view), *step, final_version(view, view.spec));
  // Even the last valid spec has been overtaken, so the members keep what they run.
  const api::Version present = present_version(view);
  Target target = make_target(view, view.spec, next_wiring(view), present, present);
  const MemberView* example = view.find([&](const Member& member) { return member.revision.version == present; });
  if (example != nullptr) target.revision.image = api::relocate_image(example->revision.image, target.from.registry);
  return target;
}

bool must_move(const View& view, const MemberView& member) {
  if (std::ranges::contains(view.observed.declared_gone, member.name)) return true;
  return member.durable() ? member.claim != nullptr && member.claim->terminating
                          : member.pod != nullptr && member.pod->terminating;
}

Change change_for(const View& view, const MemberView& member) {
  const Target& target = view.target;
  const auto& wanted_claim = target.from.pod.claim;
  const bool outgrown = has_outgrown_tls(view, member);
  if (is_spared(view, member) && !outgrown && !must_move(view, member)) return Change::None;
  if (must_move(view, member) || member.durable() != wanted_claim.has_value() ||
      (wanted_claim && member.claim != nullptr && !claim_fits(*member.claim, *wanted_claim)) ||
      member.peer_url != peer_url_for(view.observed, member.name, target.from)) {
    return Change::Successor;
  }
  // The record changes first and the pod after it, so either may be behind.
  const Pod* pod = member.pod != nullptr && member.pod->note ? member.pod : nullptr;
  const Revision& made_for = pod != nullptr ? pod->note->revision : member.revision;
  const Change new_pod = member.durable() ? Change::Pod : Change::Successor;
  if (made_for.pod_id != target.revision.pod_id) return new_pod;
  if (in_original_pod(member)) {
    const bool current =
        made_for.image == target.revision.image && member.pod->program.version == target.revision.version;
    return current && !outgrown ? Change::None : new_pod;
  }
  const bool pod_behind = pod != nullptr && (pod->program.image != target.revision.image ||
                                             pod->program.version != target.revision.version);
  return pod_behind || (pod == nullptr && !member.revision.runs_as(target.revision)) ? Change::Image : Change::None;
}

bool target_failing(const View& view) {
  return view.has(Safeguard::StopAtFirstFailure) && view.any([&](const MemberView& member) {
    if (!given_target(view, member) || change_for(view, member) == Change::Image) return false;
    // Without a quorum no member can be healthy, and staying up is all the proof there is.
    const bool up = view.quorum ? member.healthy : member.report() != nullptr && member.report()->steady;
    return !up || member.restart_pending() || member.pod->terminating;
  });
}

bool image_source_changes(const View& view) {
  const Revision& target = view.target.revision;
  const bool pinned = view.settings.images.digests.contains(target.version);
  return view.any([&](const MemberView& member) {
    const bool repinned = pinned && member.revision.version == target.version && member.revision.image != target.image;
    return member.active() && (repinned || member.built_from->registry != view.target.from.registry);
  });
}

bool target_proven(const View& view) {
  return view.any([&](const MemberView& member) {
    return member.dependable() && member.pod->note &&
           member.pod->note->revision.pod_id == view.target.revision.pod_id &&
           member.pod->program.image == view.target.revision.image;
  });
}

}  // namespace etcdop::plan
