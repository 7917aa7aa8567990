#include "plugin/operator.h"

#include "api/format.h"

namespace etcdop::plugin {
namespace {

bool serves(const Json& pod, const std::string& ns) {
  const Words command = operator_command(at(pod, {"spec"}));
  if (command.empty() || !at(pod, {"metadata", "deletionTimestamp"}).is_null()) return false;
  const controller::Options options = controller::read_options(command).value_or(controller::Options{});
  if (!options.watch_namespaces.empty()) return std::ranges::contains(options.watch_namespaces, ns);
  return string_at(pod, {"metadata", "namespace"}) == ns || options.cluster_wide || !options.namespace_selector.empty();
}

}  // namespace

Words operator_command(const Json& pod_spec) {
  for (const Json& container : at(pod_spec, {"containers"})) {
    Words command = api::strings_at(container, "command");
    if (command.empty() && string_at(container, {"image"}).contains("etcd-operator")) command = {"etcd-operator"};
    if (command.empty() || !command.front().ends_with("etcd-operator")) continue;
    command.append_range(api::strings_at(container, "args"));
    return command;
  }
  return {};
}

Result<Json> find_operator(const Session& session) {
  const std::string named = session.arguments.value(kOperatorNamespaceFlag.name);
  // The legacy operator's manifests have no label to go by, and the chart's have.
  const std::array<std::pair<std::string, kube::Selector>, 2> places{
      {{named.empty() ? session.ns : named, {"app!=etcd"}}, {"", {"app.kubernetes.io/name=etcd-operator"}}}};
  for (const auto& [ns, selector] : places) {
    auto pods = TRY(session.in_namespace(ns).list(kube::kPods, selector));
    std::erase_if(pods, [&](const Json& pod) { return !serves(pod, session.ns); });
    if (!pods.empty()) return *std::ranges::max_element(pods, {}, [](const Json& pod) { return is_ready(pod); });
  }
  return fail(Code::NotFound, "no pod of etcd-operator serves namespace " + session.ns);
}

}  // namespace etcdop::plugin
