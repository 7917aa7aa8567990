#include "plan/model/names.h"
#include "plan/model/target.h"
#include "plan/model/trust.h"
#include "plan/resources/resources.h"
#include "plan/safety/gate.h"

namespace etcdop::plan {
namespace {

// A joiner's pod may have taken the one node that a voter could return to, and it cannot join without that voter.
bool crowds_out_voter(const View& view, const MemberView& member) {
  if (view.quorum || !member.joining() || member.may_have_run() || member.may_vote_before_start) return false;
  return view.any([](const MemberView& other) { return other.active() && other.is(Process::Unschedulable); });
}

bool can_have_new_pod(const View& view, const MemberView& member) {
  if (view.is<Hibernating>() || crowds_out_voter(view, member)) return false;
  // The legacy operator may have left the PVC of a member that it had removed.
  if (member.inherited && view.confirmed && member.listed == nullptr) return false;
  // A new epoch would be open to anyone, or have a root whose password nobody knows.
  if (member.initial() && !member.may_have_run() && !view.observed.auth.secret_problem.empty()) return false;
  // A new PVC is created just before its first pod.
  if (!member.durable() || member.pvc == nullptr) return !member.may_have_run();
  return !member.pvc->terminating && !member.pvc->lost && member.pvc->owner != Owner::Another;
}

// A member with data comes back on whatever is there. A new one waits until it can join at once.
bool has_certificates(const View& view, const MemberView& member) {
  const TlsWiring& tls = member.built_from->tls;
  if (!member.may_have_run()) return tls_obstacle(view, tls.secrets).empty();
  // A pod that is made before its own Secrets would start without their CAs.
  const auto is_missing = [&](const Credential& one) {
    return one.missing && (one.secret == tls.secrets.peer_secret || one.secret == tls.secrets.server_secret);
  };
  const protocol::TlsConfig config = tls_config_for(view, member);
  return std::ranges::none_of(view.observed.credentials, is_missing) &&
         config.peer_trust.empty() == tls.secrets.peer_secret.empty() &&
         config.client_trust.empty() != tls.client_https();
}

// If this very reconcile changes the member's spec, a pod made now would run a spec that the state no longer has.
bool changes_spec(const std::vector<Step>& decided, const Member& member) {
  return std::ranges::any_of(decided, [&](const Step& step) {
    const auto* save = std::get_if<SaveState>(&step.action);
    const Member* saved = save != nullptr ? named(save->state.members, member.name) : nullptr;
    return saved != nullptr && saved->spec != member.spec;
  });
}

// Why the pod should make way for a new one, if it should. None of these has a running etcd.
std::string reason_to_replace(const View& view, const MemberView& member) {
  const Pod& pod = *member.pod;
  if (crowds_out_voter(view, member)) return "a voter may need its node";
  if (member.needs_other_pod()) return "it was made for an earlier spec or PVC";
  return pod.finished && can_have_new_pod(view, member) ? "it has ended" : "";
}

// The kubelet can miss a change that comes while it is refreshing the pod's mounts.
bool needs_reminding(const View& view, const MemberView& member) {
  const Pod& pod = *member.pod;
  return pod.launcher_status && !pod.terminating && view.now - pod.config.sent >= 2s &&
         (pod.launcher_status->config_hash != pod.config_hash || awaits_mounted_certificates(view, member));
}

void sync_pod(const View& view, const MemberView& member, std::vector<Step>& steps) {
  const Pod& pod = *member.pod;
  if (pod.owner == Owner::Another) return;
  if (const std::string why = pod.terminating ? "" : reason_to_replace(view, member); !why.empty()) {
    if (const Verdict permit = may_disrupt(view, member, Purpose::ReplacePod))
      steps.push_back({DeletePod{*permit}, "deleting pod " + pod.name + ": " + why});
    return;
  }
  if (pod.finished || (pod.terminating && !pod.config.hold)) return;
  if (pod.owner == Owner::Nobody) steps.push_back({AdoptPod{pod.name, pod.uid}, "adopting pod " + pod.name});
  if (protocol::LauncherConfig config = launcher_config_for(view, member);
      config != pod.config || needs_reminding(view, member)) {
    config.sent = view.now;
    steps.push_back(
        {SetLauncherConfig{pod.name, pod.uid, std::move(config)}, "updating the launcher config of " + pod.name});
  }
}

}  // namespace

void sync_pods(const View& view, const std::vector<Step>& decided, std::vector<Step>& steps) {
  for (const MemberView& member : view.members) {
    // A pod that is still terminating, on a node that cannot be reached, say, may still be using its PVC.
    if (member.pod != nullptr) {
      sync_pod(view, member, steps);
    } else if (can_have_new_pod(view, member) && has_certificates(view, member) && !changes_spec(decided, member)) {
      const std::string named_secret =
          view.standby() != nullptr ? standby_secret_name(view.observed.name) : view.spec.root_secret;
      steps.push_back({CreatePod{member.name, *member.built_from, metadata_for(view, member),
                                 etcd_command_for(*member.built_from, member.spec), launcher_config_for(view, member),
                                 named_secret.empty() ? password_secret_name(view.observed.name) : named_secret,
                                 common_metadata_for(view, member)},
                       "creating pod " + member.name + (member.may_have_run() ? " on its PVC" : "")});
    }
  }
}

void sync_preflight_pod(const View& view, bool wanted, std::vector<Step>& steps) {
  const std::string name = preflight_pod_name(view.observed.name);
  const auto& preflight = view.observed.preflight;
  if (!preflight && !wanted) return;
  wanted |= image_source_changes(view);  // its verdict is needed until the last member has moved
  protocol::EtcdCommand command = etcd_command_for(view.target.from, view.target.spec);
  if (!preflight) {
    std::string reason = "trying image " + command.image + " in pod " + name;
    steps.push_back({CreatePreflightPod{view.target.from, std::move(command)}, std::move(reason)});
  } else if (!wanted || preflight->command != command || preflight->pod_id != view.target.spec.pod_id) {
    steps.push_back({DeletePod{may_discard(view, name, preflight->uid)},
                     "deleting pod " + name + ", which has served its purpose"});
  }
}

Step check_pod(const View& view, const MemberView& member, const Target& target) {
  return {CheckPod{{member.name,
                    target.from,
                    metadata_for(view, member),
                    etcd_command_for(target.from, target.spec),
                    {},
                    "",
                    view.spec.common}},
          "checking that Kubernetes accepts pods with the new spec"};
}

}  // namespace etcdop::plan
