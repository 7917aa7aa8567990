#include "plan/resources/resources.h"

#include "api/names.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/model/names.h"
#include "plan/model/protection.h"
#include "plan/resources/pod_parts.h"
#include "protocol/restore_channel.h"

// A cluster with neither TLS nor auth serves whoever can connect, so by default only its own namespace can.
namespace etcdop::plan {
namespace {

bool wants_network_policy(const View& view, bool exists) {
  if (const auto enabled = view.spec.network_policy.enabled) return *enabled;
  // Policies add up, so ours would let in clients that another keeps out.
  const auto is_anothers = [](const NetworkPolicy& policy) { return policy.owner != Owner::Us; };
  if (!view.state->defaults.network_policy || std::ranges::any_of(view.observed.network_policies, is_anothers))
    return false;
  // A pod's own address answers from the first quorum on, whatever the Service selects.
  if (awaits_auth(view) || !asks_for_protection(view.spec)) return true;
  return exists && !is_protected(view);
}

Json network_policy_spec(const View& view, const OperatorPods& operator_pods) {
  const Json members{{"matchLabels", cluster_labels(view.observed.name)}};
  const Json the_operator{
      {"namespaceSelector", {{"matchLabels", {{"kubernetes.io/metadata.name", operator_pods.namespace_name}}}}},
      {"podSelector", {{"matchLabels", operator_pods.labels}}}};
  const Json own_namespace = Json::array({{{"podSelector", Json::object()}}});
  const auto ports = [](std::initializer_list<int> numbers) {
    Json list = Json::array();
    for (const int number : numbers) list.push_back({{"port", number}});
    return list;
  };
  // The second is for an etcd-restore-operator in a pod of its own. These ports give no data to a stranger.
  Json rules{{{"from", {{{"podSelector", members}}, the_operator}}},
             {{"from", own_namespace}, {"ports", ports({api::kLauncherPort, protocol::kRestorePort})}}};
  // Nor does this one, and Prometheus runs in a namespace of its own.
  if (const int port = metrics_port(view.spec.pod, view.state->defaults); port != 0)
    rules.push_back({{"from", {{{"namespaceSelector", Json::object()}}}}, {"ports", ports({port})}});
  const std::string& clients = view.spec.network_policy.clients;
  if (!awaits_auth(view) && clients.empty()) rules.push_back({{"from", own_namespace}});
  // To Kubernetes an empty list means everyone.
  if (!awaits_auth(view) && !clients.empty() && clients != "[]")
    rules.push_back({{"from", Json::parse(clients)}, {"ports", ports({api::kClientPort})}});
  return {{"podSelector", members}, {"policyTypes", {"Ingress"}}, {"ingress", std::move(rules)}};
}

}  // namespace

void sync_network_policy(const View& view, std::vector<Step>& steps) {
  const std::string name = network_policy_name(view.observed.name);
  const NetworkPolicy* present = named(view.observed.network_policies, name);
  if (!view.observed.may_use_network_policies || (present != nullptr && present->owner != Owner::Us)) return;
  if (!wants_network_policy(view, present != nullptr)) {
    if (present != nullptr) steps.push_back({DeleteNetworkPolicy{present->uid}, "deleting NetworkPolicy " + name});
    return;
  }
  if (!view.settings.operator_pods) return;  // it would shut the operator out
  std::string spec = to_text(network_policy_spec(view, *view.settings.operator_pods));
  if (present != nullptr && present->spec_hash == to_hex(stable_hash(spec))) return;
  steps.push_back({ApplyNetworkPolicy{std::move(spec), present != nullptr},
                   (present != nullptr ? "updating NetworkPolicy " : "creating NetworkPolicy ") + name});
}

}  // namespace etcdop::plan
