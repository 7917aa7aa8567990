#include "controller/observe/objects.h"

#include "api/format.h"
#include "api/names.h"
#include "api/quantity.h"
#include "base/json.h"
#include "base/text.h"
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

template <typename Object>
Owned<Object> owned(const Json& json, Object object) {
  return {std::move(object), string_at(json, {"metadata", "labels", api::kClusterLabel}), owner_uids_of(json)};
}

// The element of `list` whose `key` is `value`, or null.
const Json& element(const Json& list, std::string_view key, std::string_view value) {
  const auto found = std::ranges::find(list, value, [&](const Json& item) { return string_at(item, {key}); });
  return found == list.end() ? at(Json(), {"none"}) : *found;
}

// Worded so that it stays the same while the kubelet goes back and forth between trying and backing off.
std::string container_problem(const Json& status) {
  const std::string reason = string_at(status, {"state", "waiting", "reason"});
  if (reason.empty() || reason == "ContainerCreating" || reason == "PodInitializing") return "";
  if (reason.contains("Image")) return "image " + string_at(status, {"image"}) + " cannot be pulled";
  const std::string container = "container " + string_at(status, {"name"});
  if (reason != "CrashLoopBackOff")
    return container + " cannot start: " + string_at(status, {"state", "waiting", "message"});
  const Json& exit = at(status, {"lastState", "terminated"});
  const std::string words = string_at(exit, {"message"});
  const std::size_t own_words = words.rfind("etcd-launcher: ");
  return container + " keeps exiting: " +
         (own_words == std::string::npos ? string_at(exit, {"reason"})
                                         : std::string(trim(split(words.substr(own_words), '\n')[0])));
}

std::string pod_problem(const Json& pod) {
  const Json& scheduled = element(at(pod, {"status", "conditions"}), "type", "PodScheduled");
  if (string_at(scheduled, {"status"}) == "False") return "cannot be scheduled: " + string_at(scheduled, {"message"});
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& status : at(pod, {"status", list}))
      if (std::string problem = container_problem(status); !problem.empty()) return problem;
  }
  return "";
}

// Read from the pod, since a namespaced Role cannot read Nodes.
std::optional<Time> stranded_since(const Json& pod) {
  const auto condition = [&](std::string_view type) -> const Json& {
    return element(at(pod, {"status", "conditions"}), "type", type);
  };
  const auto is = [&](std::string_view type, std::string_view status) {
    return string_at(condition(type), {"status"}) == status;
  };
  const auto since = [&](std::string_view type) {
    return parse_time(string_at(condition(type), {"lastTransitionTime"}));
  };
  // A kubelet changes the two together, and the node controller only the first.
  if (is("Ready", "False") && is("ContainersReady", "True") && at(pod, {"spec", "readinessGates"}).empty())
    return since("Ready");
  if (is("DisruptionTarget", "True") &&
      string_at(condition("DisruptionTarget"), {"reason"}) == "DeletionByTaintManager")
    return since("DisruptionTarget");
  // The scheduler gives no code. A node that is only cordoned or full still has the volume.
  const std::string refusal = string_at(condition("PodScheduled"), {"message"});
  const bool tied_to_a_node =
      refusal.contains("volume node affinity") || refusal.contains("PersistentVolume's node affinity");
  const bool in_reach =
      refusal.contains("were unschedulable") || refusal.contains("Insufficient") || refusal.contains("anti-affinity");
  return is("PodScheduled", "False") && tied_to_a_node && !in_reach ? since("PodScheduled") : std::nullopt;
}

bool matches(const std::vector<LabelRequirement>& selector, const api::StringMap& labels) {
  return std::ranges::all_of(selector, [&](const LabelRequirement& requirement) {
    const auto label = labels.find(requirement.key);
    const bool exists = label != labels.end();
    if (requirement.relation.contains("Exist")) return exists == (requirement.relation == "Exists");
    return (exists && std::ranges::contains(requirement.values, label->second)) == (requirement.relation == "In");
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
  {
    api::Findings top;  // the other keys up here are Kubernetes' own
    api::Reader reader(object, "", top);
    observed.spec = api::read_cluster_spec(reader.raw("spec"), observed.findings);
    for (const std::string& error : top.errors) observed.findings.errors.push_back(error.substr(1));
  }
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
  const Json& conditions = at(object, {"status", "conditions"});
  const std::string phase = string_at(object, {"status", "phase"});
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
                .ip = string_at(object, {"status", "podIP"}),
                .ready = string_at(element(conditions, "type", "Ready"), {"status"}) == "True",
                .terminating = is_terminating(object),
                .finished = phase == "Succeeded" || phase == "Failed",
                .unschedulable = string_at(element(conditions, "type", "PodScheduled"), {"status"}) == "False",
                .problem = pod_problem(object),
                .stranded_since = stranded_since(object)};
  read_legacy_pod(object, pod);
  return owned(object, std::move(pod));
}

Owned<plan::Pvc> read_pvc(const Json& object) {
  const std::string phase = string_at(object, {"status", "phase"});
  const auto bytes = api::parse_quantity(string_at(object, {"spec", "resources", "requests", "storage"}));
  return owned(object, plan::Pvc{.name = name_of(object),
                                 .uid = uid_of(object),
                                 .metadata = metadata_of(object),
                                 .storage_class = string_at(object, {"spec", "storageClassName"}),
                                 .bytes = bytes.value_or(0),
                                 .bound = phase == "Bound",
                                 .lost = phase == "Lost",
                                 .terminating = is_terminating(object)});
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
                .allowed = static_cast<int>(integer_at(object, {"status", "disruptionsAllowed"}))};
  for (const auto& [pod, time] : string_map_at(object, {"status", "disruptedPods"})) pdb.disrupted_pods.push_back(pod);
  AnyPdb any{owned(object, std::move(pdb))};
  if (selector.is_null()) return any;
  any.selector.emplace();
  for (const auto& [key, value] : string_map_at(selector, {"matchLabels"}))
    any.selector->push_back({key, "In", {value}});
  for (const Json& term : at(selector, {"matchExpressions"}))
    any.selector->push_back({string_at(term, {"key"}), string_at(term, {"operator"}), api::strings_at(term, "values")});
  return any;
}

plan::PreflightPod read_preflight(const Json& object) {
  return {.uid = uid_of(object),
          .command = protocol::decode_etcd_command(annotation(object, api::kEtcdCommandAnnotation))
                         .value_or(protocol::EtcdCommand{}),
          .pod_id = annotation(object, plan::kPreflightOfAnnotation),
          .passed = string_at(object, {"status", "phase"}) == "Succeeded",
          .problem = pod_problem(object)};
}

void add_if_relevant(const AnyPdb& any, const plan::Observed& observed, std::vector<plan::Pdb>& pdbs) {
  const auto covers = [&](api::StringMap labels, const std::string& member) {
    labels.merge(plan::cluster_labels(observed.name));
    labels[api::kMemberLabel] = member;
    return any.covers(labels);
  };
  bool relevant = any.pdb.object.name == observed.name;
  if (observed.state)
    for (const plan::Member& member : observed.state->members)
      relevant = relevant || covers(observed.state->templates.at(member.spec.template_id).pod.labels, member.name);
  if (!relevant) return;
  plan::Pdb& pdb = pdbs.emplace_back(any.pdb.seen_by(observed.uid));
  pdb.selects_only_members =
      any.selector && std::ranges::any_of(*any.selector, [&](const LabelRequirement& term) {
        return term.key == api::kClusterLabel && term.relation == "In" && term.values == std::vector{observed.name};
      });
}

}  // namespace etcdop::controller
