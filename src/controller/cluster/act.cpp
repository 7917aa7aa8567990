#include "controller/cluster/act.h"

#include "api/quantity.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/observe/issuer.h"
#include "controller/observe/pod_status.h"
#include "controller/observe/prober.h"
#include "controller/runtime/platform.h"
#include "controller/runtime/status_writer.h"
#include "pki/encoding.h"
#include "plan/model/names.h"
#include "plan/model/view.h"
#include "plan/tls/issuing.h"

namespace etcdop::controller {
namespace {

// etcd drops, without an answer, a membership change that closely follows another or an election.
constexpr Duration kEtcdTimeout = 3s;

class Actor {
 public:
  Actor(const Context& context, const plan::Platform& platform, const ClusterObject& cluster,
        const api::Metadata& common, Access& access)
      : context_(context),
        kube_(context.kube),
        platform_(platform),
        cluster_(cluster),
        common_(common),
        access_(access),
        ns_(cluster.observed.namespace_name),
        name_{cluster.observed.name, cluster.observed.uid} {}

  Result<> operator()(const plan::SaveState& save) const {
    const Json metadata{{"resourceVersion", cluster_.resource_version},
                        {"annotations", {{api::kStateAnnotation, plan::encode(save.state)}}}};
    return without_value(kube_.patch(kClusters, ns_, name_.name, {{"metadata", metadata}}));
  }

  Result<> operator()(const plan::CreatePod& pod) const {
    return without_value(kube_.create(kube::kPods, ns_, TRY(manifest_of(pod))));
  }

  Result<> operator()(const plan::CheckPod& check) const {
    const Json pod = TRY(manifest_of(check.pod));
    const auto tried = kube_.send({"POST", kube::kPods.path(ns_) + "?dryRun=All", to_text(pod)});
    // Both come after admission and validation have passed, and both end with the pod that is about to go.
    const bool in_the_way = !tried && (tried.error().code == Code::AlreadyExists || exceeds_quota(tried.error()));
    return in_the_way ? Result<>() : without_value(tried);
  }

  Result<> operator()(const plan::CreatePreflightPod& preflight) const {
    const auto manifest = [&](const plan::Platform& platform) {
      return plan::with_common_metadata(plan::preflight_manifest(name_, platform, preflight), common_);
    };
    return without_value(kube_.create(kube::kPods, ns_, with_a_user(manifest)));
  }

  Result<> operator()(const plan::SetLauncherConfig& set) const {
    const std::string text = protocol::encode(set.config);
    RETURN_IF_ERROR(
        patch_metadata(kube::kPods, set.name, set.uid, {{"annotations", {{api::kLauncherConfigAnnotation, text}}}}));
    // Only for speed, and only what the annotation says by now.
    const plan::Pod* pod = plan::named(cluster_.observed.pods, set.name);
    if (pod != nullptr && set.config.start_token && set.config.start_token != pod->config.start_token)
      (void)kube::http_post(pod->ip, api::kLauncherPort, protocol::kConfigPath, own_signer().sign(text), 250ms);
    return {};
  }

  Result<> operator()(const plan::RestartEtcd& restart) const {
    return (*this)(plan::SetLauncherConfig{restart.permit->name, restart.permit->pod_uid, restart.config});
  }

  Result<> operator()(const plan::SetEtcdCommand& set) const {
    const Json annotations{{api::kEtcdCommandAnnotation, protocol::encode(set.command)},
                           {api::kVersionAnnotation, set.command.version.text()},
                           {api::kLauncherConfigAnnotation, protocol::encode(set.config)}};
    const Json container{{"name", plan::kEtcdContainer}, {"image", set.command.image}};
    return without_value(
        kube_.strategic_patch(kube::kPods, ns_, set.permit->name,
                              {{"metadata", {{"uid", set.permit->pod_uid}, {"annotations", annotations}}},
                               {"spec", {{"containers", Json::array({container})}}}}));
  }

  Result<> operator()(const plan::AdoptPod& pod) const {
    return patch_metadata(kube::kPods, pod.name, pod.uid, {{"ownerReferences", plan::owner_references(name_)}});
  }

  Result<> operator()(const plan::MarkPod& pod) const {
    return patch_metadata(kube::kPods, pod.name, pod.uid,
                          {{"labels", {{api::kEpochLabel, std::to_string(pod.metadata.epoch)}}},
                           {"annotations", {{api::kMemberAnnotation, plan::encode(pod.metadata)}}}});
  }

  Result<> operator()(const plan::DeletePod& pod) const {
    return kube_.remove(kube::kPods, ns_, pod.permit->name, {.uid = pod.permit->pod_uid});
  }

  Result<> operator()(const plan::CreatePvc& pvc) const { return create(kube::kPvcs, plan::pvc_manifest(name_, pvc)); }

  Result<> operator()(const plan::UpdatePvc& pvc) const {
    return patch_metadata(
        kube::kPvcs, pvc.name, pvc.uid,
        {{"labels", {{api::kMemberLabel, pvc.name}, {api::kEpochLabel, std::to_string(pvc.metadata.epoch)}}},
         {"annotations", {{api::kMemberAnnotation, plan::encode(pvc.metadata)}}},
         {"ownerReferences", pvc.owned ? plan::owner_references(name_) : Json()}});
  }

  Result<> operator()(const plan::ExpandPvc& pvc) const {
    Json patch{{"metadata", {{"uid", pvc.uid}}}};
    patch["spec"]["resources"]["requests"]["storage"] = api::format_quantity(pvc.bytes);
    return without_value(kube_.patch(kube::kPvcs, ns_, pvc.name, patch));
  }

  Result<> operator()(const plan::ReleasePvc& pvc) const {
    return patch_metadata(
        kube::kPvcs, pvc.name, pvc.uid,
        {{"labels", {{api::kAppLabel, nullptr}, {api::kClusterLabel, nullptr}}}, {"ownerReferences", nullptr}});
  }

  Result<> operator()(const plan::DeletePvc& pvc) const {
    return kube_.remove(kube::kPvcs, ns_, pvc.name, {.uid = pvc.uid});
  }

  Result<> operator()(const plan::AddMember& add) const {
    const etcd::Role role = add.learner ? etcd::Role::Learner : etcd::Role::Voter;
    return add.via.ask([&](const std::string& pod) { return without_value(etcd(pod).add_member(add.peer_url, role)); });
  }
  Result<> operator()(const plan::PromoteMember& promote) const { return etcd(promote.via).promote_member(promote.id); }
  Result<> operator()(const plan::UpdateMember& to) const { return etcd(to.via).update_member(to.id, to.peer_url); }
  Result<> operator()(const plan::RemoveMember& remove) const {
    return remove.via.ask([&](const std::string& pod) { return etcd(pod).remove_member(remove.permit->id); });
  }
  Result<> operator()(const plan::MoveLeader& move) const { return etcd(move.via).move_leader(move.to); }

  Result<> operator()(const plan::EnableDowngrade& enable) const {
    return etcd(enable.via).enable_downgrade(enable.minor);
  }
  Result<> operator()(const plan::CancelDowngrade& cancel) const { return etcd(cancel.via).cancel_downgrade(); }

  Result<> operator()(const plan::Defragment& defragment) const {
    return perform(etcd(defragment.permit->name), defragment);
  }
  Result<> operator()(const plan::Maintain& maintain) const { return perform(etcd(maintain.via), maintain.operation); }

  Result<> operator()(const plan::ApplyService& apply) const {
    Json wanted = plan::service_manifest(name_, apply.shape);
    if (!apply.exists) return create(kube::kServices, wanted);
    const auto present = TRY(kube_.get(kube::kServices, ns_, apply.shape.name));
    // Patched, so that it keeps its cluster IP, its node ports and what others have added.
    Json ports = at(present, {"spec", "ports"});
    for (const Json& port : wanted["spec"]["ports"]) {
      const auto same = [&](const Json& other) {
        return at(other, {"port"}) == port["port"] || at(other, {"name"}) == port["name"];
      };
      const auto found = std::ranges::find_if(ports, same);
      if (found == ports.end())
        ports.push_back(port);
      else
        found->update(port);
    }
    wanted["spec"]["ports"] = std::move(ports);
    wanted["spec"]["selector"] = merge_patch_between(at(present, {"spec", "selector"}), wanted["spec"]["selector"]);
    Json& annotations = wanted["metadata"]["annotations"];
    std::vector<std::string> ours = split(string_at(present, {"metadata", "annotations", plan::kOwnAnnotations}), ',');
    ours.emplace_back(plan::kOwnAnnotations);
    for (const std::string& key : ours) annotations.emplace(key, nullptr);
    return without_value(patch_as_of(kube::kServices, present, std::move(wanted)));
  }

  Result<> operator()(const plan::ApplyPdb& apply) const {
    Json wanted = plan::pdb_manifest(name_, apply);
    if (!apply.exists) return create(kube::kPdbs, wanted);
    const auto present = TRY(kube_.get(kube::kPdbs, ns_, name_.name));
    wanted["spec"] = merge_patch_between(at(present, {"spec"}), wanted["spec"]);
    wanted["metadata"]["annotations"].emplace(plan::kEvictsUnreadyAnnotation, nullptr);
    wanted["metadata"]["uid"] = at(present, {"metadata", "uid"});
    return without_value(kube_.patch(kube::kPdbs, ns_, name_.name, wanted));
  }

  Result<> operator()(const plan::DeletePdb& pdb) const {
    return kube_.remove(kube::kPdbs, ns_, name_.name, {.uid = pdb.uid});
  }

  Result<> operator()(const plan::ApplyNetworkPolicy& apply) const {
    const Json wanted = plan::network_policy_manifest(name_, apply.spec);
    return apply.exists ? replace_spec(kube::kNetworkPolicies, wanted) : create(kube::kNetworkPolicies, wanted);
  }

  Result<> operator()(const plan::DeleteNetworkPolicy& policy) const {
    return kube_.remove(kube::kNetworkPolicies, ns_, plan::network_policy_name(name_.name), {.uid = policy.uid});
  }

  Result<> operator()(const plan::SaveAuthority& save) const {
    const plan::Observed& observed = cluster_.observed;
    auto saved =
        put(changed_authority(access_.secret(observed.authority.name), save, observed, wall_time()), save.owned);
    if (failed_with(saved, Code::Forbidden)) access_.do_without_issuing();
    return saved;
  }

  Result<> operator()(const plan::IssueCertificate& issue) const {
    const plan::Observed& observed = cluster_.observed;
    return put(issued_leaf(access_.secret(issue.secret), issue, access_.secret(observed.authority.name), observed,
                           wall_time()),
               true);
  }

  Result<> operator()(const plan::ApplyCertificate& apply) const {
    const Json wanted = plan::certificate_manifest(name_, apply);
    if (apply.exists) return replace_spec(kube::kCertificates, wanted);
    const auto created = create(kube::kCertificates, wanted);
    return failed_with(created, Code::NotFound) ? fail(Code::Unsupported, "cert-manager is not installed") : created;
  }

  Result<> operator()(const plan::SetCommonMetadata& set) const {
    constexpr std::array kByKind{
        kube::kPods,    kube::kPvcs,        kube::kServices, kube::kPdbs, kube::kNetworkPolicies,
        kube::kSecrets, kube::kCertificates};
    return without_value(kube_.patch(kByKind.at(std::to_underlying(set.kind)), ns_, set.name,
                                     {{"metadata", plan::common_metadata_patch(set.before, set.after)}}));
  }

  // Each of its calls can be repeated, so it does not matter where an earlier attempt stopped.
  Result<> operator()(const plan::EnableAuth& enable) const {
    const etcd::Client client = etcd(enable.via);
    const etcd::Login root{"root", access_.wanted_password()};
    auto user = client.add_user(root);
    if (failed_with(user, Code::AlreadyExists)) user = client.change_password(root);
    RETURN_IF_ERROR(user);
    if (const auto role = client.add_role("root"); !failed_with(role, Code::AlreadyExists)) RETURN_IF_ERROR(role);
    RETURN_IF_ERROR(client.grant_role("root", "root"));
    return client.enable_auth();
  }

  Result<> operator()(const plan::ChangeRootPassword& change) const {
    return etcd(change.via).change_password({"root", access_.wanted_password()});
  }

  Result<> operator()(const plan::CopyRootPassword& /*copy*/) const {
    Secret copy = access_.secret(plan::password_secret_name(name_.name));
    mark_as_made_for(copy, name_.name);
    copy.data = {{"password", access_.password()}};
    const auto saved = put(copy, true);
    if (!failed_with(saved, Code::Forbidden)) return saved;
    log::warning(
        "root's password cannot be changed while the operator is down; to allow that, let it create and patch secrets");
    access_.do_without_password_copy();
    return {};
  }

  Result<> operator()(const plan::CreateTokenKey& /*create*/) const {
    Secret secret = access_.secret(plan::token_key_secret_name(name_.name));
    mark_as_made_for(secret, name_.name);
    secret.data = {{"key", access_.token_key().empty() ? pki::hex_encode(pki::random_bytes(32)) : access_.token_key()}};
    const auto saved = put(secret, true);
    if (!failed_with(saved, Code::Forbidden)) return saved;
    log::warning("a member that restarts logs its clients out; to avoid that, let the operator create secrets");
    access_.do_without_issuing();
    return {};
  }

  // It outlasts the EtcdCluster if the PVCs do.
  Result<> operator()(const plan::CreateStandbyPassword& create) const {
    Secret secret = access_.secret(plan::standby_secret_name(name_.name));
    mark_as_made_for(secret, name_.name);
    const std::string& known = access_.standby_password();
    secret.data = {{"password", known.empty() ? pki::hex_encode(pki::random_bytes(24)) : known}};
    return put(secret, create.owned);
  }

 private:
  // OpenShift assigns no user in `default` and its own namespaces, where etcd's image would then count as root's.
  [[nodiscard]] Json with_a_user(const std::function<Json(const plan::Platform&)>& make_pod) const {
    Json pod = make_pod(platform_);
    if (!platform_.assigns_user_ids) return pod;
    const auto admitted =
        kube_.send({"POST", kube::kPods.path(ns_) + "?dryRun=All", to_text(pod)}).and_then(parse_json);
    if (!admitted) return pod;
    const Json& etcd = element(at(*admitted, {"spec", "containers"}), "name", plan::kEtcdContainer);
    for (const Json* part : {&at(*admitted, {"spec"}), &etcd})
      if (at(*part, {"securityContext"}).contains("runAsUser")) return pod;
    plan::Platform plain = platform_;
    plain.assigns_user_ids = false;
    return make_pod(plain);
  }

  [[nodiscard]] Result<> create(kube::Resource resource, const Json& manifest) const {
    return without_value(kube_.create(resource, ns_, plan::with_common_metadata(manifest, common_)));
  }

  // The finished pod is checked, and not the spec, since whoever may edit the spec can also edit the state.
  [[nodiscard]] Result<Json> manifest_of(const plan::CreatePod& pod) const {
    Json manifest =
        with_a_user([&](const plan::Platform& platform) { return plan::pod_manifest(name_, platform, pod); });
    const std::string& reserved = platform_.store_secret;
    if (ns_ == context_.own_namespace && !reserved.empty() && plan::reads_secret(manifest, reserved))
      return fail(Code::Invalid, "Secret " + reserved + " is the platform store's, and no member may read it");
    return manifest;
  }

  [[nodiscard]] Result<> put(const Result<Secret>& secret, bool owned) const {
    RETURN_IF_ERROR(secret);
    Json metadata = plan::common_metadata_patch(secret->common, common_);
    metadata["labels"].update(plan::cluster_labels(name_.name));
    metadata["ownerReferences"] = owned ? plan::owner_references(name_) : Json();
    return put_secret(kube_, ns_, *secret, metadata);
  }

  [[nodiscard]] etcd::Client etcd(const std::string& pod) const {
    return context_.pool.client(access_.target_for(*plan::named(cluster_.observed.pods, pod)), kEtcdTimeout);
  }

  Result<> patch_metadata(kube::Resource resource, const std::string& name, const std::string& uid,
                          Json metadata) const {
    metadata["uid"] = uid;
    return without_value(kube_.patch(resource, ns_, name, {{"metadata", std::move(metadata)}}));
  }

  Result<Json> patch_as_of(kube::Resource resource, const Json& present, Json patch) const {
    patch["metadata"]["resourceVersion"] = at(present, {"metadata", "resourceVersion"});
    return kube_.patch(resource, ns_, string_at(present, {"metadata", "name"}), patch);
  }

  // Kubernetes fills in defaults, so a spec that is read back cannot be compared. Its generation shows a later edit.
  Result<> replace_spec(kube::Resource resource, Json wanted) const {
    const std::string name = string_at(wanted, {"metadata", "name"});
    const auto present = TRY(kube_.get(resource, ns_, name));
    wanted["spec"] = merge_patch_between(at(present, {"spec"}), wanted["spec"]);
    const auto written = TRY(patch_as_of(resource, present, std::move(wanted)));
    const std::string generation = to_text(at(written, {"metadata", "generation"}));
    return without_value(kube_.patch(
        resource, ns_, name, {{"metadata", {{"annotations", {{plan::kSpecGenerationAnnotation, generation}}}}}}));
  }

  const Context& context_;
  const kube::Client& kube_;
  const plan::Platform& platform_;
  const ClusterObject& cluster_;
  const api::Metadata& common_;
  Access& access_;
  const std::string& ns_;
  plan::ClusterName name_;
};

}  // namespace

Result<> act(const Context& context, const plan::Platform& platform, const ClusterObject& cluster,
             const api::Metadata& common, Access& access, const plan::Action& action) {
  return std::visit(Actor(context, platform, cluster, common, access), action);
}

}  // namespace etcdop::controller
