#include "plugin/session.h"

#include <filesystem>
#include <iostream>
#include <sstream>
#include <thread>

#include "base/text.h"
#include "controller/observe/objects.h"
#include "plugin/kubectl.h"

namespace etcdop::plugin {
namespace {

constexpr Duration kPollInterval = 400ms;
constexpr Duration kServerTimeout = 1min;

// Unlike the operator, kubectl prefers a kubeconfig to the service account of the pod that it runs in.
std::string kubeconfig_of(const Arguments& arguments) {
  if (arguments.has("kubeconfig") || !environment_variable("KUBECONFIG").empty()) return arguments.value("kubeconfig");
  const std::string home = environment_variable("HOME") + "/.kube/config";
  std::error_code unreadable;
  return std::filesystem::exists(home, unreadable) ? home : "";
}

Result<kube::Config> configure(const Arguments& arguments) {
  auto config = kube::load_config(kubeconfig_of(arguments), arguments.value("context"), environment_variable,
                                  {arguments.value("cluster"), arguments.value("user")});
  if (failed_with(config, Code::NotFound) && arguments.has("server")) config = kube::Config{};
  RETURN_IF_ERROR(config);
  for (const auto& [flag, text] : {std::pair{"namespace", &config->default_namespace},
                                   {"server", &config->server},
                                   {"tls-server-name", &config->tls_server_name},
                                   {"token", &config->token}}) {
    if (!arguments.value(flag).empty()) *text = arguments.value(flag);
  }
  for (const auto& [flag, pem] : {std::pair{"certificate-authority", &config->ca},
                                  {"client-certificate", &config->certificate},
                                  {"client-key", &config->key}}) {
    if (!arguments.has(flag)) continue;
    *pem = TRY(read_file(arguments.value(flag)));
  }
  if (!config->server.contains("://")) config->server.insert(0, "https://");
  while (config->server.ends_with('/')) config->server.pop_back();
  config->skip_tls_verify |= arguments.has("insecure-skip-tls-verify");
  if (arguments.has("token")) {
    config->token_file.clear();
    config->exec.reset();
  }
  if (arguments.has("as")) config->impersonation_headers.clear();
  for (const auto& [flag, header] : {std::pair{"as", "User"}, {"as-group", "Group"}, {"as-uid", "Uid"}})
    for (const std::string& value : arguments.values(flag))
      config->impersonation_headers.push_back(std::string("Impersonate-") + header + ": " + value);
  return config;
}

Error not_found(const Session& session, const std::string& name, const Words& names) {
  const std::string where = "namespace " + session.ns;
  if (names.empty()) return {Code::NotFound, where + " has no etcd cluster" + (name.empty() ? "" : " called " + name)};
  if (name.empty()) return {Code::Invalid, where + " has several etcd clusters; name one of: " + join(names, ", ")};
  return {Code::NotFound, where + " has no etcd cluster called " + name + "; it has: " + join(names, ", ")};
}

}  // namespace

Result<Session> Session::open(const Arguments& arguments) {
  auto config = TRY(configure(arguments));
  const kube::Client kube(config);
  const Duration timeout = arguments.duration("request-timeout").value_or(0s);
  return Session{arguments, timeout > 0s ? kube.with_timeout(timeout) : kube, config.default_namespace};
}

Result<std::vector<Json>> Session::list(kube::Resource resource, const kube::Selector& selector) const {
  std::vector<Json> items;
  RETURN_IF_ERROR(kube.list(resource, ns, selector, [&](const Json& item) { items.push_back(item); }));
  return items;
}

Result<Json> Session::any_cluster() const {
  const std::string given = arguments.cluster();
  const std::string name = given.substr(given.find('/') + 1);
  const std::string kind = given.contains('/') ? lower_case(given.substr(0, given.find('/'))) : "";
  std::vector<Json> all;
  for (const kube::Resource resource : {controller::kClusters, controller::kExternalEtcds}) {
    if (!resource.plural.starts_with(kind.substr(0, kind.find('.')))) continue;
    if (auto named = name.empty() ? fail(Code::NotFound, "") : kube.get(resource, ns, name)) return named;
    const auto listed = list(resource);
    if (listed) all.append_range(*listed);
    // Many have neither the CRD of ExternalEtcds nor a right to them.
    if (listed || (resource.plural == controller::kExternalEtcds.plural && kind.empty())) continue;
    if (listed.error().code != Code::NotFound) return fail(listed.error());
    return fail(Code::NotFound,
                "Kubernetes does not know " + std::string(resource.plural) + "; install the operator's CRDs");
  }
  if (name.empty() && all.size() == 1) return all.front();
  Words names;
  std::ranges::transform(all, std::back_inserter(names), name_of);
  return fail(not_found(*this, given, names));
}

Result<Json> Session::cluster() const {
  auto object = any_cluster();
  if (!object || is_kind(*object, "EtcdCluster")) return object;
  return fail(Code::Unsupported,
              name_of(*object) + " is an ExternalEtcd, and " + arguments.command->name + " needs an EtcdCluster");
}

std::string Session::kubectl(const std::string& words) const {
  return "kubectl " + words + (arguments.has("context") ? " --context " + arguments.value("context") : "") + " -n " +
         ns;
}

Result<Json> Session::follow(kube::Resource resource, const std::string& name, const std::string& afterwards,
                             const std::function<Result<bool>(const Json&, Progress&)>& is_done) const {
  const OnInterrupt decision([&] { note("Stopped waiting; " + afterwards); });
  const Duration timeout = arguments.duration("timeout").value_or(0s);
  const Time start = wall_time();
  Progress progress;
  for (Time answered = start; timeout == 0s || wall_time() - start < timeout;) {
    auto object = kube.get(resource, ns, name);
    if (object) {
      answered = wall_time();
      if (TRY(is_done(*object, progress))) return object;
    } else if (object.error().code == Code::NotFound) {
      return object;
    } else if (object.error().code != Code::Unavailable || wall_time() - answered > kServerTimeout) {
      return fail(object.error().code, object.error().message + "; " + afterwards);
    }
    std::this_thread::sleep_for(kPollInterval);
  }
  return fail(Code::Unavailable, "not done after " + format_duration(timeout) + "; " + afterwards);
}

Result<> print(const Arguments& arguments, const Json& json, const std::string& text) {
  std::cout << (arguments.wants_json() ? json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n" : text);
  if (!std::cout.flush()) return fail(Code::Unavailable, "cannot write to standard output");
  return {};
}

Result<std::vector<Json>> read_manifests(const Arguments& arguments) {
  // An empty patch changes nothing. With no kubeconfig, a namespace in a manifest is never at odds with --namespace.
  Words words{"patch", "--local", "--type=merge", "--patch={}", "--output=json", "--kubeconfig=/dev/null"};
  for (const std::string& file : arguments.values("filename")) words.push_back("--filename=" + file);
  if (arguments.has("recursive")) words.emplace_back("--recursive");
  const auto output = TRY(kubectl_output({}, words));
  std::vector<Json> objects;
  try {
    for (std::istringstream stream(output); !(stream >> std::ws).eof();) stream >> objects.emplace_back();
  } catch (const Json::exception& error) {
    return fail(Code::Internal, std::string("kubectl printed something other than JSON: ") + error.what());
  }
  return objects;
}

std::string name_of(const Json& object) { return string_at(object, {"metadata", "name"}); }

bool is_kind(const Json& object, std::string_view kind) {
  return string_at(object, {"kind"}) == kind && string_at(object, {"apiVersion"}).starts_with(api::kGroup);
}

api::Condition condition_of(const Json& object, Type type) {
  const api::Conditions conditions = api::conditions_in(at(object, {"status"}));
  const api::Condition* found = api::find_condition(conditions, type);
  return found != nullptr ? *found : api::Condition{.type = type, .unknown = true};
}

bool is_ready(const Json& pod) { return controller::read_pod(pod).object.ready; }

std::string doing_of(const Json& cluster) {
  const std::string doing = condition_of(cluster, Type::Progressing).message;
  return doing.empty() ? "waiting for the operator" : doing;
}

std::string why_not_serving(const Json& cluster) {
  const std::string name = name_of(cluster);
  const api::Condition available = condition_of(cluster, Type::Available);
  if (available.unknown) return "no operator has reported on " + name;
  if (available.reason == Reason::Hibernated) return name + " is hibernating";
  if (available.reason != Reason::Creating) return name + " has no quorum";
  const api::Condition valid = condition_of(cluster, Type::Valid);
  return name + (valid.fails() ? " is not valid: " + valid.message : " has yet to start: " + doing_of(cluster));
}

std::string key_in(const Json& object, const std::string& key) {
  for (const auto& [spelling, value] : object.items())
    if (lower_case(spelling) == lower_case(key)) return spelling;
  return key;
}

}  // namespace etcdop::plugin
