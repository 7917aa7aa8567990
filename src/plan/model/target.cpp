#include "plan/model/target.h"

#include "plan/model/names.h"
#include "plan/model/trust.h"
#include "plan/model/versions.h"

namespace etcdop::plan {
namespace {

TlsWiring wiring_of(const api::StaticTls& secrets, const api::ClusterSpec& spec) {
  return {secrets, !secrets.peer_secret.empty(), spec.tls.without_client_certificates};
}

// A member that asks for no certificate relies on auth alone.
bool may_do_without_certificates(const View& view) {
  return view.observed.auth.is_on() ||
         view.any([](const MemberView& member) { return member.built_from->tls.without_client_certificates; });
}

// A member can dial an https peer only if it has the peer certificate itself. So all members get it before the first
// listens with it, and keep it until the last has stopped.
TlsWiring next_wiring(const View& view) {
  // The legacy operator's pods cannot learn a CA, so they make way for ours, on the same Secrets, before those change.
  const MemberView* outgrown = view.find([&](const MemberView& member) { return has_outgrown_tls(view, member); });
  if (outgrown != nullptr) return outgrown->built_from->tls;
  TlsWiring wiring = wiring_of(wanted_secrets(view.observed, view.spec), view.spec);
  wiring.without_client_certificates &= may_do_without_certificates(view);
  const MemberView* secure = view.find([](const Member& member) { return member.peer_url.starts_with("https:"); });
  if (secure == nullptr) {
    wiring.peer_https &= !view.any([](const MemberView& member) {
      const bool pod_behind =
          member.pod != nullptr && member.pod->metadata && member.pod->metadata->spec.pod_id != member.spec.pod_id;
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
  target.spec = {target.from.id(), target.from.pod_id(), step, api::etcd_image(spec, step, view.settings.images)};
  return target;
}

bool pvc_fits(const Pvc& pvc, const api::PvcPolicy& policy) {
  return pvc.bytes <= policy.bytes && policy.storage_class.value_or(pvc.storage_class) == pvc.storage_class &&
         (!pvc.metadata || pvc.metadata->pvc_shape == policy.shape);
}

bool given_target(const View& view, const MemberView& member) {
  if (!member.active() || member.lost() || !member.spec.runs_as(view.target.spec)) return false;
  if (member.pod == nullptr || member.pod->terminating) return true;
  return member.change != Change::Pod &&
         (!member.pod->metadata || member.pod->metadata->spec.pod_id == view.target.spec.pod_id);
}

}  // namespace

Target target_as_written(const View& view, const api::ClusterSpec& spec, const api::Version& version) {
  return make_target(view, spec, wiring_of(named_secrets(view.observed.name, spec), spec), version, version);
}

Target bootstrap_target(const View& view, int data_minor) {
  const api::Version last = final_version(view, view.spec);
  // Data from before a downgrade starts on its own minor, and is downgraded again.
  return make_target(view, view.spec, wiring_of(wanted_secrets(view.observed, view.spec), view.spec),
                     version_for_data(view, std::max(data_minor, last.minor)), last);
}

Target choose_target(const View& view) {
  if (!view.formed())
    return bootstrap_target(
        view, view.state != nullptr && view.state->restore_snapshot ? view.state->restore_snapshot->minor : 0);
  const auto step = next_version(view, view.spec);
  if (step && may_start_on(view, *step))
    return make_target(view, view.spec, next_wiring(view), *step, final_version(view, view.spec));
  // The step is yet to be prepared, or even the last valid spec has been overtaken. The members keep what they run.
  const api::Version present = present_version(view);
  Target target =
      make_target(view, view.spec, next_wiring(view), present, step ? final_version(view, view.spec) : present);
  if (step) target.held_step = *step;
  const MemberView* example = view.first([&](const Member& member) { return member.spec.version == present; },
                                         [](const MemberView& member) { return !member.healthy; });
  // Preparing takes a quorum. So if that image does not run, the user must be able to fix it with `repository`.
  if (example != nullptr && !(example->fails_to_run() && view.spec.image.empty()))
    target.spec.image = api::relocate_image(example->spec.image, target.from.registry);
  return target;
}

const Pod* pod_with_peer_tls(const Observed& observed) {
  const auto found = std::ranges::find_if(observed.pods, [](const Pod& pod) {
    return pod.peer_url().starts_with("https:") && pod.owner != Owner::Another && !pod.terminating;
  });
  return found == observed.pods.end() ? nullptr : &*found;
}

MemberSpec stand_in_spec(const View& view, const std::string& peer_url, const MemberSpec& known, bool durable,
                         ClusterState& state) {
  Template from = view.target.from;
  // The members go on dialling the addresses and trusting the Secrets that they have, whatever the spec says by now.
  const bool https = peer_url.starts_with("https:");
  const Pod* own = named(view.observed.pods, name_of_peer(peer_url));
  const Pod* model = own != nullptr && !own->secrets.peer_secret.empty() ? own : pod_with_peer_tls(view.observed);
  if (model != nullptr && model->secrets.peer_secret != from.tls.secrets.peer_secret) from.tls.secrets = model->secrets;
  from.tls.peer_https = https && !from.tls.secrets.peer_secret.empty();
  if (!durable) {
    from.pod.pvc.reset();
  } else if (!from.pod.pvc) {
    // The manifest has lost its PVC spec, but the member's data is still on a PVC.
    from.pod.pvc = api::default_pvc_policy();
  }
  MemberSpec spec{from.id(), from.pod_id(), known.version, known.image};
  state.templates.try_emplace(spec.template_id, std::move(from));
  return spec;
}

Change change_for(const View& view, const MemberView& member) {
  const Target& target = view.target;
  const auto& wanted_pvc = target.from.pod.pvc;
  const bool outgrown = has_outgrown_tls(view, member);
  if (is_spared(*view.state, member) && !outgrown && !member.must_move) return Change::None;
  if (member.must_move || member.durable() != wanted_pvc.has_value() ||
      (wanted_pvc && member.pvc != nullptr && !pvc_fits(*member.pvc, *wanted_pvc)) ||
      member.peer_url != peer_url_for(view.observed, member.name, target.from)) {
    return Change::Replacement;
  }
  // The state changes first and the pod after it, so either may be behind.
  const Pod* pod = member.pod != nullptr && member.pod->metadata ? member.pod : nullptr;
  const MemberSpec& made_for = pod != nullptr ? pod->metadata->spec : member.spec;
  const Change new_pod = member.durable() ? Change::Pod : Change::Replacement;
  if (made_for.pod_id != target.spec.pod_id) return new_pod;
  if (!member.restarts_in_place) {
    const bool current = made_for.image == target.spec.image && member.pod->command.version == target.spec.version;
    // No replacement can join once a downgrade is enabled.
    const bool before_downgrade = target.held_step && target.held_step->minor < target.spec.version.minor;
    return current && !outgrown && !before_downgrade ? Change::None : new_pod;
  }
  const bool pod_behind =
      pod != nullptr && (pod->command.image != target.spec.image || pod->command.version != target.spec.version);
  return pod_behind || (pod == nullptr && !member.spec.runs_as(target.spec)) ? Change::Image : Change::None;
}

bool target_failing(const View& view) {
  return view.any([&](const MemberView& member) {
    if (!given_target(view, member) || member.change == Change::Image) return false;
    // A volume that stays out of reach says nothing of the spec, and must not keep the others down for ever.
    if (!view.quorum && member.gone()) return false;
    // Without a quorum no member can be healthy, and staying up is all the proof there is.
    const bool up = view.quorum ? member.healthy && !member.kept_unready : member.steady();
    return !up || member.restart_pending || member.pod->terminating;
  });
}

bool image_source_changes(const View& view) {
  const MemberSpec& target = view.target.spec;
  const bool pinned = view.settings.images.digests.contains(target.version);
  return view.any([&](const MemberView& member) {
    const bool repinned = pinned && member.spec.version == target.version && member.spec.image != target.image;
    return member.active() && (repinned || member.built_from->registry != view.target.from.registry);
  });
}

bool target_proven(const View& view) {
  return view.any([&](const MemberView& member) {
    return member.dependable() && member.pod->metadata &&
           member.pod->metadata->spec.pod_id == view.target.spec.pod_id &&
           member.pod->command.image == view.target.spec.image;
  });
}

}  // namespace etcdop::plan
