#include "kube/config.h"

#include <yaml-cpp/yaml.h>

#include <cstdlib>
#include <format>

#include "base/file.h"
#include "base/text.h"
#include "pki/certificate.h"
#include "pki/encoding.h"

namespace etcdop::kube {
namespace {

namespace fs = std::filesystem;

// A cluster, user or context, with the file that its relative paths start from.
struct Entry {
  YAML::Node body;
  fs::path file;
};

struct Merged {
  std::string current_context;
  std::map<std::string, Entry> clusters;
  std::map<std::string, Entry> users;
  std::map<std::string, Entry> contexts;
};

// Null where yaml-cpp would throw. Follows merge keys, which yaml-cpp does not.
YAML::Node child(const YAML::Node& node, const std::string& key, int depth = 0) {
  constexpr int kDeepestMerge = 8;
  if (!node.IsMap() || depth > kDeepestMerge) return {};
  if (const YAML::Node value = node[key]) return value;
  const YAML::Node merged = node["<<"];
  if (!merged) return {};
  if (!merged.IsSequence()) return child(merged, key, depth + 1);
  for (const auto& each : merged)
    if (const YAML::Node value = child(each, key, depth + 1); !value.IsNull()) return value;
  return {};
}

std::string text(const YAML::Node& node, const std::string& key) {
  const YAML::Node value = child(node, key);
  return value.IsNull() ? "" : value.as<std::string>();
}

bool flag(const YAML::Node& node, const std::string& key) {
  const YAML::Node value = child(node, key);
  return !value.IsNull() && value.as<bool>();
}

std::vector<YAML::Node> items(const YAML::Node& node, const std::string& key) {
  const YAML::Node value = child(node, key);
  if (value.IsNull()) return {};
  if (!value.IsSequence()) throw YAML::Exception(value.Mark(), key + " must be a list");
  return {value.begin(), value.end()};
}

// Runs `read`, and turns what yaml-cpp throws into an error that names the place.
Result<> reading(const fs::path& file, const std::function<Result<>()>& read) {
  try {
    const Result<> result = read();
    return result ? result : fail(result.error().during(file.string()));
  } catch (const YAML::BadConversion& error) {
    return fail(Code::Invalid,
                std::format("{}: line {}: a value of the wrong type", file.string(), error.mark.line + 1));
  } catch (const YAML::Exception& error) {
    return fail(Code::Invalid, std::format("{}: line {}: {}", file.string(), error.mark.line + 1, error.msg));
  }
}

Result<> merge_file(const fs::path& file, Merged& merged) {
  const auto content = TRY(read_file(file));
  return reading(file, [&]() -> Result<> {
    const YAML::Node root = YAML::Load(with_line_feeds(content));
    if (!root.IsNull() && !root.IsMap()) return fail(Code::Invalid, "not a kubeconfig");
    if (merged.current_context.empty()) merged.current_context = text(root, "current-context");
    const auto collect = [&](const std::string& kind, std::map<std::string, Entry>& entries) {
      for (const auto& item : items(root, kind + "s"))
        entries.emplace(text(item, "name"), Entry{child(item, kind), file});
    };
    collect("cluster", merged.clusters);
    collect("user", merged.users);
    collect("context", merged.contexts);
    return {};
  });
}

fs::path resolve(const Entry& entry, const std::string& path) { return fs::absolute(entry.file).parent_path() / path; }

// From `<key>-data`, or else from the file that `<key>` names.
Result<> read_pem(const Entry& entry, const std::string& key, std::string& pem) {
  const std::string data = text(entry.body, key + "-data");
  const std::string path = text(entry.body, key);
  if (data.empty() && path.empty()) return {};
  const auto content = TRY(during(data.empty() ? key : key + "-data",
                                  data.empty() ? read_file(resolve(entry, path)) : pki::base64_decode(data)));
  pem = content;
  return {};
}

Result<> read_cluster(const Entry& cluster, Config& config) {
  config.server = trim(text(cluster.body, "server"));
  if (config.server.empty()) return fail(Code::Invalid, "the cluster has no server");
  if (!config.server.contains("://")) config.server.insert(0, "https://");
  while (config.server.ends_with('/')) config.server.pop_back();
  config.tls_server_name = text(cluster.body, "tls-server-name");
  config.skip_tls_verify = flag(cluster.body, "insecure-skip-tls-verify");
  config.proxy_url = text(cluster.body, "proxy-url");
  RETURN_IF_ERROR(read_pem(cluster, "certificate-authority", config.ca));
  if (config.ca.empty()) return {};
  if (config.skip_tls_verify)
    return fail(Code::Invalid, "certificate-authority and insecure-skip-tls-verify exclude each other");
  RETURN_IF_ERROR(during("certificate-authority", pki::parse_certificates(config.ca)));
  return {};
}

Result<> read_exec(const Entry& user, Config& config) {
  const YAML::Node exec = child(user.body, "exec");
  if (exec.IsNull()) return {};
  ExecPlugin plugin{.api_version = text(exec, "apiVersion"),
                    .command = text(exec, "command"),
                    .install_hint = text(exec, "installHint"),
                    .provide_cluster_info = flag(exec, "provideClusterInfo")};
  if (plugin.command.empty() || plugin.api_version.empty())
    return fail(Code::Invalid, "exec needs a command and an apiVersion");
  if (plugin.command.contains('/')) plugin.command = resolve(user, plugin.command);
  for (const auto& argument : items(exec, "args")) plugin.arguments.push_back(argument.as<std::string>());
  for (const auto& variable : items(exec, "env")) plugin.environment[text(variable, "name")] = text(variable, "value");
  config.exec = std::move(plugin);
  return {};
}

Result<> read_user(const Entry& user, Config& config) {
  if (!child(user.body, "auth-provider").IsNull() || !text(user.body, "username").empty())
    return fail(Code::Unsupported, "auth-provider and username are not supported: use a certificate, a token or exec");
  RETURN_IF_ERROR(read_pem(user, "client-certificate", config.certificate));
  RETURN_IF_ERROR(read_pem(user, "client-key", config.key));
  if (!config.certificate.empty() || !config.key.empty())
    RETURN_IF_ERROR(during("client-certificate and client-key", pki::check_key({config.certificate, config.key})));
  config.token = trim(text(user.body, "token"));
  if (const std::string file = text(user.body, "tokenFile"); !file.empty()) config.token_file = resolve(user, file);

  auto& headers = config.impersonation_headers;
  if (const std::string name = text(user.body, "as"); !name.empty()) headers.push_back("Impersonate-User: " + name);
  if (const std::string uid = text(user.body, "as-uid"); !uid.empty()) headers.push_back("Impersonate-Uid: " + uid);
  for (const auto& group : items(user.body, "as-groups"))
    headers.push_back("Impersonate-Group: " + group.as<std::string>());
  return read_exec(user, config);
}

Result<Entry> find(const std::map<std::string, Entry>& entries, std::string_view kind, const std::string& name) {
  if (const auto found = entries.find(name); found != entries.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const auto& entry : entries) names.push_back(entry.first);
  return fail(Code::Invalid, std::format("the kubeconfig has no {} \"{}\" (it has: {})", kind, name,
                                         names.empty() ? "none" : join(names, ", ")));
}

}  // namespace

Result<Config> load_kubeconfig(const std::vector<fs::path>& files, const std::string& context, const Entries& entries) {
  Merged merged;
  for (const auto& file : files) RETURN_IF_ERROR(merge_file(file, merged));
  const std::string& name = context.empty() ? merged.current_context : context;
  if (name.empty()) return fail(Code::Invalid, "the kubeconfig has no current-context");
  const auto chosen = TRY(find(merged.contexts, "context", name));

  Config config;
  std::string cluster_name;
  std::string user_name;
  RETURN_IF_ERROR(reading(chosen.file, [&] {
    cluster_name = !entries.cluster.empty() ? entries.cluster : text(chosen.body, "cluster");
    user_name = !entries.user.empty() ? entries.user : text(chosen.body, "user");
    if (const std::string ns = text(chosen.body, "namespace"); !ns.empty()) config.default_namespace = ns;
    return Result<>();
  }));
  const auto cluster = TRY(find(merged.clusters, "cluster", cluster_name));
  RETURN_IF_ERROR(reading(cluster.file, [&] { return read_cluster(cluster, config); }));
  if (user_name.empty()) return config;
  const auto user = TRY(find(merged.users, "user", user_name));
  RETURN_IF_ERROR(reading(user.file, [&] { return read_user(user, config); }));
  return config;
}

Result<Config> load_in_cluster(const Environment& environment, const fs::path& service_account) {
  const std::string host = environment("KUBERNETES_SERVICE_HOST");
  const auto port = parse_integer(environment("KUBERNETES_SERVICE_PORT")).value_or(443);
  const auto token =
      TRY(during("the pod's service account token is not mounted", read_file(service_account / "token")));
  const auto ca = TRY(read_file(service_account / "ca.crt"));
  Config config{
      .server = "https://" + host_and_port(host.empty() ? "kubernetes.default.svc" : host, static_cast<int>(port)),
      .ca = ca,
      // A proxy in the pod's environment is for the backup stores.
      .ignore_proxy_environment = true,
      .token = std::string(trim(token)),
      .token_file = service_account / "token"};
  if (const auto ns = read_file(service_account / "namespace")) config.default_namespace = trim(*ns);
  return config;
}

Result<Config> load_config(const std::string& kubeconfig, const std::string& context, const Environment& environment,
                           const Entries& entries) {
  if (!kubeconfig.empty()) return load_kubeconfig({kubeconfig}, context, entries);
  std::error_code unreadable;
  if (const std::string list = environment("KUBECONFIG"); !list.empty()) {
    std::vector<fs::path> files;
    for (const auto& file : split(list, ':'))
      if (fs::exists(file, unreadable) || unreadable) files.emplace_back(file);
    if (files.empty()) return fail(Code::NotFound, std::format("no file named in KUBECONFIG ({}) exists", list));
    return load_kubeconfig(files, context, entries);
  }
  const fs::path home_config = fs::path(environment("HOME")) / ".kube/config";
  const bool has_home_config = !environment("HOME").empty() && fs::exists(home_config, unreadable);
  const bool has_account = fs::exists(fs::path(kServiceAccountFolder) / "token", unreadable);
  const bool in_pod = has_account || (!has_home_config && !environment("KUBERNETES_SERVICE_HOST").empty());
  if (in_pod && context.empty()) return load_in_cluster(environment);
  if (has_home_config) return load_kubeconfig({home_config}, context, entries);
  return fail(Code::NotFound, "no Kubernetes to talk to: run in a pod, pass --kubeconfig or set KUBECONFIG");
}

}  // namespace etcdop::kube
