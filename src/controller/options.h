#pragma once

#include <expected>
#include <string>
#include <vector>

#include "controller/storage/location.h"
#include "plan/model/settings.h"

namespace etcdop::controller {

struct Options {
  bool create_crd = true;
  bool cluster_wide = false;
  std::vector<std::string> watch_namespaces;  // one empty name means all
  std::string namespace_selector;
  std::string selector;
  std::string lock_name = "etcd-operator";
  std::string listen_address = "0.0.0.0:8080";
  std::string kubeconfig;
  std::string own_namespace;
  std::string launcher_image;
  std::string init_image;
  std::string architecture;
  std::vector<std::string> pull_secrets;
  std::string cluster_domain;
  std::vector<std::string> tenant_ranges;
  plan::Settings settings;
  BackupOptions backup;
};

// The options, or the code to exit with once help, the version or an error has been printed.
std::expected<Options, int> parse_options(const std::string& program, const std::string& version,
                                          std::vector<std::string> arguments);
// What the command line of an operator, perhaps of another release, says about its scope, images and clusters.
Result<Options> read_options(std::vector<std::string> arguments);

}  // namespace etcdop::controller
