#include "controller/observe/surroundings.h"

#include <format>

#include "api/format.h"
#include "base/json.h"
#include "base/text.h"
#include "controller/observe/objects.h"
#include "controller/observe/pod_status.h"

namespace etcdop::controller {
namespace {

constexpr Duration kZonesLast = 10min;
constexpr Duration kFindingsLast = 3s;
constexpr Duration kOrdinaryStart = 10s;

// The latest, unless the object has got further since. A kubelet pulls images once the volumes and the network are up.
std::string last_warning(const kube::Client& kube, const std::string& ns, const std::string& uid) {
  std::pair<std::string, std::string> last;  // its time and message
  bool got_further = false;
  (void)kube.list(kube::kEvents, ns, {.fields = "involvedObject.uid=" + uid}, [&](const Json& event) {
    const std::string reason = string_at(event, {"reason"});
    got_further |= reason.starts_with("Pull");
    if (reason != "FailedScheduling" && (string_at(event, {"type"}) == "Warning" || reason == "FailedBinding"))
      last = std::max(last, {string_at(event, {"lastTimestamp"}), string_at(event, {"message"})});
  });
  return got_further ? "" : last.second;
}

// The kubelet leaves this out of the status of a pod whose containers exit with 0, as the launcher does.
std::string cause_of_eviction(const kube::Client& kube, const std::string& ns, const std::string& uid) {
  std::string cause;
  (void)kube.list(kube::kEvents, ns, {.fields = "reason=Evicted,involvedObject.uid=" + uid},
                  [&](const Json& event) { cause = "Evicted: " + std::string(trim(string_at(event, {"message"}))); });
  return cause;
}

// For one of a volume's nodeSelectorTerms. What a label selector cannot say is left out, so it errs towards more nodes.
kube::Selector nodes_in(const Json& term) {
  std::vector<std::string> labels;
  for (const Json& expression : at(term, {"matchExpressions"}))
    if (string_at(expression, {"operator"}) == "In")
      labels.push_back(
          std::format("{} in ({})", string_at(expression, {"key"}), join(api::strings_at(expression, "values"), ",")));
  return {join(labels, ",")};
}

// Since when no Ready node has been able to reach the volume. One that is cordoned, tainted or full still has it.
std::optional<Time> out_of_reach_since(const kube::Client& kube, const std::string& volume, Time unschedulable_since) {
  const Json object = kube.get(kube::kVolumes, "", volume).value_or(Json());
  const Json& terms = at(object, {"spec", "nodeAffinity", "required", "nodeSelectorTerms"});
  bool may_be_in_reach = terms.empty();
  Time since = unschedulable_since;
  for (const Json& term : terms) {
    const auto listed = kube.list(kube::kNodes, "", nodes_in(term), [&](const Json& node) {
      const Json& ready = element(at(node, {"status", "conditions"}), "type", "Ready");
      may_be_in_reach |= string_at(ready, {"status"}) == "True";
      since = std::max(since, parse_time(string_at(ready, {"lastTransitionTime"})).value_or(since));
    });
    may_be_in_reach |= !listed;
  }
  return may_be_in_reach ? std::nullopt : std::optional(since);
}

}  // namespace

std::optional<std::string> Zones::of_node(const kube::Client& kube, const std::string& node, Time now) {
  std::unique_lock lock(mutex_);
  if (now - cleared_ >= kZonesLast) {
    zones_.clear();
    cleared_ = now;
  }
  if (const auto known = zones_.find(node); known != zones_.end()) return known->second;
  lock.unlock();
  const auto object = kube.get(kube::kNodes, "", node);
  if (failed_with(object, Code::Unavailable)) return std::nullopt;
  lock.lock();
  return zones_[node] = object ? std::optional(string_at(*object, {"metadata", "labels", kZoneLabel})) : std::nullopt;
}

void Surroundings::explain(const kube::Client& kube, plan::Observed& observed, Time now) {
  if (now - read_ >= kFindingsLast) {
    findings_.clear();
    read_ = now;
  }
  const std::string& ns = observed.namespace_name;
  for (plan::Pod& pod : observed.pods) {
    if (pod.finished && pod.problem.empty()) {
      const auto [entry, is_new] = findings_.try_emplace(pod.uid);
      if (is_new) entry->second.pod_problem = cause_of_eviction(kube, ns, pod.uid);
      pod.problem = entry->second.pod_problem;
    }
    const bool is_silent = pod.problem.empty() && !pod.node.empty() && pod.ip.empty();
    if (pod.terminating || pod.finished || (!pod.unschedulable && !is_silent)) continue;
    const auto pvc = std::ranges::find(observed.pvcs, pod.name, &plan::Pvc::name);
    const auto [entry, is_new] = findings_.try_emplace(pod.uid);
    Finding& finding = entry->second;
    if (is_new && now - pod.created >= kOrdinaryStart) {
      if (is_silent)
        finding.pod_problem = last_warning(kube, ns, pod.uid);
      else if (pvc != observed.pvcs.end() && pvc->bound)
        finding.stranded_since = out_of_reach_since(kube, pvc->volume, pod.unschedulable_since);
      else if (pvc != observed.pvcs.end())
        finding.pvc_problem = last_warning(kube, ns, pvc->uid);
    }
    if (is_silent) pod.problem = finding.pod_problem;
    if (pod.unschedulable) pod.stranded_since = finding.stranded_since;
    if (pvc != observed.pvcs.end()) pvc->problem = finding.pvc_problem;
  }
}

}  // namespace etcdop::controller
