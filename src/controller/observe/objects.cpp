#include "controller/observe/objects.h"

#include "api/backup_status.h"
#include "api/format.h"
#include "api/names.h"
#include "api/quantity.h"
#include "backup/change_log.h"
#include "base/json.h"
#include "base/text.h"
#include "controller/observe/pod_status.h"
#include "controller/observe/secret.h"
#include "plan/model/names.h"
#include "plan/resources/manifests.h"

namespace etcdop::controller {
namespace {

std::string annotation(const Json& object, std::string_view key) {
  return string_at(object, {"metadata", "annotations", key});
}
std::string name_of(const Json& object) { return string_at(object, {"metadata", "name"}); }
std::string uid_of(const Json& object) { return string_at(object, {"metadata", "uid"}); }
bool is_terminating(const Json& object) { return !at(object, {"metadata", "deletionTimestamp"}).is_null(); }

std::optional<plan::MemberMetadata> metadata_of(const Json& object) {
  auto metadata = plan::decode_member_metadata(annotation(object, api::kMemberAnnotation));
  return metadata ? std::optional(std::move(*metadata)) : std::nullopt;
}

// Empty once someone else has edited the spec.
std::string spec_hash_of(const Json& object) {
  const std::int64_t written = parse_integer(annotation(object, plan::kSpecGenerationAnnotation)).value_or(1);
  return integer_at(object, {"metadata", "generation"}) == written ? annotation(object, plan::kSpecHashAnnotation) : "";
}

template <typename Object>
Owned<Object> owned(const Json& json, Object object) {
  object.common = plan::common_metadata_of(json);
  return {std::move(object), string_at(json, {"metadata", "labels", api::kClusterLabel}), owner_uids_of(json)};
}

std::vector<LabelRequirement> read_selector(const Json& selector) {
  std::vector<LabelRequirement> terms;
  for (const auto& [key, value] : string_map_at(selector, {"matchLabels"})) terms.push_back({key, "In", {value}});
  for (const Json& term : at(selector, {"matchExpressions"}))
    terms.push_back({string_at(term, {"key"}), string_at(term, {"operator"}), api::strings_at(term, "values")});
  return terms;
}

bool matches(const std::vector<LabelRequirement>& selector, const api::StringMap& labels) {
  return std::ranges::all_of(selector, [&](const LabelRequirement& requirement) {
    const auto label = labels.find(requirement.key);
    const bool exists = label != labels.end();
    if (requirement.relation.contains("Exist")) return exists == (requirement.relation == "Exists");
    return (exists && std::ranges::contains(requirement.values, label->second)) == (requirement.relation == "In");
  });
}

bool selects_a_member(const std::optional<std::vector<LabelRequirement>>& selector, const plan::Observed& observed) {
  return selector && observed.state && std::ranges::any_of(observed.state->members, [&](const plan::Member& member) {
           api::StringMap labels = observed.state->templates.at(member.spec.template_id).pod.labels;
           labels.insert_range(observed.state->spec.common.labels);
           labels.merge(plan::cluster_labels(observed.name));
           labels[api::kMemberLabel] = member.name;
           return matches(*selector, labels);
         });
}

}  // namespace

plan::Owner owner_among(const std::vector<std::string>& owner_uids, const std::string& cluster_uid) {
  if (owner_uids.empty()) return plan::Owner::Nobody;
  return std::ranges::contains(owner_uids, cluster_uid) ? plan::Owner::Us : plan::Owner::Another;
}

ClusterObject read_cluster(const Json& object) {
  ClusterObject cluster{.resource_version = string_at(object, {"metadata", "resourceVersion"}),
                        .generation = integer_at(object, {"metadata", "generation"}),
                        .deleting = is_terminating(object),
                        .status = to_text(at(object, {"status"}))};
  const Json& annotations = at(object, {"metadata", "annotations"});
  if (annotations.contains(api::kScopeAnnotation)) cluster.scope = annotation(object, api::kScopeAnnotation);

  plan::Observed& observed = cluster.observed;
  observed.name = name_of(object);
  observed.namespace_name = string_at(object, {"metadata", "namespace"});
  observed.uid = uid_of(object);
  api::check_cluster_name(observed.name, observed.findings);
  observed.spec = api::read_cluster_spec(api::spec_of(object, observed.findings), observed.findings);
  if (annotations.contains(api::kStateAnnotation)) {
    auto state = plan::decode_cluster_state(annotation(object, api::kStateAnnotation));
    if (state)
      observed.state = std::move(*state);
    else
      observed.state_error = state.error();
  }
  if (auto request = plan::decode_restore_request(annotation(object, api::kRestoreAnnotation)))
    observed.restore = *request;
  observed.approval = annotation(object, api::kApproveAnnotation);
  const std::string defragment = annotation(object, api::kDefragmentAnnotation);
  observed.defragment = {defragment, defragment.contains('/') ? defragment.substr(defragment.find('/') + 1) : ""};
  observed.cluster_id_in_status = parse_hex(string_at(object, {"status", "clusterID"})).value_or(0);
  for (const std::string& name : split(annotation(object, api::kMemberGoneAnnotation), ','))
    observed.declared_gone.emplace_back(trim(name));
  // A spec that is past the limits has no source.
  cluster.inputs =
      stable_hash(observed.uid + observed.spec.source + join(observed.findings.errors, "") + to_text(annotations));
  return cluster;
}

Owned<plan::Pod> read_pod(const Json& object) {
  const Json& volumes = at(object, {"spec", "volumes"});
  const auto secret_in = [&](std::string_view volume) {
    return string_at(element(volumes, "name", volume), {"secret", "secretName"});
  };
  plan::Pod pod{.name = name_of(object),
                .uid = uid_of(object),
                .metadata = metadata_of(object),
                .command = protocol::decode_etcd_command(annotation(object, api::kEtcdCommandAnnotation))
                               .value_or(protocol::EtcdCommand{}),
                .config = protocol::decode_launcher_config(annotation(object, api::kLauncherConfigAnnotation))
                              .value_or(protocol::LauncherConfig{}),
                .config_hash = stable_hash(annotation(object, api::kLauncherConfigAnnotation)),
                .has_pvc = element(volumes, "name", "etcd-data").contains("persistentVolumeClaim"),
                .secrets = {secret_in("member-peer-tls"), secret_in("member-server-tls"), secret_in("etcd-client-tls")},
                .created = parse_time(string_at(object, {"metadata", "creationTimestamp"})).value_or(Time{}),
                .node = string_at(object, {"spec", "nodeName"}),
                .terminating = is_terminating(object)};
  pod.limits =
      api::limits_in(at(element(at(object, {"spec", "containers"}), "name", plan::kEtcdContainer), {"resources"}),
                     at(element(volumes, "name", "etcd-data"), {"emptyDir"}));
  // From 1.35 Kubernetes copies this label from the node.
  if (std::string zone = string_at(object, {"metadata", "labels", kZoneLabel}); !zone.empty())
    pod.zone = std::move(zone);
  read_pod_status(object, pod);
  read_legacy_pod(object, pod);
  return owned(object, std::move(pod));
}

Owned<plan::Pvc> read_pvc(const Json& object) {
  const std::string phase = string_at(object, {"status", "phase"});
  const auto bytes = api::parse_quantity(string_at(object, {"spec", "resources", "requests", "storage"}));
  return owned(
      object,
      plan::Pvc{.name = name_of(object),
                .uid = uid_of(object),
                .metadata = metadata_of(object),
                .storage_class = string_at(object, {"spec", "storageClassName"}),
                .bytes = bytes.value_or(0),
                .bound = phase == "Bound",
                .lost = phase == "Lost",
                .terminating = is_terminating(object),
                .volume = string_at(object, {"spec", "volumeName"}),
                .capacity = api::parse_quantity(string_at(object, {"status", "capacity", "storage"})).value_or(0)});
}

Owned<plan::Service> read_service(const Json& object) {
  plan::ServiceShape shape{.name = name_of(object),
                           .headless = string_at(object, {"spec", "clusterIP"}) == "None",
                           .type = string_at(object, {"spec", "type"}),
                           .publishes_unready = bool_at(object, {"spec", "publishNotReadyAddresses"}),
                           .selector = string_map_at(object, {"spec", "selector"}),
                           .labels = string_map_at(object, {"metadata", "labels"})};
  for (const Json& port : at(object, {"spec", "ports"}))
    shape.ports.push_back(static_cast<int>(integer_at(port, {"port"})));
  for (const std::string& key : split(annotation(object, plan::kOwnAnnotations), ','))
    shape.annotations[key] = annotation(object, key);
  return owned(object, plan::Service{std::move(shape)});
}

bool AnyPdb::covers(const api::StringMap& pod_labels) const { return selector && matches(*selector, pod_labels); }

AnyPdb read_pdb(const Json& object) {
  const std::string name = name_of(object);
  const Json& spec = at(object, {"spec"});
  const Json& selector = at(spec, {"selector"});
  plan::Pdb pdb{.name = name,
                .uid = uid_of(object),
                .in_our_form = at(spec, {"minAvailable"}).is_number_integer() &&
                               !selector.contains("matchExpressions") &&
                               string_map_at(selector, {"matchLabels"}) == plan::cluster_labels(name),
                .min_available = static_cast<int>(integer_at(spec, {"minAvailable"})),
                .in_force = integer_at(object, {"status", "observedGeneration"}) ==
                            integer_at(object, {"metadata", "generation"}),
                .allowed = static_cast<int>(integer_at(object, {"status", "disruptionsAllowed"})),
                .evicts_unready = !annotation(object, plan::kEvictsUnreadyAnnotation).empty()};
  for (const auto& [pod, time] : string_map_at(object, {"status", "disruptedPods"})) pdb.disrupted_pods.push_back(pod);
  return {owned(object, std::move(pdb)), selector.is_null() ? std::nullopt : std::optional(read_selector(selector))};
}

AnyNetworkPolicy read_network_policy(const Json& object) {
  const bool limits_ingress = std::ranges::contains(api::strings_at(at(object, {"spec"}), "policyTypes"), "Ingress");
  return {owned(object,
                plan::NetworkPolicy{.name = name_of(object), .uid = uid_of(object), .spec_hash = spec_hash_of(object)}),
          limits_ingress ? std::optional(read_selector(at(object, {"spec", "podSelector"}))) : std::nullopt};
}

std::optional<plan::ChangeLog> read_change_log(const Json& backup) {
  const api::BackupStatus status = api::read_backup_status(at(backup, {"status"}));
  const api::Condition* streaming = api::find_condition(status.conditions, api::ConditionType::Streaming);
  const api::Condition* restorable = api::find_condition(status.conditions, api::ConditionType::Restorable);
  if (!status.change_log || streaming == nullptr) return std::nullopt;
  return plan::ChangeLog{
      .backup = name_of(backup),
      .cluster_id = backup::Timeline{status.change_log->timeline}.cluster_id(),
      .revision = status.restorable_revision,
      .follows = streaming->holds || (streaming->reason == api::Reason::Behind && streaming->message.empty()),
      .restorable = streaming->holds && restorable != nullptr && restorable->holds,
      .checked = status.last_checked.value_or(Time{})};
}

Owned<plan::ManagedCertificate> read_certificate(const Json& object) {
  const Json& ready = element(at(object, {"status", "conditions"}), "type", "Ready");
  return owned(object, plan::ManagedCertificate{
                           .name = name_of(object),
                           .uid = uid_of(object),
                           .spec_hash = spec_hash_of(object),
                           .created = parse_time(string_at(object, {"metadata", "creationTimestamp"})).value_or(Time{}),
                           .problem = string_at(ready, {"status"}) == "True" ? "" : string_at(ready, {"message"})});
}

plan::PreflightPod read_preflight(const Json& object) {
  // Not by the pod's phase, since a sidecar that was injected may never exit.
  const Json& etcd = element(at(object, {"status", "containerStatuses"}), "name", plan::kEtcdContainer);
  return {.uid = uid_of(object),
          .command = protocol::decode_etcd_command(annotation(object, api::kEtcdCommandAnnotation))
                         .value_or(protocol::EtcdCommand{}),
          .pod_id = annotation(object, plan::kPreflightOfAnnotation),
          .passed = at(etcd, {"state", "terminated", "exitCode"}) == 0,
          .problem = read_pod(object).object.problem};
}

void add_if_relevant(const AnyPdb& any, const plan::Observed& observed, std::vector<plan::Pdb>& pdbs) {
  if (any.pdb.object.name != observed.name && !selects_a_member(any.selector, observed)) return;
  plan::Pdb& pdb = pdbs.emplace_back(any.pdb.seen_by(observed.uid));
  pdb.selects_only_members =
      any.selector && std::ranges::any_of(*any.selector, [&](const LabelRequirement& term) {
        return term.key == api::kClusterLabel && term.relation == "In" && term.values == std::vector{observed.name};
      });
}

void add_if_relevant(const AnyNetworkPolicy& any, const plan::Observed& observed,
                     std::vector<plan::NetworkPolicy>& policies) {
  if (any.policy.object.name == plan::network_policy_name(observed.name) || selects_a_member(any.selector, observed))
    policies.push_back(any.policy.seen_by(observed.uid));
}

}  // namespace etcdop::controller
