#pragma once

#include <map>
#include <string>

#include "api/image.h"
#include "api/releases.h"

namespace etcdop::plan {

// From the operator's flags.
struct Settings {
  api::Version default_version = api::default_version();
  // The patch through which an upgrade passes a minor, where it is not the newest.
  std::map<int, api::Version> upgrade_via;
  std::string cluster_domain = "cluster.local";
  api::ImageSource images;
};

}  // namespace etcdop::plan
