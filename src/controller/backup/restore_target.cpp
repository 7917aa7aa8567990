#include "controller/backup/restore_target.h"

#include "base/json.h"
#include "controller/cluster/fresh_read.h"
#include "kube/pod_http.h"
#include "launcher/restore_channel.h"
#include "plan/view.h"

namespace etcdop::controller {
namespace {

// The init container's last words reach us through the API server, so they can be trusted.
std::string fingerprint_of(const Context& context, const std::string& ns, const plan::Pod& pod) {
  const Json object = context.kube.get(kube::kPods, ns, pod.name).value_or(Json());
  for (const Json& container : at(object, {"status", "initContainerStatuses"})) {
    const std::string message = string_at(container, {"state", "terminated", "message"});
    if (string_at(container, {"name"}) == "launcher" && message.starts_with(launcher::kFingerprintPrefix)) {
      return message.substr(launcher::kFingerprintPrefix.size());
    }
  }
  return "";
}

}  // namespace

std::string encode(const RestoreOrder& order) {
  Json json = Json::parse(plan::encode(order.request));
  json.update({{"restoreUID", order.restore_uid},
               {"key", order.key},
               {"replaced", order.replaced},
               {"revision", order.revision}});
  if (!order.time.empty()) json["time"] = order.time;
  return to_text(json);
}

std::optional<RestoreOrder> decode_restore_order(std::string_view text) {
  const auto request = plan::decode_restore_request(text);
  if (!request) return std::nullopt;
  const Json json = Json::parse(text);
  return RestoreOrder{*request,
                      string_at(json, {"restoreUID"}),
                      string_at(json, {"key"}),
                      string_at(json, {"replaced"}),
                      integer_at(json, {"revision"}),
                      string_at(json, {"time"})};
}

bool RestoreTarget::has_begun(const std::string& restore_id) const {
  return observed.state && std::ranges::contains(observed.state->restores, restore_id);
}

Result<RestoreTarget> read_target(const Context& context, const Key& key) {
  // The order first: it is withdrawn only after the state has it, so one of the two reads shows it.
  const auto object = context.kube.get(kClusters, key.ns, key.name);
  RETURN_IF_ERROR(object);
  auto cluster = read_afresh(context.kube, key);
  RETURN_IF_ERROR(cluster);
  if (cluster->deleting) return fail(Code::NotReady, "EtcdCluster " + key.name + " is being deleted");
  RestoreTarget target{std::move(cluster->observed),
                       decode_restore_order(string_at(*object, {"metadata", "annotations", api::kRestoreAnnotation}))};
  for (const Json& condition : at(*object, {"status", "conditions"})) {
    if (string_at(condition, {"type"}) == "Progressing") target.waiting_for = string_at(condition, {"message"});
  }
  return target;
}

Result<> create_target(const Context& context, const Key& key, const std::string& spec, const RestoreOrder& order,
                       const Json& restore) {
  Json annotations{{api::kRestoreAnnotation, encode(order)}};
  const std::string scope = string_at(restore, {"metadata", "annotations", api::kScopeAnnotation});
  if (!scope.empty()) annotations[api::kScopeAnnotation] = scope;
  RETURN_IF_ERROR(context.kube.create(
      kClusters, key.ns,
      {{"apiVersion", api::kApiVersion},
       {"kind", "EtcdCluster"},
       {"metadata",
        {{"name", key.name}, {"labels", context.selection.labels_to_inherit(restore)}, {"annotations", annotations}}},
       {"spec", Json::parse(spec)}}));
  return {};
}

Result<> place_order(const Context& context, const RestoreTarget& target, const std::optional<RestoreOrder>& order) {
  const plan::Observed& cluster = target.observed;
  // Read again, since `target` may be minutes old: only another order or another object is a conflict.
  const auto object = context.kube.get(kClusters, cluster.namespace_name, cluster.name);
  RETURN_IF_ERROR(object);
  if (decode_restore_order(string_at(*object, {"metadata", "annotations", api::kRestoreAnnotation})) != target.order) {
    return fail(Code::Conflict, "another restore came first");
  }
  const Json metadata{{"uid", cluster.uid},
                      {"resourceVersion", at(*object, {"metadata", "resourceVersion"})},
                      {"annotations", {{api::kRestoreAnnotation, order ? Json(encode(*order)) : Json()}}}};
  RETURN_IF_ERROR(context.kube.patch(kClusters, cluster.namespace_name, cluster.name, {{"metadata", metadata}}));
  return {};
}

InitialMembers ask_initial_members(const Context& context, const RestoreTarget& target) {
  const plan::Observed& cluster = target.observed;
  InitialMembers initial_members;
  for (const plan::Member& member : cluster.state->members) {
    const plan::Pod* pod = plan::named(cluster.pods, member.name);
    const auto wanted = pod == nullptr || pod->ip.empty()
                            ? fail(Code::NotReady, "it has no address")
                            : kube::http_get(pod->ip, api::kLauncherPort, launcher::kSnapshotWantedPath, 2s);
    if (failed_with(wanted, Code::NotFound)) continue;
    const std::string fingerprint = wanted ? fingerprint_of(context, cluster.namespace_name, *pod) : "";
    if (fingerprint.empty()) {
      initial_members.more_to_come = true;
    } else {
      initial_members.waiting.push_back({member.name, pod->ip, launcher::kRestorePort, fingerprint});
    }
  }
  return initial_members;
}

bool serves(const Context& context, const RestoreTarget& target) {
  const plan::Observed& cluster = target.observed;
  if (!cluster.state || cluster.state->restore_snapshot) return false;
  // Clients that are connected to a replaced member would go on writing to it.
  const auto lingers = [&](const plan::Pod& pod) {
    if (!pod.metadata || pod.metadata->epoch >= cluster.state->epoch || pod.ip.empty()) return false;
    return pod.legacy ? pod.ready : kube::http_get(pod.ip, api::kLauncherPort, api::kReadyPath, 2s).has_value();
  };
  if (std::ranges::any_of(cluster.pods, lingers)) return false;
  const auto members = ready_members(context.kube, {cluster.namespace_name, cluster.name});
  return members && 2 * members->size() > cluster.state->members.size() &&
         std::ranges::any_of(
             *members, [&](const etcd::Target& member) { return context.pool.client(member).health().has_value(); });
}

}  // namespace etcdop::controller
