#include "controller/storage/delivery.h"

#include "base/json.h"
#include "kube/client.h"
#include "plan/model/view.h"
#include "protocol/restore_channel.h"

namespace etcdop::controller {
namespace {

// The init container's last words reach us through the API server, so they can be trusted.
std::string fingerprint_of(const Context& context, const std::string& ns, const plan::Pod& pod) {
  const Json object = context.kube.get(kube::kPods, ns, pod.name).value_or(Json());
  for (const Json& container : at(object, {"status", "initContainerStatuses"})) {
    const std::string message = string_at(container, {"state", "terminated", "message"});
    if (string_at(container, {"name"}) == "launcher" && message.starts_with(protocol::kFingerprintPrefix))
      return message.substr(protocol::kFingerprintPrefix.size());
  }
  return "";
}

}  // namespace

std::optional<protocol::Deliver> delivery_for(const Context& context, const plan::Observed& cluster) {
  protocol::Deliver job{cluster.state->restore_snapshot->sha256};
  for (const plan::Pod& pod : cluster.pods) {
    if (pod.ip.empty() || !cluster.has_member(pod.name)) continue;
    if (!kube::http_get(pod.ip, api::kLauncherPort, protocol::kSnapshotWantedPath, 2s)) continue;
    const std::string fingerprint = fingerprint_of(context, cluster.namespace_name, pod);
    if (!fingerprint.empty()) job.receivers.push_back({pod.name, pod.ip, protocol::kRestorePort, fingerprint});
  }
  return job.receivers.empty() ? std::nullopt : std::optional(job);
}

}  // namespace etcdop::controller
