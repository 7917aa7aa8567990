#pragma once

#include <expected>
#include <string>
#include <vector>

#include "controller/backup/controllers.h"
#include "plan/plan.h"

namespace etcdop::cmd {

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
  std::vector<std::string> pull_secrets;
  std::string cluster_domain;
  plan::Settings settings;
  controller::BackupOptions backup;
};

// The options, or the code to exit with once help, the version or an error has been printed.
std::expected<Options, int> parse_options(const std::string& program, std::vector<std::string> arguments);

}  // namespace etcdop::cmd
