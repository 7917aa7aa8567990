#include "controller/observe/pod_status.h"

#include "base/json.h"
#include "base/text.h"
#include "plan/resources/manifests.h"

namespace etcdop::controller {
namespace {

// While the kubelet backs off, it puts words of its own before the cause, or before Kubernetes 1.32 in its place.
std::string cause_of_failed_pull(const std::string& message) {
  constexpr std::string_view kMark = "ErrImagePull: ";
  if (const std::size_t mark = message.find(kMark); mark != std::string::npos)
    return ": " + message.substr(mark + kMark.size());
  return message.empty() || message.starts_with("Back-off") ? "" : ": " + message;
}

// Worded so that it stays the same while the kubelet goes back and forth between trying and backing off.
std::string container_problem(const Json& spec, const Json& status) {
  const std::string reason = string_at(status, {"state", "waiting", "reason"});
  const std::string message = string_at(status, {"state", "waiting", "message"});
  if (reason.empty() || reason == "ContainerCreating" || reason == "PodInitializing") return "";
  if (reason.contains("Image"))  // after a change of image, the status still has the old one
    return "image " + string_at(spec, {"image"}) + " cannot be pulled" + cause_of_failed_pull(message);
  const std::string container = "container " + string_at(status, {"name"});
  if (reason != "CrashLoopBackOff") return container + " cannot start: " + message;
  const Json& exit = at(status, {"lastState", "terminated"});
  const std::string words = string_at(exit, {"message"});
  if (string_at(exit, {"reason"}) == "StartError") return container + " cannot start: " + words;
  const std::size_t own_words = words.rfind("etcd-launcher: ");
  return container + " keeps exiting: " +
         (own_words == std::string::npos || string_at(exit, {"reason"}) == "OOMKilled"
              ? string_at(exit, {"reason"})
              : std::string(trim(split(words.substr(own_words), '\n')[0])));
}

void read_containers(const Json& spec, const Json& status, plan::Pod& pod) {
  for (const auto& [specs, statuses] :
       {std::pair("initContainers", "initContainerStatuses"), {"containers", "containerStatuses"}}) {
    for (const Json& container : at(status, {statuses})) {
      const std::string name = string_at(container, {"name"});
      if (pod.problem.empty()) pod.problem = container_problem(element(at(spec, {specs}), "name", name), container);
      if (name != plan::kEtcdContainer && name != "launcher") {
        if (!bool_at(container, {"ready"})) pod.kept_unready_by = "container " + name;
        continue;
      }
      for (const char* state : {"lastState", "state"})
        if (const Json& exit = at(container, {state, "terminated"}); string_at(exit, {"reason"}) == "OOMKilled")
          pod.out_of_memory_at = parse_time(string_at(exit, {"finishedAt"}));
    }
  }
  const Json& etcd = element(at(status, {"containerStatuses"}), "name", plan::kEtcdContainer);
  pod.running_since = parse_time(string_at(etcd, {"state", "running", "startedAt"}));
}

}  // namespace

const Json& element(const Json& list, std::string_view key, std::string_view value) {
  const auto found = std::ranges::find(list, value, [&](const Json& item) { return string_at(item, {key}); });
  return found == list.end() ? at(Json(), {"none"}) : *found;
}

void read_pod_status(const Json& object, plan::Pod& pod) {
  const Json& status = at(object, {"status"});
  const auto field = [&](std::string_view condition, std::string_view key) {
    return string_at(element(at(status, {"conditions"}), "type", condition), {key});
  };
  const auto since = [&](std::string_view condition) { return parse_time(field(condition, "lastTransitionTime")); };
  const std::string phase = string_at(status, {"phase"});
  pod.ip = string_at(status, {"podIP"});
  pod.ready = field("Ready", "status") == "True";
  pod.finished = phase == "Succeeded" || phase == "Failed";
  pod.unschedulable = field("PodScheduled", "status") == "False";
  if (pod.unschedulable) {
    pod.unschedulable_since = since("PodScheduled").value_or(pod.created);
    pod.problem = "cannot be scheduled: " + field("PodScheduled", "message");
  } else if (pod.finished && status.contains("reason")) {
    pod.problem = string_at(status, {"reason"}) + ": " + std::string(trim(string_at(status, {"message"})));
  }
  for (const Json& gate : at(object, {"spec", "readinessGates"})) {
    const std::string type = string_at(gate, {"conditionType"});
    if (field(type, "status") != "True") pod.kept_unready_by = "readiness gate " + type;
  }
  read_containers(at(object, {"spec"}), status, pod);

  // The node controller's word, since a namespaced Role cannot read Nodes. A kubelet changes these two together.
  if (field("Ready", "status") == "False" && field("ContainersReady", "status") == "True" &&
      at(object, {"spec", "readinessGates"}).empty())
    pod.stranded_since = since("Ready");
  else if (field("DisruptionTarget", "status") == "True" &&
           field("DisruptionTarget", "reason") == "DeletionByTaintManager")
    pod.stranded_since = since("DisruptionTarget");
}

}  // namespace etcdop::controller
