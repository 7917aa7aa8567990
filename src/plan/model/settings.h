#pragma once

#include <map>
#include <optional>
#include <string>

#include "api/image.h"
#include "api/releases.h"

namespace etcdop::plan {

// How a NetworkPolicy can name the operator.
struct OperatorPods {
  std::string namespace_name;
  std::map<std::string, std::string> labels;
};

// From the operator's flags.
struct Settings {
  api::Version default_version = api::default_version();
  // The patch through which an upgrade passes a minor, where it is not the newest.
  std::map<int, api::Version> upgrade_via;
  std::string cluster_domain = "cluster.local";
  api::ImageSource images;
  bool pvcs_by_default = true;
  std::optional<OperatorPods> operator_pods;  // none if it runs outside the pod network
};

}  // namespace etcdop::plan
