#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "base/result.h"

namespace etcdop::kube {

// A program that prints an ExecCredential, as the clouds' kubeconfigs use.
struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;
  std::string install_hint;
  bool provide_cluster_info = false;
};

// Where the API server is, and who we are. Certificates and keys are PEM text.
struct Config {
  std::string server;  // "https://host:port"
  std::string default_namespace = "default";
  std::string ca;  // empty means the system's
  std::string tls_server_name;
  bool skip_tls_verify = false;
  std::string proxy_url;
  bool ignore_proxy_environment = false;

  std::string certificate;
  std::string key;
  std::string token;
  std::filesystem::path token_file;  // read again as it rotates
  std::optional<ExecPlugin> exec;
  std::vector<std::string> impersonation_headers;
};

// Looks up an environment variable. An unset one is empty.
using Environment = std::function<std::string(const std::string& name)>;

// Entries of a kubeconfig to use instead of the context's own, as with kubectl's --cluster and --user.
struct Entries {
  std::string cluster;
  std::string user;
};

// The first of: the file `kubeconfig`, the files in $KUBECONFIG, the pod's service account, ~/.kube/config.
// An empty `context` means the current one.
Result<Config> load_config(const std::string& kubeconfig = "", const std::string& context = "",
                           const Environment& environment = environment_variable, const Entries& entries = {});

// Merges as kubectl does: the first file to define a name wins.
Result<Config> load_kubeconfig(const std::vector<std::filesystem::path>& files, const std::string& context = "",
                               const Entries& entries = {});

inline constexpr const char* kServiceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";
Result<Config> load_in_cluster(const Environment& environment = environment_variable,
                               const std::filesystem::path& service_account = kServiceAccountFolder);

}  // namespace etcdop::kube
