#include "plugin/operator.h"

#include "api/format.h"
#include "api/image.h"
#include "base/text.h"

namespace etcdop::plugin {
namespace {

// As in Go, one dash does as well as two.
Words values_in(const Words& command, const std::string& flag) {
  Words values;
  for (auto word = command.begin(); word != command.end(); ++word) {
    const std::string spelt = word->starts_with("--") ? *word : "-" + *word;
    if (spelt.starts_with("--" + flag + "=")) values.append_range(split(spelt.substr(spelt.find('=') + 1), ','));
    if (spelt == "--" + flag && word + 1 != command.end()) values.append_range(split(word[1], ','));
  }
  return values;
}

Result<api::Version> read_version(const std::string& text) {
  if (const auto version = api::parse_version(text)) return *version;
  return fail(Code::Invalid, "\"" + text + "\" is not an etcd release, such as 3.6.18");
}

bool serves(const Json& pod, const std::string& ns) {
  const Words command = operator_command(at(pod, {"spec"}));
  if (command.empty() || !at(pod, {"metadata", "deletionTimestamp"}).is_null()) return false;
  if (const Words named = values_in(command, "watch-namespaces"); !named.empty())
    return std::ranges::contains(named, ns);
  return string_at(pod, {"metadata", "namespace"}) == ns || std::ranges::any_of(command, [](const std::string& word) {
           return word.contains("-cluster-wide") || word.contains("-namespace-selector");
         });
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

std::string flag_in(const Words& command, const std::string& flag) {
  const Words values = values_in(command, flag);
  return values.empty() ? "" : values.back();
}

Result<plan::Settings> settings_in(const Words& command) {
  plan::Settings settings;
  for (const std::string& text : values_in(command, "default-etcd-version")) {
    RETURN_IF_ERROR(read_version(text).transform([&](const auto& version) { settings.default_version = version; }));
  }
  for (const std::string& text : values_in(command, "upgrade-via")) {
    RETURN_IF_ERROR(
        read_version(text).transform([&](const auto& version) { settings.upgrade_via[version.minor] = version; }));
  }
  for (const std::string& text : values_in(command, "image-registry")) {
    RETURN_IF_ERROR(api::parse_registry(text).transform([&](const auto& name) { settings.images.registry = name; }));
  }
  for (const std::string& text : values_in(command, "etcd-image-digests")) {
    RETURN_IF_ERROR(
        api::parse_pinned_digest(text).transform([&](const auto& pin) { settings.images.digests.insert(pin); }));
  }
  if (const std::string domain = flag_in(command, "cluster-domain"); !domain.empty())
    settings.cluster_domain = domain.substr(domain.starts_with('.') ? 1 : 0);
  return settings;
}

Result<Json> find_operator(const Session& session) {
  const std::string named = session.arguments.value(kOperatorNamespaceFlag.name);
  // The legacy operator's manifests have no label to go by, and the chart's have.
  const std::array<std::pair<std::string, kube::Selector>, 2> places{
      {{named.empty() ? session.ns : named, {"app!=etcd"}}, {"", {"app.kubernetes.io/name=etcd-operator"}}}};
  for (const auto& [ns, selector] : places) {
    auto pods = session.in_namespace(ns).list(kube::kPods, selector);
    RETURN_IF_ERROR(pods);
    std::erase_if(*pods, [&](const Json& pod) { return !serves(pod, session.ns); });
    if (!pods->empty())
      return *std::ranges::max_element(*pods, {}, [](const Json& pod) { return holds(pod, "Ready"); });
  }
  return fail(Code::NotFound, "no pod of etcd-operator serves namespace " + session.ns);
}

}  // namespace etcdop::plugin
