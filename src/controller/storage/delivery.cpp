#include "controller/storage/delivery.h"

#include "base/json.h"
#include "kube/client.h"
#include "plan/model/view.h"
#include "protocol/restore_channel.h"

namespace etcdop::controller {

std::string fingerprint_of(const Json& pod) {
  for (const Json& container : at(pod, {"status", "initContainerStatuses"})) {
    const std::string name = string_at(container, {"name"});
    const std::string message = string_at(container, {"state", "terminated", "message"});
    if ((name == "launcher" || name == "identity") && message.starts_with(protocol::kFingerprintPrefix))
      return message.substr(protocol::kFingerprintPrefix.size());
  }
  return "";
}

std::optional<protocol::Deliver> delivery_for(const Context& context, const plan::Observed& cluster) {
  protocol::Deliver job{cluster.state->restore_snapshot->sha256};
  for (const plan::Pod& pod : cluster.pods) {
    if (pod.ip.empty() || !cluster.has_member(pod.name)) continue;
    if (!kube::http_get(pod.ip, api::kLauncherPort, protocol::kSnapshotWantedPath, 2s)) continue;
    const std::string fingerprint =
        context.kube.get(kube::kPods, cluster.namespace_name, pod.name).transform(fingerprint_of).value_or("");
    if (!fingerprint.empty()) job.receivers.push_back({pod.name, pod.ip, protocol::kRestorePort, fingerprint});
  }
  return job.receivers.empty() ? std::nullopt : std::optional(job);
}

}  // namespace etcdop::controller
